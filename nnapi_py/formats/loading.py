"""Recognise a model file by its content, and read it."""

import dataclasses
import os
from typing import NamedTuple

from nnapi_py.captures.archive import MAGIC, read_capture
from nnapi_py.formats.model_file import ModelFile
from nnapi_py.ir.errors import NnapiError, bad_data

# A flatbuffer names its schema in bytes 4 to 7.
_IDENTIFIERS = {b"TFL3": "tflite", b"CIR0": "circle"}
_HEAD_SIZE = 8
_GIT_LFS = b"version "


class Flatbuffer(NamedTuple):
    """A .tflite or .circle file that has been read, but not looked into."""

    path: str | os.PathLike[str]
    format: str
    content: bytes

    def imported(self, signature: str | None = None) -> ModelFile:
        try:
            # Imported here: the bindings are optional, and slow to import.
            from nnapi_py.formats.tflite.importer import import_file
            from nnapi_py.formats.tflite.metadata import read_metadata
        except ModuleNotFoundError as error:
            advice = "install it with: pip install 'nnapi-py[models]'"
            raise bad_data(
                f"reading {self.path} needs the package {error.name}; {advice}"
            ) from None
        try:
            file = import_file(self.content, self.format, signature)
        except NnapiError as error:
            raise NnapiError(error.code, f"{self.path}: {error}") from None
        return dataclasses.replace(file, metadata=read_metadata(self.content))


def load(path: str | os.PathLike[str], signature: str | None = None) -> ModelFile:
    found = recognize(path, signature)
    return found.imported(signature) if isinstance(found, Flatbuffer) else found


def recognize(path: str | os.PathLike[str], signature: str | None) -> ModelFile | Flatbuffer:
    """A capture needs no import, so it comes as a model already."""
    with open(path, "rb") as file:
        head = file.peek(_HEAD_SIZE)[:_HEAD_SIZE]
        if head.startswith(MAGIC):
            if signature is not None:
                raise bad_data(f"{path} is a capture, which has no signatures")
            return _load_capture(path)
        if head[4:] not in _IDENTIFIERS:
            raise bad_data(f"{path} is not a .tflite, a .circle or a capture: {_describe(head)}")
        # Without a size, `read` joins the peeked bytes to the rest, and so holds the file twice.
        content = file.read(os.fstat(file.fileno()).st_size) + file.read()
        return Flatbuffer(path, _IDENTIFIERS[head[4:]], content)


def _describe(head: bytes) -> str:
    if head == _GIT_LFS:
        return "it looks like a Git LFS pointer, so fetch the file itself"
    return f"it begins with {head!r}" if head else "it is empty"


def _load_capture(path: str | os.PathLike[str]) -> ModelFile:
    graph, inputs, outputs, refusal = read_capture(path)
    return dataclasses.replace(
        ModelFile.of(graph),
        format="capture",
        recorded_inputs=None if inputs is None else tuple(inputs),
        recorded_outputs=None if outputs is None else tuple(outputs),
        refusal=refusal and NnapiError(refusal.code, f"{refusal.call}: {refusal.message}"),
    )

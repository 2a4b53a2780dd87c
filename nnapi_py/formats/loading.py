"""Recognise a model file by its content, and read it."""

import dataclasses
import os

from nnapi_py.captures.archive import MAGIC, read_capture
from nnapi_py.formats.model_file import ModelFile
from nnapi_py.ir.errors import NnapiError, bad_data

# A flatbuffer names its schema in bytes 4 to 7.
_IDENTIFIERS = {b"TFL3": "tflite", b"CIR0": "circle"}
_HEAD_SIZE = 8
_GIT_LFS = b"version "


def load(path: str | os.PathLike[str], signature: str | None = None) -> ModelFile:
    with open(path, "rb") as file:
        head = file.peek(_HEAD_SIZE)[:_HEAD_SIZE]
        if head.startswith(MAGIC):
            if signature is not None:
                raise bad_data(f"{path} is a capture, which has no signatures")
            return _load_capture(path)
        if head[4:] not in _IDENTIFIERS:
            raise bad_data(f"{path} is not a .tflite, a .circle or a capture: {_describe(head)}")
        content = file.read()
    try:
        # Imported here: the bindings are optional, and slow to import.
        from nnapi_py.formats.tflite.importer import import_file
    except ModuleNotFoundError as error:
        advice = "install it with: pip install 'nnapi-py[models]'"
        raise bad_data(f"reading {path} needs the package {error.name}; {advice}") from None
    try:
        return import_file(content, _IDENTIFIERS[head[4:]], signature)
    except NnapiError as error:
        raise NnapiError(error.code, f"{path}: {error}") from None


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

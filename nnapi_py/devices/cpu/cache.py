"""Images in the client's cache directory. No trouble here costs more than a compile.

A file is a label, a checksum, the constants, the records, an index in JSON, and the index's length.
The label is a hash of the file's size and of all that the image was made from: the token, this
library, the target, the operations and every byte of their constants.
"""

import contextlib
import hashlib
import io
import json
import os
import pickle
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import nnapi_py_native.cpu
from nnapi_py.devices.cpu.digest import Digest
from nnapi_py.devices.cpu.image import Image, Part, Record
from nnapi_py.devices.cpu.slabs import Slabs
from nnapi_py.devices.cpu.target import Target
from nnapi_py.devices.interface import Options, Partition, Step
from nnapi_py.host.files import replacing_privately
from nnapi_py.ir.dtypes import Array
from nnapi_py.operations.tensor import Tensor
from nnapi_py.version import VERSION

_HASH_BYTES = 32
_LENGTH_BYTES = 8
_CHUNK_BYTES = 256 * 1024  # It is hashed while it is still in the processor's cache.
_SAMPLE_ELEMENTS = 256

# Taken now, since an upgrade may replace the file while this process goes on with the old one.
_module = os.stat(nnapi_py_native.cpu.__file__)
_LIBRARY = (VERSION, _module.st_size, _module.st_mtime_ns)


class CacheFile:
    """The place of one partition's image."""

    def __init__(self, directory: str, partition: Partition, target: Target, options: Options):
        recipe = _Recipe(partition)
        context = (options.cache_token, options.relaxed, tuple(target), _LIBRARY)
        self._recipe = hashlib.sha256(repr(context).encode() + recipe.result()).digest()
        # The name leaves out the shapes and the version, so that their files do not pile up.
        sample = max(recipe.constants, key=np.size).flat[:_SAMPLE_ELEMENTS].tobytes()
        identity = (options.cache_token, target.isa, [node.index for node in partition.nodes])
        name = hashlib.sha256(repr(identity).encode() + sample).hexdigest()[:32]
        self._path = Path(directory, f"nnapi-cpu-{name}.image")

    @classmethod
    def of(cls, partition: Partition, target: Target, options: Options) -> "CacheFile | None":
        """None if there is no cache, or if another plan has most of the weights already."""
        if options.cache_directory is None:
            return None
        constants = {id(t.value): t.value for t in _constants(partition) if t.value is not None}
        sizes = [(each.nbytes, options.weights.is_new(each, cls)) for each in constants.values()]
        if sum(size if new else -size for size, new in sizes) <= 0:
            return None
        return cls(options.cache_directory, partition, target, options)

    def load(self) -> Image | None:
        """The file is read, not mapped, so that a later change to it cannot reach the plan."""
        try:
            with open(self._path, "rb", buffering=0, opener=_open_without_waiting) as file:
                body = self._read(file)
        except (OSError, MemoryError):
            return None
        return None if body is None else _parse(body)

    def save(self, image: Image) -> None:
        """Other processes see the old file or the new one, never a part."""
        pieces, checksum = list(_pieces(image)), Digest()
        for piece in pieces:
            checksum.update(piece)
        size = 2 * _HASH_BYTES + sum(map(len, pieces))
        with contextlib.suppress(OSError), replacing_privately(self._path) as file:
            file.write(self._label(size) + checksum.result())
            file.writelines(pieces)

    def _label(self, size: int) -> bytes:
        return hashlib.sha256(self._recipe + str(size).encode()).digest()

    def _read(self, file: io.FileIO) -> Array | None:
        status = os.fstat(file.fileno())
        # An image's offsets are trusted, so nobody else may have been able to write it.
        others_may_write = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
        if not stat.S_ISREG(status.st_mode) or status.st_uid != os.geteuid() or others_may_write:
            return None
        if file.read(_HASH_BYTES) != self._label(status.st_size):
            return None
        expected, checksum = file.read(_HASH_BYTES), Digest()
        size = status.st_size - 2 * _HASH_BYTES
        body = Slabs(size).take(size)
        for start in range(0, size, _CHUNK_BYTES):
            file.readinto(chunk := body[start : start + _CHUNK_BYTES].data)
            checksum.update(chunk)
        return body if checksum.result() == expected else None


def _open_without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK | os.O_NOFOLLOW)


def _models(partition: Partition) -> list[Partition]:
    """The partition, and each that its IF and WHILE lead to, once."""
    found, seen = [partition], set()
    for each in found:
        for model in each.referenced():
            if id(model) not in seen:
                seen.add(id(model))
                found.append(model)
    return found


def _constants(partition: Partition) -> Iterator[Tensor]:
    return (t for model in _models(partition) for node in model.nodes for t in node.inputs)


class _Recipe:
    """A hash of all that the compiler can learn from a partition."""

    def __init__(self, partition: Partition) -> None:
        self.constants: list[Array] = []
        self._numbers: dict[int, int] = {}  # Of the constants, by their ids.
        models = _models(partition)
        numbers = {id(model): number for number, model in enumerate(models)}
        self._description = [
            (
                [numbers[id(inner)] for inner in model.referenced()],
                self._tensors(model.inputs),
                self._tensors(model.outputs),
                [
                    (str(n), n.wiring.dialect.value, *map(self._tensors, (n.inputs, n.outputs)))
                    for n in model.nodes
                ],
            )
            for model in models
        ]

    def result(self) -> bytes:
        digest, text = Digest(), io.BytesIO()
        pickler = pickle.Pickler(text)  # It is only hashed, never loaded.
        pickler.fast = True  # Or equal descriptions would differ by what they share.
        pickler.dump(self._description)
        digest.update(text.getvalue())
        for constant in self.constants:
            digest.update(np.ascontiguousarray(constant))
        return digest.result()

    def _tensors(self, tensors: Any) -> list[object]:
        return [
            (t.index, int(t.type), t.declared[1:], t.known_shape, t.omitted, self._number(t.value))
            for t in tensors
        ]

    def _number(self, constant: Array | None) -> int | None:
        if constant is None:
            return None
        if id(constant) not in self._numbers:
            self._numbers[id(constant)] = len(self.constants)
            self.constants.append(constant)
        return self._numbers[id(constant)]


def _pieces(image: Image) -> Iterator[bytes | memoryview]:
    yield from image.constant_bytes()
    offsets, end = image.constant_offsets()
    rows: list[object] = []
    for number, part in image.parts.items():
        if isinstance(part, Record):
            rows.append((number, part.ctype, end, len(part.data)))
            end += len(part.data)
            yield part.data
        elif isinstance(part, str):
            rows.append((number, part))
        else:
            rows.append((number, None, offsets[number], len(part)))
    index = json.dumps({"parts": rows, "entry": image.entry, "labels": image.labels}).encode()
    yield index + len(index).to_bytes(_LENGTH_BYTES, "little")


def _parse(body: Array) -> Image:
    length = int.from_bytes(body[-_LENGTH_BYTES:].tobytes(), "little")
    index = json.loads(body[-_LENGTH_BYTES - length : -_LENGTH_BYTES].tobytes())
    parts: dict[int, Part] = {}
    for number, name, *place in index["parts"]:
        if not place:
            parts[number] = name
            continue
        data = body[place[0] : place[0] + place[1]]
        parts[number] = Record(name, data.tobytes()) if name else data
    labels = [Step(name, tuple(operations)) for name, operations in index["labels"]]
    return Image(parts, index["entry"], labels, 0)

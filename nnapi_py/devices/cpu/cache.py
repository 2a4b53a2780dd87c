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
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

import nnapi_py_native.cpu
from nnapi_py.devices.cpu.digest import Digest
from nnapi_py.devices.cpu.image import Image, Part, Record
from nnapi_py.devices.cpu.slabs import Slabs
from nnapi_py.devices.cpu.target import Target
from nnapi_py.devices.interface import Options, Partition, StepLabel
from nnapi_py.host.files import open_own, replacing_privately
from nnapi_py.ir.dtypes import Array
from nnapi_py.operations.tensor import Tensor
from nnapi_py.version import VERSION

_HASH_BYTES = 32
_LENGTH_BYTES = 8
_SAMPLE_ELEMENTS = 256
_SMALL_BYTES = 8192

# Taken now, since an upgrade may replace the file while this process goes on with the old one.
_module = os.stat(nnapi_py_native.cpu.__file__)
_LIBRARY = (VERSION, _module.st_size, _module.st_mtime_ns)


class CacheFile:
    """The place of one partition's image."""

    def __init__(self, path: Path, recipe: bytes, target: Target) -> None:
        self._path, self._recipe, self._target = path, recipe, target

    @classmethod
    def of(cls, partition: Partition, target: Target, options: Options) -> "CacheFile | None":
        """None if there is no cache, or if another plan has the largest weights already."""
        if options.cache_directory is None:
            return None
        models = _models(partition)
        values = (t.value for model in models for node in model.nodes for t in node.inputs)
        largest = max((value for value in values if value is not None), key=np.size, default=None)
        if largest is None or not options.weights.is_new(largest, "cache"):
            return None
        # The name leaves out the shapes and the version, so that their files do not pile up.
        identity = (options.cache_token, target.isa, [node.index for node in partition.nodes])
        sample = largest.flat[:_SAMPLE_ELEMENTS].tobytes()
        name = hashlib.sha256(repr(identity).encode() + sample).hexdigest()[:32]
        context = (options.cache_token, options.relaxed, tuple(target), _LIBRARY)
        recipe = repr(context).encode() + _hash_models(models, target)
        return cls(Path(options.cache_directory, f"nnapi-cpu-{name}.image"), recipe, target)

    def load(self) -> Image | None:
        """The file is read, not mapped, so that a later change to it cannot reach the plan."""
        try:
            with open_own(self._path) as file:
                body = self._read(file)
        except (OSError, MemoryError):
            return None
        return None if body is None else _parse(body)

    def save(self, image: Image) -> None:
        """Other processes see the old file or the new one, never a part."""
        pieces, checksum = list(_pieces(image)), Digest(self._target)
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
        if file.read(_HASH_BYTES) != self._label(status.st_size):
            return None
        expected, checksum = file.read(_HASH_BYTES), Digest(self._target)
        size = status.st_size - 2 * _HASH_BYTES
        body = Slabs(size).take(size)
        checksum.read(file.fileno(), 2 * _HASH_BYTES, body)
        return body if checksum.result() == expected else None


def _models(partition: Partition) -> list[Partition]:
    """The partition, and each that its IF and WHILE lead to, once."""
    found, seen = [partition], set()
    for each in found:
        for model in each.referenced():
            if id(model) not in seen:
                seen.add(id(model))
                found.append(model)
    return found


def _hash_models(models: Sequence[Partition], target: Target) -> bytes:
    """Of all that the compiler can learn from them."""
    text, constants = io.BytesIO(), dict[int, tuple[int, Array]]()
    pickler = pickle.Pickler(text)  # It is only hashed, never loaded.
    pickler.fast = True  # Or equal descriptions would differ by what they share.

    def describe(tensors: Sequence[Tensor]) -> None:
        pickler.dump(
            [
                (t.index, int(t.type), t.declared[1:], t.known_shape, t.omitted, contents(t.value))
                for t in tensors
            ]
        )

    def contents(value: Array | None) -> bytes | int | None:
        """A large constant is hashed once, later, and stands here by its number."""
        if value is None or value.nbytes <= _SMALL_BYTES:
            return None if value is None else value.tobytes()
        return constants.setdefault(id(value), (len(constants), value))[0]

    numbers = {id(model): number for number, model in enumerate(models)}
    for model in models:
        pickler.dump([numbers[id(inner)] for inner in model.referenced()])
        describe(model.inputs)
        describe(model.outputs)
        for node in model.nodes:
            pickler.dump((str(node), node.wiring.dialect.value))
            describe(node.inputs)
            describe(node.outputs)
    digest = Digest(target)
    for _, constant in constants.values():
        digest.update(np.ascontiguousarray(constant))
    digest.update(text.getvalue())
    return digest.result()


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
    fields = {"entry": image.entry, "labels": image.labels, "updates": image.updates}
    index = json.dumps({"parts": rows, **fields}).encode()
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
    labels = [StepLabel(name, tuple(operations)) for name, operations in index["labels"]]
    return Image(parts, index["entry"], labels, 0, list(map(tuple, index["updates"])))

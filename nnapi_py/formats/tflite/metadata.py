"""What a .tflite file's metadata says of its inputs and outputs: normalisation and labels.

The metadata is a flatbuffer in one of the file's buffers, and the files that it names are a ZIP
archive at the file's end. The few fields that matter are read by their numbers in its schema.
"""

import io
import math
import struct
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from flatbuffers import encode, number_types, packer
from flatbuffers.table import Table

from nnapi_py.formats.model_file import Metadata, Normalization
from nnapi_py.formats.tflite.reader import circle

_SUBGRAPHS = 3  # Of ModelMetadata.
_INPUTS, _OUTPUTS = 2, 3  # Of SubGraphMetadata.
_PROCESS_UNITS, _FILES = 4, 6  # Of TensorMetadata.
_UNIT_KIND, _UNIT_OPTIONS, _NORMALIZATION = 0, 1, 1
_MEAN, _STD = 0, 1
_FILE_NAME, _FILE_KIND, _LABEL_KINDS = 0, 2, (2, 3)  # Labels of an axis, and of values.
_MOST_LABEL_BYTES = 2**24
_DAMAGE = (
    *(struct.error, LookupError, OverflowError, TypeError, ValueError),
    *(EOFError, RuntimeError, zipfile.BadZipFile, zlib.error),
)


def read_metadata(content: bytes) -> Metadata:
    """Damage is recorded, not raised, since the model runs without its metadata."""
    try:
        return _read(content)
    except _DAMAGE as error:
        return Metadata(None, problem=f"its metadata is damaged: {error}")


def _read(content: bytes) -> Metadata:
    model = circle.Model.Model.GetRootAs(content)
    entries = map(model.Metadata, range(model.MetadataLength()))
    entry = next((each for each in entries if each.Name() == b"TFLITE_METADATA"), None)
    if entry is None:
        return Metadata()
    buffer = model.Buffers(entry.Buffer())
    if buffer.Offset() > 1:
        data = content[buffer.Offset() : buffer.Offset() + buffer.Size()]
    else:
        data = bytes(buffer.DataAsNumpy())
    root = Table(data, encode.Get(packer.uoffset, data, 0))
    if (described := next(_tables(root, _SUBGRAPHS), None)) is None:
        return Metadata()
    subgraph = model.Subgraphs(0)

    def named(field: int, index: Any, count: int) -> Iterator[tuple[str, Table]]:
        for position, tensor in zip(range(count), _tables(described, field), strict=False):
            yield (subgraph.Tensors(index(position)).Name() or b"").decode(errors="replace"), tensor

    inputs = named(_INPUTS, subgraph.Inputs, subgraph.InputsLength())
    outputs = named(_OUTPUTS, subgraph.Outputs, subgraph.OutputsLength())
    normalizations = {name: found for name, tensor in inputs if (found := _normalization(tensor))}
    try:
        labels = {name: lines for name, tensor in outputs if (lines := _labels(tensor, content))}
    except _DAMAGE as error:  # Tools that rewrite a model keep its metadata and drop the archive.
        return Metadata(normalizations, problem=f"their file is missing or damaged: {error}")
    return Metadata(normalizations, labels)


def _normalization(tensor: Table) -> Normalization | None:
    for unit in _tables(tensor, _PROCESS_UNITS):
        if _byte(unit, _UNIT_KIND) == _NORMALIZATION and (place := _place(unit, _UNIT_OPTIONS)):
            options = Table(unit.Bytes, unit.Indirect(unit.Pos + place))
            mean, std = (_floats(options, field) for field in (_MEAN, _STD))
            if not (mean and std and all(std) and all(map(math.isfinite, mean + std))):
                raise ValueError(f"it normalises with mean {list(mean)} and deviation {list(std)}")
            return Normalization(mean, std)
    return None


def _labels(tensor: Table, content: bytes) -> tuple[str, ...]:
    """Of several languages, the first."""
    for file in _tables(tensor, _FILES):
        if _byte(file, _FILE_KIND) in _LABEL_KINDS and (place := _place(file, _FILE_NAME)):
            name = file.String(file.Pos + place).decode()
            with zipfile.ZipFile(io.BytesIO(content)) as archive, archive.open(name) as member:
                text = member.read(_MOST_LABEL_BYTES + 1)
            if len(text) > _MOST_LABEL_BYTES:
                raise ValueError(f"{name} has over {_MOST_LABEL_BYTES} bytes")
            lines = text.decode("utf-8-sig", errors="replace").rstrip().split("\n")
            return tuple(line.strip() for line in lines)
    return ()


def _place(table: Table, field: int) -> int:
    """The offset of a field in its table, or 0 if it is absent."""
    return int(table.Offset(4 + 2 * field))


def _byte(table: Table, field: int) -> int:
    place = _place(table, field)
    return int(table.Get(number_types.Uint8Flags, table.Pos + place)) if place else 0


def _floats(table: Table, field: int) -> tuple[float, ...]:
    place = _place(table, field)
    return tuple(table.GetVectorAsNumpy(number_types.Float32Flags, place).tolist()) if place else ()


def _tables(table: Table, field: int) -> Iterator[Table]:
    if place := _place(table, field):
        start = table.Vector(place)
        for number in range(table.VectorLen(place)):
            yield Table(table.Bytes, table.Indirect(start + 4 * number))

"""Read the flatbuffer with the circle bindings, and trust none of its counts or offsets.

The circle schema is TFLite's with additions, so one set of bindings reads both. Circle's own
operators and tensor types have negative codes, and the last field of a tensor differs.
"""

import functools
import struct
import sys
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
from circle_schema.v0_10 import circle as _bindings
from flatbuffers import number_types

from nnapi_py.formats.tflite.records import (
    Damaged,
    File,
    FileBlocks,
    FileOperator,
    FileSignature,
    FileTensor,
    SparseLevel,
    Sparsity,
    Subgraph,
)
from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.limits import MAX_RANK

circle: Any = _bindings  # Generated code, without annotations.


def _names(enumeration: type) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if not name.startswith("_")}


_OPERATORS = _names(circle.BuiltinOperator.BuiltinOperator)
_TENSOR_TYPES = _names(circle.TensorType.TensorType)
# What TFLite has added since the circle schema was last brought up to date.
_NEWER_TENSOR_TYPES = {19: "INT2", 20: "UINT4", 21: "FLOAT8_E4M3FN", 22: "FLOAT8_E5M2"}
_BLOCKWISE_QUANTIZATION = 2
_SCHEMA_VERSION = 3
_NO_NUMBERS = np.zeros(0)
# What the bindings raise when an offset or a length leads outside the file.
_OUT_OF_BOUNDS = (struct.error, IndexError, OverflowError, TypeError, ValueError)


class _Bytes(np.ndarray[Any, np.dtype[np.uint8]]):
    """A view of the file. The bindings slice strings out, and a slice would hide a missing end."""

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice) and key.stop > len(self):
            raise IndexError(key)
        return super().__getitem__(key)


def read(content: bytes, format: str) -> File:
    reader = _Reader(np.frombuffer(content, np.uint8).view(_Bytes), format)
    try:
        return reader.file(format)
    except _OUT_OF_BOUNDS:
        raise Damaged(f"{reader.place} lies outside its {len(content)} bytes") from None


def _blocks(table: Any) -> FileBlocks | None:
    """The circle bindings lack this table. None if its blocks do not lie within the rows."""
    if table is None:
        raise IndexError
    scales, zero_points, size = (
        table.GetSlot(_field(number), 0, number_types.Int32Flags) for number in range(3)
    )
    offset = table.Offset(_field(3))
    if offset and (shape := table.GetVectorAsNumpy(number_types.Int32Flags, offset)).size:
        if (shape[:-1] != 1).any():
            return None
        size = int(shape[-1])
    return FileBlocks(scales, zero_points, size)


def _field(number: int) -> int:
    """Where a table's vtable has the offset of a field."""
    return 4 + 2 * number


@functools.cache
def _field_count(module: str) -> int:
    """With the deprecated ones. The bindings state it only where they begin to write a table."""
    counts: list[int] = []
    sys.modules[module].Start(SimpleNamespace(StartObject=counts.append))
    return counts[0]


def _changed(options: Any) -> frozenset[str]:
    defaults = vars(type(options)())
    return frozenset(
        name
        for name, value in vars(options).items()
        if (np.size(value) if isinstance(value, np.ndarray) else value != defaults[name])
    )


class _Reader:
    def __init__(self, content: _Bytes, format: str) -> None:
        self.place = "the model's table"
        self._content = content
        self._circle = format == "circle"
        # Tables may be shared, so a small file could otherwise describe a vast model.
        self._allowance = 4 * len(content)
        self._buffers: list[Array | None] = []
        self._codes: list[tuple[str, bool, int]] = []

    def file(self, format: str) -> File:
        model = circle.Model.Model.GetRootAs(self._content)
        if not self._circle and model.Version() != _SCHEMA_VERSION:
            raise Damaged(f"its schema version is {model.Version()}, not {_SCHEMA_VERSION}")
        self._text(model.Description())
        for entry in self._each("metadata entry", model.Metadata, model.MetadataLength()):
            self._text(entry.Name())
        buffers = self._each("buffer", model.Buffers, model.BuffersLength())
        self._buffers = list(map(self._buffer, buffers))
        codes = self._each("operator code", model.OperatorCodes, model.OperatorCodesLength())
        self._codes = list(map(self._code, codes))
        tables = self._each("subgraph", model.Subgraphs, model.SubgraphsLength())
        subgraphs = list(map(self._subgraph, tables))
        if not subgraphs:
            raise Damaged("it has no subgraph")
        tables = self._each("signature", model.SignatureDefs, model.SignatureDefsLength())
        signatures = {
            self._text(table.SignatureKey()): self._signature(table, subgraphs) for table in tables
        }
        return File(format, len(self._content), subgraphs, signatures)

    def _signature(self, table: Any, subgraphs: list[Subgraph]) -> FileSignature:
        if (subgraph := table.SubgraphIndex()) >= len(subgraphs):
            raise Damaged(f"{self.place} refers to subgraph {subgraph}, which is missing")
        entries = [
            *self._each("signature output", table.Outputs, table.OutputsLength()),
            *self._each("signature input", table.Inputs, table.InputsLength()),
        ]
        return FileSignature(subgraph, {e.TensorIndex(): self._text(e.Name()) for e in entries})

    def _spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise Damaged(f"{self.place} describes more than {len(self._content)} bytes can hold")

    def _each(self, noun: str, table: Callable[[int], Any], count: int) -> Iterator[Any]:
        self.place = f"the list of {noun}s"
        self._spend(16 * count)
        for index in range(count):
            self.place = f"{noun} {index}"
            yield table(index)

    def _text(self, text: bytes | None) -> str:
        self._spend(len(text or b""))
        return (text or b"").decode(errors="replace")

    def _numbers(self, vector: Array | int) -> Array:
        """The bindings give 0 for a vector that is absent."""
        if isinstance(vector, int):
            return _NO_NUMBERS
        self._spend(vector.size)
        return vector

    def _integers(self, vector: Array | int) -> Shape:
        return tuple(self._numbers(vector).tolist())

    def _indices(self, vector: Array | int, count: int, lowest: int = 0) -> Shape:
        indices = self._integers(vector)
        for index in indices:
            if not lowest <= index < count:
                raise Damaged(f"{self.place} refers to tensor {index}, but there are {count}")
        return indices

    def _bytes(self, inside: Array | int, offset: int, size: int) -> Array | None:
        """Large files keep data after the flatbuffer, and give its offset and size."""
        if offset > 1:
            return np.frombuffer(self._content, np.uint8, size, offset) if size else None
        return None if isinstance(inside, int) or not inside.size else inside

    def _buffer(self, table: Any) -> Array | None:
        return self._bytes(table.DataAsNumpy(), table.Offset(), table.Size())

    def _code(self, table: Any) -> tuple[str, bool, int]:
        # Old writers fill only the one-byte field, and new ones put a placeholder there.
        short, long = table.DeprecatedBuiltinCode(), table.BuiltinCode()
        code = min(short, long) if self._circle and min(short, long) < 0 else max(short, long)
        name = _OPERATORS.get(code) if self._circle or code >= 0 else None
        if name == "CUSTOM":
            return self._text(table.CustomCode()), True, table.Version()
        return name or f"builtin operator {code}", False, table.Version()

    def _subgraph(self, table: Any) -> Subgraph:
        count = table.TensorsLength()
        self._text(table.Name())
        inputs = self._indices(table.InputsAsNumpy(), count)
        outputs = self._indices(table.OutputsAsNumpy(), count)
        tensors = list(map(self._tensor, self._each("tensor", table.Tensors, count)))
        tables = self._each("operator", table.Operators, table.OperatorsLength())
        return Subgraph(tensors, [self._operator(each, count) for each in tables], inputs, outputs)

    def _tensor(self, table: Any) -> FileTensor:
        shape = self._integers(table.ShapeAsNumpy())
        signature = self._integers(table.ShapeSignatureAsNumpy()) or shape
        if len(shape) > MAX_RANK or len(signature) != len(shape) or min(shape, default=0) < -1:
            raise Damaged(f"{self.place} has an impossible shape")
        buffer, code = table.Buffer(), table.Type()
        if buffer and buffer >= len(self._buffers):
            raise Damaged(f"{self.place} refers to buffer {buffer}, which is missing")
        name = _TENSOR_TYPES.get(code) if self._circle or code >= 0 else None
        name = name or (None if self._circle else _NEWER_TENSOR_TYPES.get(code))
        scales, zero_points, axis, blocks, oddity = _NO_NUMBERS, _NO_NUMBERS, 0, None, ""
        if quantization := table.Quantization():
            scales = self._numbers(quantization.ScaleAsNumpy())
            zero_points = self._numbers(quantization.ZeroPointAsNumpy())
            axis = quantization.QuantizedDimension()
            if quantization.DetailsType() == _BLOCKWISE_QUANTIZATION and not self._circle:
                blocks = _blocks(quantization.Details())
                oddity = "" if blocks else "has blocks that span several rows"
            elif quantization.DetailsType():
                oddity = "is quantised in a custom way"
        if table.CompressionType():
            oddity = "is compressed" if self._circle else "keeps its data in another file"
        return FileTensor(
            name=self._text(table.Name()),
            dtype=name.lower() if name else f"type {code}",
            shape=tuple(map(abs, shape)),  # A few writers put their -1 here.
            dims=tuple(
                None if min(pair) < 0 else pair[1] for pair in zip(signature, shape, strict=True)
            ),
            has_rank=bool(shape) or table.HasRank(),
            buffer=buffer,
            content=self._buffers[buffer] if self._buffers else None,
            scales=scales,
            zero_points=zero_points,
            quantized_axis=axis,
            blocks=blocks,
            variable=table.IsVariable(),
            sparsity=self._sparsity(table.Sparsity()),
            oddity=oddity,
        )

    def _sparsity(self, table: Any) -> Sparsity | None:
        if table is None:
            return None
        levels = []
        for level in self._each("sparse axis", table.DimMetadata, table.DimMetadataLength()):
            fields = circle.DimensionMetadata.DimensionMetadataT.InitFromObj(level)
            segments, indices = (
                getattr(vector, "values", None) if fields.format else None
                for vector in (fields.arraySegments, fields.arrayIndices)
            )
            levels.append(SparseLevel(fields.denseSize, segments, indices))
        order = self._integers(table.TraversalOrderAsNumpy())
        return Sparsity(order, self._integers(table.BlockMapAsNumpy()), levels)

    def _has_newer_fields(self, table: Any, unpacked: Any) -> bool:
        """`unpacked` is None if the bindings do not know this kind of table at all."""
        known = _field_count(unpacked.__module__) if unpacked else 0
        vtable = table.Pos - table.Get(number_types.SOffsetTFlags, table.Pos)
        places = range(_field(known), table.Get(number_types.VOffsetTFlags, vtable), 2)
        self._spend(len(places))
        return any(map(table.Offset, places))

    def _operator(self, table: Any, tensor_count: int) -> FileOperator:
        if table.OpcodeIndex() >= len(self._codes):
            raise Damaged(f"{self.place} has code {table.OpcodeIndex()}, which is missing")
        name, custom, version = self._codes[table.OpcodeIndex()]
        if kind := table.BuiltinOptions2Type():
            stored = table.BuiltinOptions2()
            options = circle.BuiltinOptions2.BuiltinOptions2Creator(kind, stored)
        else:
            kind, stored = table.BuiltinOptionsType(), table.BuiltinOptions()
            options = circle.BuiltinOptions.BuiltinOptionsCreator(kind, stored)
        fields = vars(options) if options else {}
        self._spend(sum(len(field) for field in fields.values() if isinstance(field, bytes)))
        return FileOperator(
            name,
            custom,
            version,
            inputs=self._indices(table.InputsAsNumpy(), tensor_count, lowest=-1),
            outputs=self._indices(table.OutputsAsNumpy(), tensor_count),
            intermediates=self._indices(table.IntermediatesAsNumpy(), tensor_count),
            options=fields,
            changed_options=_changed(options) if options else frozenset(),
            has_newer_options=bool(kind and stored) and self._has_newer_fields(stored, options),
            custom_options=self._bytes(
                table.CustomOptionsAsNumpy(),
                table.LargeCustomOptionsOffset(),
                table.LargeCustomOptionsSize(),
            ),
        )

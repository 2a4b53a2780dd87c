"""The saved form of a capture: a ZIP archive of JSON and raw bytes. See docs/capture.md."""

import json
import math
import os
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from nnapi_py import version
from nnapi_py.captures.contents import Capture, Refusal
from nnapi_py.host.files import replacing_privately
from nnapi_py.ir.dtypes import Array, Dims, read_array
from nnapi_py.ir.enums import Op, Result, Type
from nnapi_py.ir.errors import bad_data
from nnapi_py.ir.graph import Dialect, Graph, Operand, Operation, Origin, Role
from nnapi_py.ir.limits import MAX_NESTING
from nnapi_py.ir.operand_type import Blocks, OperandType, byte_size, from_nnapi_dims, to_nnapi_dims
from nnapi_py.ir.quantization import is_packed

MAGIC = b"PK\x03\x04"
FORMAT = "nnapi-py capture"
VERSIONS = _NNAPI_VERSION, _WIDE_VERSION = 1, 2
_MANIFEST, _DATA = "capture.json", "data.bin"
_ALIGNMENT = 16

Json = dict[str, Any]


def write_capture(path: str, capture: Capture) -> None:
    """Only its owner may read the file, since it holds a client's weights and inputs."""
    with replacing_privately(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        with archive.open(_DATA, "w", force_zip64=True) as data:
            manifest = _Writer(data).manifest(capture)
        archive.writestr(_MANIFEST, json.dumps(manifest, allow_nan=False))


def read_capture(path: str | os.PathLike[str]) -> Capture:
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                manifest = json.loads(_member(archive, _MANIFEST))
                if manifest["format"] != FORMAT:
                    raise _Damaged(f"its format is {manifest['format']!r}")
                if manifest["version"] not in VERSIONS:
                    raise bad_data(
                        f"{path} is a capture of format version {manifest['version']}; this "
                        f"release reads up to version {VERSIONS[-1]}, so upgrade nnapi-py"
                    )
                return _Reader(_member(archive, _DATA), manifest["version"]).capture(manifest)
        except (
            zipfile.BadZipFile,
            ArithmeticError,
            AttributeError,
            EOFError,
            LookupError,
            OSError,
            RuntimeError,
            TypeError,
            ValueError,
        ) as error:
            raise bad_data(f"{path} is damaged, or is not a capture: {_explain(error)}") from None


class _Damaged(ValueError):
    """How a capture contradicts its format."""


def _explain(error: Exception) -> str:
    if isinstance(error, _Damaged):
        return str(error)
    if isinstance(error, zipfile.BadZipFile | EOFError | OSError):
        return "its ZIP archive is cut short, or fails its checksum"
    if isinstance(error, KeyError):
        return f"{error} is missing or unknown"
    return f"{_MANIFEST} does not follow the format, or does not fit {_DATA}"


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    if name not in archive.namelist():
        raise _Damaged(f"it has no {name}")
    # Without compression, the size of the file bounds the memory that reading it takes.
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise _Damaged(f"{name} is compressed; a capture stores its members as they are")
    return archive.read(name)


class _Writer:
    def __init__(self, data: IO[bytes]) -> None:
        self._data = data
        self._wide = False
        self._offset = 0
        self._numbers: dict[Graph, int] = {}
        self._graphs: list[Json] = []

    def manifest(self, capture: Capture) -> Json:
        self._wide = not capture.graph.is_nnapi
        self._graph(capture.graph)
        manifest: Json = {
            "format": FORMAT,
            "version": _WIDE_VERSION if self._wide else _NNAPI_VERSION,
            "producer": f"nnapi-py {version.VERSION}",
            "graphs": self._graphs,
        }
        for side, arrays in (("inputs", capture.inputs), ("outputs", capture.outputs)):
            if arrays is not None:
                manifest[side] = [None if a is None else self._array(a) for a in arrays]
        if refusal := capture.refusal:
            manifest["refusal"] = refusal._asdict() | {"code": refusal.code.name}
        return manifest

    def _graph(self, graph: Graph) -> int:
        if graph not in self._numbers:
            saved = {
                "operands": [self._operand(operand) for operand in graph.operands],
                "operations": [
                    {"type": op.name, "inputs": inputs, "outputs": outputs}
                    for op, inputs, outputs in graph.operations
                ],
                "inputs": graph.inputs,
                "outputs": graph.outputs,
                "relaxed": bool(graph.relaxed),
            }
            if self._wide:
                saved["dialect"] = graph.dialect.name.lower()
                saved["names"] = graph.names
                saved["origins"] = {n: origin._asdict() for n, origin in graph.origins.items()}
            self._numbers[graph] = len(self._graphs)
            self._graphs.append(saved)
        return self._numbers[graph]

    def _operand(self, operand: Operand) -> Json:
        declared = operand.type
        saved: Json = {"type": declared.code.name, "role": operand.role.name.lower()}
        details = {
            "dims": to_nnapi_dims(declared.dims),
            "scale": _scale(declared.scale),
            "zero_point": declared.zero_point,
            "channel_scales": list(map(_scale, declared.channel_scales)),
            "channel_dim": declared.channel_dim,
        }
        saved |= {key: value for key, value in details.items() if value}
        if self._wide and declared.dims is not None:
            saved["dims"] = declared.dims
        if blocks := declared.blocks:
            saved["block_scales"] = self._array(blocks.scales.astype(np.float32))
            if blocks.zero_points is not None:
                zero_points = np.broadcast_to(blocks.zero_points, blocks.scales.shape)
                saved["block_zero_points"] = self._array(zero_points.astype(np.int32))
        if operand.value is not None:
            saved["value"] = self._array(operand.value)
        if operand.model is not None:
            saved["graph"] = self._graph(operand.model)
        return saved

    def _array(self, array: Array) -> Json:
        saved = {"offset": self._offset, "shape": array.shape}
        data = array.tobytes()
        self._offset += self._data.write(data) + self._data.write(bytes(-len(data) % _ALIGNMENT))
        return saved


def _scale(value: float) -> float | str:
    """JSON has no number for NaN or infinity, so they are written as strings."""
    return value if math.isfinite(value) else json.dumps(value)


class _Reader:
    def __init__(self, data: bytes, version: int) -> None:
        self._wide = version >= _WIDE_VERSION
        self._data = np.frombuffer(data, np.uint8)
        self._graphs: list[Graph] = []

    def capture(self, manifest: Json) -> Capture:
        for saved in manifest["graphs"]:
            self._graphs.append(self._graph(saved))
        graph, refusal = self._graphs[-1], manifest.get("refusal")
        inputs, outputs = manifest.get("inputs"), manifest.get("outputs")
        return Capture(
            graph,
            inputs and list(self._arrays(inputs, graph.input_types)),
            outputs and [a for a in self._arrays(outputs, graph.output_types) if a is not None],
            refusal
            and Refusal(str(refusal["call"]), Result[refusal["code"]], str(refusal["message"])),
        )

    def _graph(self, saved: Json) -> Graph:
        dialect = Dialect[saved.get("dialect", "android").upper()]
        operands = tuple(self._operand(each, dialect) for each in saved["operands"])

        def ends(owner: Json) -> tuple[tuple[int, ...], tuple[int, ...]]:
            count = len(operands)
            return _numbers(owner["inputs"], count), _numbers(owner["outputs"], count)

        operations = tuple(Operation(Op[op["type"]], *ends(op)) for op in saved["operations"])
        graph = Graph(
            operands,
            operations,
            *ends(saved),
            bool(saved["relaxed"]),
            dialect,
            {int(index): str(name) for index, name in saved.get("names", {}).items()},
            {int(index): _origin(each) for index, each in saved.get("origins", {}).items()},
        )
        if graph.nesting > MAX_NESTING:
            raise _Damaged(f"its models nest more than {MAX_NESTING} deep")
        return graph

    def _operand(self, saved: Json, dialect: Dialect) -> Operand:
        declared = OperandType(
            Type[saved["type"]],
            self._dims(saved.get("dims")),
            float(saved.get("scale", 0)),
            int(saved.get("zero_point", 0)),
            tuple(map(float, saved.get("channel_scales", ()))),
            int(saved.get("channel_dim", 0)),
            self._blocks(saved),
        )
        if self._wide:
            _check_scales(declared)
        role = Role[saved["role"].upper()]
        if role is Role.MODEL:
            (number,) = _numbers([saved["graph"]], len(self._graphs))
            return Operand(declared, role, model=self._graphs[number])
        value = self._value(saved, declared, dialect) if role is Role.CONSTANT else None
        return Operand(declared, role, value)

    def _dims(self, saved: list[Any] | None) -> Dims | None:
        if not self._wide:
            return from_nnapi_dims(_numbers(saved or ()))
        _numbers([size for size in saved or () if size is not None])
        return None if saved is None else tuple(saved)

    def _blocks(self, saved: Json) -> Blocks | None:
        if "block_scales" not in saved:
            return None
        scales = self._array(saved["block_scales"], OperandType(Type.TENSOR_FLOAT32))
        if "block_zero_points" not in saved:
            return Blocks(scales)
        zero_points = self._array(saved["block_zero_points"], OperandType(Type.TENSOR_INT32))
        return Blocks(scales, zero_points.reshape(scales.shape))

    def _value(self, saved: Json, declared: OperandType, dialect: Dialect) -> Array:
        value, shape = self._array(saved["value"], declared), declared.shape
        if dialect is Dialect.LITERT:  # Otherwise it is checked by the call that sets it.
            packed = is_packed(declared) and shape is not None
            if value.shape != (((math.prod(shape or ()) + 1) // 2,) if packed else shape):
                raise _Damaged(f"a value of shape {value.shape} stands for {declared}")
        return value.view(np.uint8) if is_packed(declared) else value

    def _arrays(
        self, saved: Sequence[Json | None], types: Sequence[OperandType]
    ) -> Iterator[Array | None]:
        for entry, declared in zip(saved, types, strict=True):
            yield None if entry is None else self._array(entry, declared)

    def _array(self, saved: Json, declared: OperandType) -> Array:
        shape, (start,) = _numbers(saved["shape"]), _numbers([saved["offset"]], len(self._data) + 1)
        end = start + byte_size(declared.code, shape)
        return read_array(declared.code, shape, self._data[start:end])


def _origin(saved: Json) -> Origin:
    subgraph, operator = _numbers([saved["subgraph"], saved["operator"]])
    return Origin(subgraph, operator, str(saved["name"]), int(saved["version"]))


def _check_scales(declared: OperandType) -> None:
    """Kernels index them by the tensor's own sizes."""
    dims = declared.dims or ()
    if declared.channel_scales and dims[declared.channel_dim] not in (
        None,
        len(declared.channel_scales),
    ):
        raise _Damaged(f"{declared} has {len(declared.channel_scales)} scales")
    for size, count in (
        zip(dims, declared.blocks.scales.shape, strict=True) if declared.blocks else ()
    ):
        if (size or 0) % count:
            raise _Damaged(f"{declared} has {count} blocks along an axis")


def _numbers(values: Sequence[Any], limit: int = 2**32) -> tuple[int, ...]:
    for value in values:
        if not isinstance(value, int) or not 0 <= value < limit:
            raise _Damaged(f"{value!r} stands where a number below {limit} belongs")
    return tuple(values)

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
from nnapi_py.ir.dtypes import Array, read_array
from nnapi_py.ir.enums import Op, Result, Type
from nnapi_py.ir.errors import bad_data
from nnapi_py.ir.graph import Graph, Operand, Operation, Role
from nnapi_py.ir.limits import MAX_NESTING
from nnapi_py.ir.operand_type import OperandType, byte_size

MAGIC = b"PK\x03\x04"
FORMAT = "nnapi-py capture"
VERSION = 1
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
                    raise ValueError(f"its format is {manifest['format']!r}")
                if manifest["version"] != VERSION:
                    raise bad_data(
                        f"{path} is a capture of format version {manifest['version']}; this "
                        f"release reads version {VERSION}, so upgrade nnapi-py"
                    )
                return _Reader(_member(archive, _DATA)).capture(manifest)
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
            problem = f"{type(error).__name__}: {error}"
            raise bad_data(f"{path} is damaged, or is not a capture ({problem})") from None


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    # Without compression, the size of the file bounds the memory that reading it takes.
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} is compressed; a capture stores its members as they are")
    return archive.read(name)


class _Writer:
    def __init__(self, data: IO[bytes]) -> None:
        self._data = data
        self._offset = 0
        self._numbers: dict[Graph, int] = {}
        self._graphs: list[Json] = []

    def manifest(self, capture: Capture) -> Json:
        self._graph(capture.graph)
        manifest: Json = {
            "format": FORMAT,
            "version": VERSION,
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
            self._numbers[graph] = len(self._graphs)
            self._graphs.append(saved)
        return self._numbers[graph]

    def _operand(self, operand: Operand) -> Json:
        declared = operand.type
        saved: Json = {"type": declared.code.name, "role": operand.role.name.lower()}
        details = {
            "dims": declared.dims,
            "scale": _scale(declared.scale),
            "zero_point": declared.zero_point,
            "channel_scales": list(map(_scale, declared.channel_scales)),
            "channel_dim": declared.channel_dim,
        }
        saved |= {key: value for key, value in details.items() if value}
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
    def __init__(self, data: bytes) -> None:
        self._data = np.frombuffer(data, np.uint8)
        self._graphs: list[Graph] = []
        self._nesting: dict[Graph, int] = {}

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
        operands = tuple(map(self._operand, saved["operands"]))

        def ends(owner: Json) -> tuple[tuple[int, ...], tuple[int, ...]]:
            count = len(operands)
            return _numbers(owner["inputs"], count), _numbers(owner["outputs"], count)

        operations = tuple(Operation(Op[op["type"]], *ends(op)) for op in saved["operations"])
        graph = Graph(operands, operations, *ends(saved), bool(saved["relaxed"]))
        below = (self._nesting[operand.model] + 1 for operand in operands if operand.model)
        self._nesting[graph] = max(below, default=0)
        if self._nesting[graph] > MAX_NESTING:
            raise ValueError(f"its models nest more than {MAX_NESTING} deep")
        return graph

    def _operand(self, saved: Json) -> Operand:
        declared = OperandType(
            Type[saved["type"]],
            _numbers(saved.get("dims", ())),
            float(saved.get("scale", 0)),
            int(saved.get("zero_point", 0)),
            tuple(map(float, saved.get("channel_scales", ()))),
            int(saved.get("channel_dim", 0)),
        )
        role = Role[saved["role"].upper()]
        if role is Role.MODEL:
            (number,) = _numbers([saved["graph"]], len(self._graphs))
            return Operand(declared, role, model=self._graphs[number])
        value = self._array(saved["value"], declared) if role is Role.CONSTANT else None
        return Operand(declared, role, value)

    def _arrays(
        self, saved: Sequence[Json | None], types: Sequence[OperandType]
    ) -> Iterator[Array | None]:
        for entry, declared in zip(saved, types, strict=True):
            yield None if entry is None else self._array(entry, declared)

    def _array(self, saved: Json, declared: OperandType) -> Array:
        shape, (start,) = _numbers(saved["shape"]), _numbers([saved["offset"]], len(self._data) + 1)
        end = start + byte_size(declared.code, shape)
        return read_array(declared.code, shape, self._data[start:end])


def _numbers(values: Sequence[Any], limit: int = 2**32) -> tuple[int, ...]:
    for value in values:
        if not isinstance(value, int) or not 0 <= value < limit:
            raise ValueError(f"{value!r} stands where a number below {limit} belongs")
    return tuple(values)

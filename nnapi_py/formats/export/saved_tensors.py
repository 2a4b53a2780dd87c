"""Read the directory that an exported program writes with --save. See program/saving.c."""

import hashlib
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from nnapi_py.formats.export.nnapi_form import graphs_for
from nnapi_py.formats.model_file import ModelFile
from nnapi_py.ir.dtypes import Array, Shape, read_array
from nnapi_py.ir.errors import NnapiError, bad_data, count_of, show_shape
from nnapi_py.ir.graph import Graph, Role
from nnapi_py.ir.operand_type import OperandType, byte_size

_INDEX_NAME = "tensors.txt"
_INDEX = re.compile(
    r"nnapi-py tensors 1\nmodel (?P<digest>\w+)\nrelaxed (?P<relaxed>[01])\n"
    r"(?P<devices>(?:device .*\n)*)(?P<files>(?:\w+\.raw \[(?:\d{1,10}(?:,\d{1,10})*)?\]\n)*)"
)


def graph_digest(graph: Graph, known: dict[Graph, str] | None = None) -> str:
    """Tells the tensors of one model from another's. `known` has those of referenced models."""
    known = {} if known is None else known
    if graph not in known:
        numbers = [(int(op), *ends) for op, *ends in graph.operations], graph.inputs, graph.outputs
        digest = hashlib.sha256(repr(numbers).encode())
        for declared, _, value, model in graph.operands:
            inner = model and graph_digest(model, known)
            digest.update(f"{declared} {declared.scale!r} {declared.zero_point} {inner}".encode())
            digest.update(b"" if value is None else np.ascontiguousarray(value).data)
        known[graph] = digest.hexdigest()[:32]
    return known[graph]


class SavedTensors(Mapping[int, Array]):
    """The inputs and the result of each operation, by operand. They are read when asked for."""

    def __init__(self, directory: Path, file: ModelFile) -> None:
        self._directory = directory
        index = _read_index(directory)
        self.devices = [line.partition(" ")[2] for line in index["devices"].splitlines()]
        self._shapes: dict[str, Shape] = {
            name: tuple(map(int, re.findall(r"\d+", sizes)))
            for name, sizes in map(str.split, index["files"].splitlines())
        }
        graph = self._find_graph(file, index["digest"])
        self._types = [operand.type for operand in graph.operands]
        self._names = {operand: f"input_{n}.raw" for n, operand in enumerate(graph.inputs)}
        results = [operand for operation in graph.operations for operand in operation.outputs]
        self._names |= {operand: f"operand_{operand}.raw" for operand in results}
        for operand, name in self._names.items():
            self._check(name, self._types[operand])
        # What the program ran the second time. Its outputs start with the model's own.
        self.graph = replace(_with_outputs(graph, results), relaxed=index["relaxed"] == "1")
        self.inputs = list(map(self.get, graph.inputs))
        # Of the first run, in which a driver was free to fuse operations.
        self.outputs = [self._read(f"output_{n}.raw", t) for n, t in enumerate(graph.output_types)]

    def __getitem__(self, operand: int) -> Array:
        name, declared = self._names[operand], self._types[operand]
        if self._is_omitted(name):
            raise KeyError(operand)
        return self._read(name, declared)

    def __iter__(self) -> Iterator[int]:
        return (operand for operand, name in self._names.items() if not self._is_omitted(name))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _find_graph(self, file: ModelFile, digest: str) -> Graph:
        shapes = [self._shapes.get(f"input_{n}.raw") for n in range(len(file.graph.inputs))]
        for graph in graphs_for(file, shapes):
            if graph_digest(graph) == digest:
                return graph
        raise bad_data(
            f"{self._directory} holds the tensors of another model, of another signature, or of "
            "an export by another version of nnapi-py; export this model, and run that with --save"
        )

    def _is_omitted(self, name: str) -> bool:
        empty = name.startswith("input") and not (self._directory / name).stat().st_size
        return empty and self._shapes[name] == ()

    def _check(self, name: str, declared: OperandType) -> None:
        path, again = self._directory / name, "copy the whole directory from the phone again"
        if name not in self._shapes:
            raise bad_data(f"{self._directory / _INDEX_NAME} does not list {name}; {again}")
        if not path.is_file():
            raise bad_data(f"{path} is missing; {again}")
        if self._is_omitted(name):
            return
        shape = self._shapes[name]
        if math.prod(shape) and not declared.admits(shape):
            raise bad_data(f"{path} is listed as {show_shape(shape)}, but must be {declared}")
        size, needed = path.stat().st_size, byte_size(declared.code, shape)
        if size != needed:
            tensor = f"{declared.dtype.name} {show_shape(shape)}"
            raise bad_data(
                f"{path} has {count_of(size, 'byte')}, but {tensor} takes {needed}; {again}"
            )

    def _read(self, name: str, declared: OperandType) -> Array:
        self._check(name, declared)
        data = np.fromfile(self._directory / name, np.uint8)
        return read_array(declared.code, self._shapes[name], data)


def _read_index(directory: Path) -> re.Match[str]:
    path = directory / _INDEX_NAME
    if not path.is_file():
        raise _no_index(directory)
    if not (index := _INDEX.fullmatch(path.read_text("utf-8", errors="replace"))):
        raise bad_data(f"{path} is damaged, or was not written by this version's `run --save`")
    return index


def _no_index(directory: Path) -> NnapiError:
    if not directory.is_dir():
        problem = "is not a directory" if directory.exists() else "does not exist"
    elif inner := sorted(directory.glob(f"*/{_INDEX_NAME}")):  # As after a second `adb pull`.
        return bad_data(f"{directory} has no {_INDEX_NAME}; did you mean {inner[0].parent}?")
    else:
        problem = f"has no {_INDEX_NAME}"
    return bad_data(
        f"{directory} {problem}; it must be what an exported program wrote with `run --save=DIR`"
    )


def _with_outputs(graph: Graph, results: list[int]) -> Graph:
    outputs = dict.fromkeys((*graph.outputs, *results))
    operands = tuple(
        operand._replace(role=Role.OUTPUT) if index in outputs else operand
        for index, operand in enumerate(graph.operands)
    )
    return replace(graph, operands=operands, outputs=tuple(outputs))

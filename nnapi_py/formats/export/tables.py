"""Write a graph as the C tables that program/model.h declares."""

import hashlib
import textwrap
from collections.abc import Iterator, Mapping

import numpy as np

from nnapi_py.formats.export.literals import c_float, c_list, c_string
from nnapi_py.formats.export.saved_tensors import graph_digest
from nnapi_py.ir.dtypes import ELEMENTS, OEM_TYPES, Array
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.errors import NnapiError
from nnapi_py.ir.graph import Graph, Operand, Role, name_operation
from nnapi_py.ir.operand_type import to_nnapi_dims
from nnapi_py.operations.signature import Slot
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.validation import wire

_MOST_INLINE_ELEMENTS = 8
_ALIGNMENT = 64
_WIDTH = 100


class Weights:
    """The contents of weights.bin. Equal constants are stored once."""

    def __init__(self) -> None:
        self.content = bytearray()
        self._offsets: dict[bytes, int] = {}

    def refer_to(self, array: Array) -> str:
        data = array.tobytes()
        key = hashlib.sha256(data).digest()
        if key not in self._offsets:
            self.content += bytes(-len(self.content) % _ALIGNMENT)
            self._offsets[key] = len(self.content)
            self.content += data
        return f"WEIGHTS({self._offsets[key]}, {len(data)})"


class Tables:
    """The lines of one C file: a graph, after the graphs that it refers to."""

    def __init__(self, weights: Weights) -> None:
        self.lines: list[str] = []
        self._weights = weights
        self._names: dict[Graph, str] = {}

    def add(self, graph: Graph, name: str, remarks: Mapping[int, str] | None = None) -> None:
        """`remarks` go beside operands. The main graph has them, and is visible to other files."""
        for operand in graph.operands:
            if operand.model and operand.model not in self._names:
                self._names[operand.model] = f"submodel_{len(self._names)}"
                self.add(operand.model, self._names[operand.model])
        slots = [_input_slots(graph, index) for index in range(len(graph.operations))]
        uses = _first_uses(graph, slots) | dict(remarks or {})
        fields = []
        if graph.operands:
            self.lines.append(f"static const Operand {name}_operands[] = {{")
            for index, operand in enumerate(graph.operands):
                remark = f" // {uses[index]}" if index in uses else ""
                self.lines.append(
                    f"    [{index}] = {{{', '.join(self._fields(operand))}}},{remark}"
                )
            self.lines += ["};", ""]
            fields += [f".operands = {name}_operands", f".operand_count = COUNT({name}_operands)"]
        if graph.operations:
            self.lines.append(f"static const Operation {name}_operations[] = {{")
            for index, each in enumerate(slots):
                self.lines += _operation(graph, index, each)
            self.lines += ["};", ""]
            fields += [f".operations = {name}_operations"]
            fields += [f".operation_count = COUNT({name}_operations)"]
        fields += [f".inputs = {c_list(graph.inputs)}", f".outputs = {c_list(graph.outputs)}"]
        fields += [".relaxed = true"] if graph.relaxed else []
        fields += [] if remarks is None else [f'.digest = "{graph_digest(graph)}"']
        self.lines.append(f"{'static ' if remarks is None else ''}Graph {name} = {{")
        self.lines += [*(f"    {field}," for field in fields), "};", ""]

    def _fields(self, operand: Operand) -> Iterator[str]:
        type = operand.type
        yield f".type = {_constant_name(type.code)}"
        if type.dims:
            yield f".dims = {c_list(to_nnapi_dims(type.dims))}"
        if type.scale:
            yield f".scale = {c_float(type.scale)}"
        if type.zero_point:
            yield f".zero_point = {type.zero_point}"
        if type.channel_scales:
            scales = self._weights.refer_to(np.array(type.channel_scales, np.float32))
            yield f".channel_scales = {scales}, .channel_dim = {type.channel_dim}"
        if operand.value is not None:
            yield f".value = {self._value(type.code, operand.value)}"
        if operand.role is Role.OMITTED:
            yield ".omitted = true"
        if operand.model:
            yield f".model = &{self._names[operand.model]}"

    def _value(self, code: Type, value: Array) -> str:
        # C has no portable way to spell a float16, or the bits of a NaN.
        spellable = value.dtype != np.float16 and not np.isnan(value).any()
        if not (spellable and 0 < value.size <= _MOST_INLINE_ELEMENTS):
            return self._weights.refer_to(value)
        spell = c_float if value.dtype.kind == "f" else lambda number: str(int(number))
        return f"VALUES({ELEMENTS[code].c_type}, {', '.join(map(spell, value.ravel().tolist()))})"


def _constant_name(code: Type | Op) -> str:
    """Android's public headers no longer name the OEM codes."""
    retired = code is Op.OEM_OPERATION or (isinstance(code, Type) and code in OEM_TYPES)
    return f"{code.value} /* {code.name} */" if retired else f"ANEURALNETWORKS_{code.name}"


def _input_slots(graph: Graph, index: int) -> list[Slot]:
    """There are none for an operation that fits no signature, as in a refused model."""
    op, *sides = graph.operations[index]
    inputs, outputs = ([Tensor.of(i, graph.operands[i]) for i in side] for side in sides)
    try:
        return list(wire(index, op, inputs, outputs).form.inputs)
    except NnapiError:
        return []


def _first_uses(graph: Graph, slots: list[list[Slot]]) -> dict[int, str]:
    uses: dict[int, str] = {}
    for index, operation in enumerate(graph.operations):
        for slot, operand in zip(slots[index], operation.inputs, strict=False):
            uses.setdefault(operand, f"{slot.name} of operation {index}")
        uses |= dict.fromkeys(operation.outputs, f"from operation {index}")
    return uses


def _operation(graph: Graph, index: int, slots: list[Slot]) -> list[str]:
    op, inputs, outputs = graph.operations[index]
    pairs = zip(slots, inputs, strict=False)
    summary = ", ".join(f"{slot.name}={_brief(slot, at, graph.operands[at])}" for slot, at in pairs)
    row = f"[{index}] = {{{_constant_name(op)}, {c_list(inputs)}, {c_list(outputs)},"
    return [
        *textwrap.wrap(summary, _WIDTH, initial_indent="    // ", subsequent_indent="    // "),
        *textwrap.wrap(row, _WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 8),
        f"        {c_string(name_operation(index, op, graph.origins.get(index)))}}},",
    ]


def _brief(slot: Slot, index: int, operand: Operand) -> str:
    if operand.role is Role.OMITTED:
        return "none"
    if operand.value is None or operand.value.ndim:
        return f"[{index}]"
    number = operand.value.item()
    names = {choice.value: choice.name for choice in slot.choices or ()}
    return names.get(number, f"{number:g}" if isinstance(number, float) else str(number))

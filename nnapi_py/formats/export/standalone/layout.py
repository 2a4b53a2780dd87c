"""Where an instance of a model keeps things, and what its caller passes."""

import math
from typing import NamedTuple

from nnapi_py.devices.cpu.arena import GUARD
from nnapi_py.devices.cpu.views import aligned
from nnapi_py.formats.export.standalone.compiling import Compiled
from nnapi_py.formats.model_file import Port
from nnapi_py.ir.dtypes import ELEMENTS
from nnapi_py.ir.errors import bad_data
from nnapi_py_native.cpu import ffi

_MOST_WEIGHT_BYTES = 2_000_000_000  # A linker reaches 2 GiB from the code.


class Tensor(NamedTuple):
    """An argument of a run, or a variable."""

    side: str  # "input", "output" or "state".
    number: int
    port: Port

    @property
    def name(self) -> str:
        return f"{self.side}_{self.number}"

    @property
    def c_type(self) -> str:
        return ELEMENTS[self.port.type.code].c_type

    @property
    def elements(self) -> int:
        return math.prod(size or 0 for size in self.port.dims or ())

    @property
    def bytes(self) -> int:
        return self.elements * self.port.dtype.itemsize


class Variable(NamedTuple):
    tensor: Tensor
    offsets: tuple[int, int]
    initial: int | None  # Its offset among the weights.
    must_be_set: bool
    read: int | None  # Its positions among the graph's inputs and outputs.
    written: int | None


class Layout:
    """What instance/instance.h describes, for one model."""

    def __init__(self, compiled: Compiled) -> None:
        file, ports = compiled.file, compiled.ports
        if (size := compiled.image.constant_offsets()[1]) > _MOST_WEIGHT_BYTES:
            raise bad_data(f"its packed weights take {size} bytes, and a program holds only 2 GB")
        self.weights = bytearray().join(compiled.image.constant_bytes())
        first_output = len(file.graph.inputs)
        sides = (("input", 0, len(file.inputs)), ("output", first_output, len(file.outputs)))
        # By position. An omitted input is no argument.
        self.arguments = {
            first + number: Tensor(side, number, ports[first + number])
            for side, first, count in sides
            for number in range(count)
            if compiled.shapes[first + number] is not None
        }
        self.variables: list[Variable] = []
        self.arena_offset = aligned(self._place_variables(compiled))
        plan = ffi.from_buffer("struct plan[]", compiled.image.records[compiled.image.entry].data)
        self.threads: int = plan[0].threads
        arena_bytes = plan[0].tensor_bytes + self.threads * plan[0].scratch_bytes
        self.memory_bytes: int = self.arena_offset + aligned(arena_bytes)
        self.weights += bytes(GUARD)

    def on_side(self, side: str) -> list[Tensor]:
        return [tensor for tensor in self.arguments.values() if tensor.side == side]

    def _place_variables(self, compiled: Compiled) -> int:
        file, ports = compiled.file, compiled.ports
        reads = {v.name: n for n, v in enumerate(file.state_inputs, len(file.inputs))}
        first_written = len(ports) - len(file.state_outputs)
        writes = {v.name: n for n, v in enumerate(file.state_outputs, first_written)}
        declared = {v.name: v for v in (*file.state_inputs, *file.state_outputs)}
        end = len(declared)
        for number, (name, variable) in enumerate(declared.items()):
            read, written = reads.get(name), writes.get(name)
            tensor = Tensor("state", number, ports[(writes | reads)[name]])
            first = aligned(end)
            second = first if written is None else aligned(first + tensor.bytes)
            end, initial = second + tensor.bytes, None
            known = variable.initial is not None and variable.initial.nbytes == tensor.bytes
            if known and variable.initial is not None and any(data := variable.initial.tobytes()):
                initial = len(self.weights)
                self.weights += data
            must_be_set = read is not None and not known
            self.variables.append(
                Variable(tensor, (first, second), initial, must_be_set, read, written)
            )
        return end

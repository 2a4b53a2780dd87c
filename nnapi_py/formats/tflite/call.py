"""One use of an operator, as its converter sees it, and the table of converters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from nnapi_py.formats.tflite import weights
from nnapi_py.formats.tflite.elements import pointwise, to_float
from nnapi_py.formats.tflite.records import FileOperator, FileTensor, Unsupported
from nnapi_py.formats.tflite.term import Term, takes
from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import Fuse, Op
from nnapi_py.ir.operand_type import OperandType

if TYPE_CHECKING:
    from nnapi_py.formats.tflite.frame import Frame

Converter = Callable[["Call"], Term | Sequence[Term]]
Function = TypeVar("Function", bound=Converter)

BUILTIN: dict[str, Converter] = {}
CUSTOM: dict[str, Converter] = {}

# The schema numbers its first four activations as NNAPI does.
_TANH = 4


def converts(*names: str, table: dict[str, Converter] = BUILTIN) -> Callable[[Function], Function]:
    """Register a converter. Its results may have any elements that hold the right numbers."""

    def register(function: Function) -> Function:
        table.update(dict.fromkeys(names, function))
        return function

    return register


class Call:
    def __init__(self, frame: Frame, operator: FileOperator) -> None:
        self.frame = frame
        self.scope = frame.scope
        self.operator = operator
        self.name = operator.name

    def has(self, position: int) -> bool:
        inputs = self.operator.inputs
        return position < len(inputs) and inputs[position] >= 0

    def index(self, position: int) -> int:
        if not self.has(position):
            raise Unsupported(f"its input {position} is missing")
        return self.operator.inputs[position]

    def source(self, position: int) -> FileTensor:
        return self.frame.tensors[self.index(position)]

    def input(self, position: int = 0) -> Term:
        return self.frame.term(self.index(position))

    def inputs(self) -> list[Term]:
        return [self.input(position) for position in range(len(self.operator.inputs))]

    def real(self, position: int = 0) -> Term:
        return self.frame.real(self.index(position))

    def data(self, position: int) -> Array | None:
        """The elements of an input that is known by now, at the width that the file gives them."""
        if self.frame.is_constant(self.index(position)):
            return self.frame.stored_values(self.index(position))
        return self.input(position).data

    def integers(self, position: int, what: str) -> list[int]:
        """A short list of sizes, axes or positions. One beyond int32 means "to the end"."""
        data = self.data(position)
        if data is None:
            raise Unsupported(f"its {what} must be constant")
        if data.dtype.kind not in "iu" or data.size > 2**16:
            raise Unsupported(f"its {what} must be a short list of integers")
        bounds = np.iinfo(np.int32)
        return [min(max(each, bounds.min), bounds.max) for each in data.ravel().tolist()]

    def integer(self, position: int, what: str) -> int:
        numbers = self.integers(position, what)
        if len(numbers) != 1:
            raise Unsupported(f"its {what} must be one integer")
        return numbers[0]

    def option(self, name: str, default: Any = 0) -> Any:
        found = self.operator.options.get(name)
        return default if found is None else found

    def custom_options(self) -> bytes:
        if self.operator.custom_options is None:
            raise Unsupported("it has no options")
        return self.operator.custom_options.tobytes()

    def target(self, position: int = 0) -> FileTensor:
        return self.frame.tensors[self.operator.outputs[position]]

    @property
    def out(self) -> OperandType:
        """The elements of the first output."""
        return weights.element_type(self.target())

    @property
    def declared_shape(self) -> Shape:
        """That of the first output, for when it depends on data."""
        return self.target().signature

    def is_native(self, op: Op, *positions: int) -> bool:
        """Whether `op` takes these inputs as they are, and gives the type of the output."""
        codes = {self.out.code, *(self.input(position).code for position in positions)}
        return len(codes) == 1 and takes(op, self.out.code)

    def operand_for(self, op: Op, position: int = 0) -> Term:
        """An input, as floats if `op` lacks its type."""
        term = self.input(position)
        return term if takes(op, term.code) else self.real(position)

    @property
    def fused_tanh(self) -> bool:
        return bool(self.option("fusedActivationFunction") == _TANH)

    @property
    def fuse(self) -> Fuse:
        """The part of the fused activation that NNAPI can fuse. `finish` does the rest."""
        code = self.option("fusedActivationFunction")
        if code not in (*Fuse, _TANH):
            raise Unsupported(f"NNAPI lacks its fused activation, number {code}")
        return Fuse.NONE if code == _TANH else Fuse(code)

    def finish(self, result: Term) -> Term:
        return pointwise(Op.TANH, to_float(result)) if self.fused_tanh else result

    def activate(self, result: Term) -> Term:
        """The whole of the fused activation, after an operation that can fuse none."""
        if self.fuse is Fuse.NONE:
            return self.finish(result)
        op = Op[self.fuse.name]
        return pointwise(op, result if takes(op, result.code) else to_float(result))

    def note(self, text: str) -> None:
        self.frame.progress.notes[text] = None

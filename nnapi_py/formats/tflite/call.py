"""One use of an operator, as its converter sees it, and the table of converters."""

import struct
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from flatbuffers import flexbuffers

from nnapi_py.builder import Value, constant
from nnapi_py.builder.conversion import converted_to, relabelled, to_float
from nnapi_py.formats.tflite.records import FileOperator, FileTensor, Unsupported
from nnapi_py.formats.tflite.scope import Content, Scope
from nnapi_py.formats.tflite.tensors import is_quantized
from nnapi_py.ir.enums import Fuse, Op, Type
from nnapi_py.ir.operand_type import OperandType
from nnapi_py.operations.activation import real_bounds
from nnapi_py.operations.signature import ALL_INTS, FLOATS

Converter = Callable[["Call"], Content | Sequence[Content]]
Function = TypeVar("Function", bound=Converter)

BUILTIN: dict[str, Converter] = {}
CUSTOM: dict[str, Converter] = {}

NEEDS_TENSORFLOW = "it needs TensorFlow itself"

_TANH = 4  # The schema numbers its first four activations as NNAPI does.
_INT32 = np.iinfo(np.int32)
_MAX_OPTION_BYTES = 2**16
_MAX_OPTIONS = 64
# Options that repeat what the operands say, or that choose between kernels with the same result.
_REDUNDANT_OPTIONS = frozenset(
    """depthMultiplier idxOutType inDataType newShape num numSplits outDataType outType outputType
    potScaleInt16 quantizedBiasType valuesCount""".split()  # noqa: SIM905
)


def converts(*names: str, table: dict[str, Converter] = BUILTIN) -> Callable[[Function], Function]:
    """Register a converter. Its results may have any elements that hold the right numbers."""

    def register(function: Function) -> Function:
        table.update(dict.fromkeys(names, function))
        return function

    return register


def missing_converter(operator: FileOperator) -> str | None:
    if operator.name in (CUSTOM if operator.custom else BUILTIN):
        return None
    if not operator.custom:
        return "it is not supported"
    return NEEDS_TENSORFLOW if operator.name.startswith("Flex") else "it is a custom operator"


def convert(scope: Scope, operator: FileOperator) -> Sequence[Content]:
    if problem := missing_converter(operator):
        raise Unsupported(problem)
    if operator.has_newer_options:
        raise Unsupported("it has an option that is newer than this release of nnapi-py")
    call = Call(scope, operator)
    results = (CUSTOM if operator.custom else BUILTIN)[operator.name](call)
    for name in sorted(operator.changed_options - call.options_read - _REDUNDANT_OPTIONS):
        raise Unsupported(f"its option {name} is {operator.options[name]}, which is not supported")
    return results if isinstance(results, list) else [results]  # type: ignore[list-item]


class Call:
    def __init__(self, scope: Scope, operator: FileOperator) -> None:
        self.scope = scope
        self.builder = scope.builder
        self.operator = operator
        self.name = operator.name
        self.options_read: set[str] = set()

    def has(self, position: int) -> bool:
        inputs = self.operator.inputs
        return position < len(inputs) and inputs[position] >= 0

    def index(self, position: int) -> int:
        if not self.has(position):
            raise Unsupported(f"its input {position} is missing")
        return self.operator.inputs[position]

    def source(self, position: int) -> FileTensor:
        return self.scope.tensors[self.index(position)]

    def content(self, position: int) -> Content:
        return self.scope.content(self.index(position))

    def input(self, position: int = 0) -> Value:
        if not isinstance(content := self.content(position), Value):
            raise Unsupported(f"its input {position} is a resource")
        return content

    def inputs(self) -> list[Value]:
        return [self.input(position) for position in range(len(self.operator.inputs))]

    def real(self, position: int = 0) -> Value:
        return to_float(self.builder, self.input(position))

    def weights(self, position: int) -> Value:
        """An input of a layer that computes in floats, as narrow as it is stored."""
        index, source = self.index(position), self.source(position)
        if not self.scope.tensors.is_constant(index):
            return self.input(position)
        value = self.scope.tensors.constant(index, packed=True)
        # Old converters declared signed weights under float activations as uint8.
        if source.dtype == "uint8" and value.type.scale and not value.type.zero_point:
            assert value.data is not None
            signed = value.type._replace(code=Type.TENSOR_QUANT8_ASYMM_SIGNED)
            value = Value(signed, value.data.view(np.int8))
        value.name = source.name
        return value

    def indices(self, position: int) -> Value:
        """Sizes, axes or positions, as int32. One that is too large for that stays too large."""
        value = self.input(position)
        if value.dtype.kind not in "iu":
            raise Unsupported(f"its input {position} holds {value.dtype}; it must hold integers")
        if value.type.code is Type.TENSOR_INT32:
            return value
        if value.data is not None:
            return constant(value.data.astype(np.float64).clip(_INT32.min, _INT32.max).astype("i4"))
        if value.dtype.itemsize >= 4:
            value = self.builder.add(Op.CLAMP, value, _INT32.min, _INT32.max)
        return self.builder.add(Op.CONVERT, value, out=OperandType(Type.TENSOR_INT32))

    def scalar(self, value: Value, code: Type = Type.INT32) -> Value:
        """A tensor of one element, for a slot that takes a scalar."""
        return self.builder.add(Op.TO_SCALAR, value, out=OperandType(code))

    def rank(self, position: int = 0) -> int:
        if (dims := self.input(position).type.dims) is None:
            raise Unsupported(f"the rank of its input {position} must be known in advance")
        return len(dims)

    def size(self, position: int, axis: int) -> int:
        """One that no input changes, such as a number of channels."""
        for dims in (self.input(position).type.dims, self.source(position).dims):
            if dims and (size := dims[axis]):
                return size
        raise Unsupported(f"the size of axis {axis} of its input {position} must be known")

    def option(self, name: str, default: Any = 0) -> Any:
        self.options_read.add(name)
        found = self.operator.options.get(name)
        return default if found is None else found

    def custom_integers(self, count: int) -> list[int]:
        """MediaPipe's operators keep a C struct of ints as their options."""
        content = self.operator.custom_options
        if content is None or content.size < 4 * count:
            raise Unsupported("its options are missing")
        return list(np.frombuffer(content.tobytes(), np.int32, count).tolist())

    def custom_options(self, *required: str, **defaults: Any) -> dict[str, Any]:
        """TensorFlow's custom operators keep a FlexBuffers map of numbers."""
        content = self.operator.custom_options
        if content is None:
            raise Unsupported("its options are missing")
        try:
            entries = flexbuffers.GetRoot(content.tobytes()).AsMap
            if content.size > _MAX_OPTION_BYTES or len(entries) > _MAX_OPTIONS:
                raise ValueError
            pairs = zip(entries.Keys, entries.Values, strict=False)
            found = {key.AsKey: each.Value for key, each in pairs if each.IsNumeric or each.IsBool}
        except (struct.error, LookupError, TypeError, ValueError):
            raise Unsupported("its options are damaged") from None
        for name in required:
            if name not in found:
                raise Unsupported(f"its option {name} is missing")
        return defaults | found

    def target(self, position: int = 0) -> FileTensor:
        return self.scope.tensors[self.operator.outputs[position]]

    def out(self, position: int = 0) -> OperandType:
        """The elements of an output."""
        return self.scope.tensors.elements(self.operator.outputs[position])

    def out_like(self, x: Value, position: int = 0) -> OperandType:
        """Those of an output that gets the bytes of `x`. Old converters give it no scale."""
        return self.out(position) if is_quantized(self.target(position)) else x.elements

    def as_output(self, x: Value) -> Value:
        """Its bytes under the output's scale, since TFLite moves them whatever the scales are."""
        out = self.out_like(x)
        alike = x.quantized and x.type.code is out.code and x.type.scale and out.scale
        return relabelled(self.builder, x, out) if alike else x

    def add(self, op: Op, /, *operands: Any, **named: Any) -> Value:
        """An operation that computes the first output."""
        return self.builder.add(op, *operands, out=self.out(), **named)

    def move(self, op: Op, x: Value, /, *operands: Any, **named: Any) -> Value:
        """One that gives the first output by moving the elements of `x`."""
        return self.builder.add(op, self.as_output(x), *operands, out=self.out_like(x), **named)

    def on_integers(self, op: Op, *operands: Value) -> Value:
        """One on the stored elements, which wraps around whatever their scale."""
        if not operands[0].quantized:
            return self.add(op, *operands)
        int32 = OperandType(Type.TENSOR_INT32)
        wide = (self.builder.add(Op.CONVERT, each, out=int32) for each in operands)
        return self.add(Op.CONVERT, self.builder.add(op, *wide))

    def assign(self, position: int, value: Value) -> None:
        """Keep a layer's new state, if the file gives it a variable for that."""
        if self.has(position) and self.source(position).variable:
            index = self.index(position)
            kept = converted_to(self.builder, value, self.scope.tensors.elements(index))
            self.scope.graph.assigned[self.scope.state_name(index)] = kept

    @property
    def fuse(self) -> Fuse:
        """The fused activation if it is a clamp. `finish` does the one that is not."""
        code = self.option("fusedActivationFunction")
        if code == _TANH and self.out().code in FLOATS:
            return Fuse.NONE
        if code not in list(Fuse):
            raise Unsupported(f"its fused activation, number {code}, is not supported")
        return Fuse(code)

    def finish(self, result: Value) -> Value:
        tanh = self.option("fusedActivationFunction") == _TANH
        return self.add(Op.TANH, result) if tanh else result

    def activate(self, result: Value) -> Value:
        """The whole of the fused activation, after an operation that can fuse none."""
        if self.fuse is Fuse.NONE:
            return self.finish(result)
        if result.type.code in ALL_INTS:
            return self.builder.add(Op.CLAMP, result, *real_bounds(self.fuse))
        return self.builder.add(Op[self.fuse.name], result)

    def note(self, text: str) -> None:
        self.scope.importing.notes[text] = None

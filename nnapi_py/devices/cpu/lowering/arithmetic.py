"""Elementwise operations. Those on one quantised tensor have mostly become tables by now."""

from nnapi_py.devices.cpu.lowering.rules import NUMBERS, lowers
from nnapi_py.devices.cpu.lowering.values import Values, real_clamp
from nnapi_py.devices.cpu.passes.activations import CLAMPS
from nnapi_py.devices.cpu.steps import elementwise
from nnapi_py.devices.cpu.steps.elementwise import Scaling
from nnapi_py.devices.cpu.steps.numbers import NO_CLAMP, Affine, Range
from nnapi_py.devices.cpu.units import Fused, Unit, stored_clamp, zero_point
from nnapi_py.devices.cpu.views import View
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.node import Node
from nnapi_py.operations.signature import FLOATS
from nnapi_py.operations.tensor import Tensor
from nnapi_py_native.cpu import lib

_BINARY = {
    Op.ADD: lib.BINARY_ADD,
    Op.SUB: lib.BINARY_SUB,
    Op.MUL: lib.BINARY_MUL,
    Op.DIV: lib.BINARY_DIV,
    Op.MAXIMUM: lib.BINARY_MAX,
    Op.MINIMUM: lib.BINARY_MIN,
    Op.PRELU: lib.BINARY_PRELU,
    Op.SQUARED_DIFFERENCE: lib.BINARY_SQUARED_DIFFERENCE,
}
_UNARY: dict[Op | Fused, int] = {
    **dict.fromkeys([*CLAMPS, Op.CLAMP], lib.UNARY_CLAMP),
    Op.LOGISTIC: lib.UNARY_LOGISTIC,
    Op.TANH: lib.UNARY_TANH,
    Op.HARD_SWISH: lib.UNARY_HARD_SWISH,
    Op.EXP: lib.UNARY_EXP,
    Op.LOG: lib.UNARY_LOG,
    Op.SQRT: lib.UNARY_SQRT,
    Op.RSQRT: lib.UNARY_RSQRT,
    Op.ABS: lib.UNARY_ABS,
    Op.NEG: lib.UNARY_NEG,
    Fused.SWISH: lib.UNARY_SWISH,
}
_WIDEST_SCALE_RATIO = 2**12  # Beyond it, float32 no longer resolves one step of the result.


def _operands(args: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    return args["input"], args.get("other") or args["alpha"]


def _scales_far_apart(node: Node) -> str | None:
    output = node.outputs[0]
    if output.quantized and node.op is not Op.MUL:
        first, second = (tensor.scale for tensor in _operands(node.args))
        largest = max(first, first * second if node.op is Op.PRELU else second)
        if largest > _WIDEST_SCALE_RATIO * output.scale:
            return f"an input's scale is over {_WIDEST_SCALE_RATIO} times the output's"
    return None


@lowers([Op.ADD, Op.SUB], NUMBERS, unless=_scales_far_apart)
@lowers([Op.MUL, Op.MAXIMUM, Op.MINIMUM, Op.PRELU], unless=_scales_far_apart)
@lowers(Op.SQUARED_DIFFERENCE)
@lowers(Op.DIV, FLOATS)
def binary(values: Values, unit: Unit) -> View:
    tensors, function, scaling = _operands(unit.args), _BINARY[unit.node.op], None
    if unit.output.quantized and unit.op in (Op.ADD, Op.SUB):
        function, scaling = lib.BINARY_ADD, _sum_scaling(*tensors, unit)
    elif unit.output.quantized:
        a, b = (Affine(t.scale, -zero_point(t) * t.scale) for t in tensors)
        scaling = Scaling(a, b, Affine(1 / unit.output.scale, zero_point(unit.output)))
    first, second = (values.ranked(tensor, unit.output) for tensor in tensors)
    return elementwise.binary(values.program, function, (first, second), unit.clamp, scaling)


def _sum_scaling(first: Tensor, second: Tensor, unit: Unit) -> Scaling:
    """The kernel adds the first operand's map to the second's scale, and does no more."""
    a = first.scale / unit.output.scale
    b = second.scale / unit.output.scale * (1 if unit.op is Op.ADD else -1)
    offset = zero_point(unit.output) - a * zero_point(first) - b * zero_point(second)
    return Scaling(Affine(a, offset), Affine(b, 0), Affine(1, 0))


@lowers([*CLAMPS, Op.CLAMP, Op.LOGISTIC, Op.TANH, Op.HARD_SWISH, Op.RSQRT])
@lowers([Op.EXP, Op.LOG, Op.SQRT, Op.ABS, Op.NEG], FLOATS)
@lowers(Fused.SWISH)
def unary(values: Values, unit: Unit) -> View:
    tensor = unit.args["input"]
    clamp = NO_CLAMP
    if unit.op in CLAMPS:
        clamp = real_clamp(stored_clamp(unit.params, tensor), tensor)
    elif unit.op is Op.CLAMP:
        clamp = Range(unit.args["low"], unit.args["high"])
    view = values.dequantized(values[tensor], tensor)
    return values.quantized(
        elementwise.unary(values.program, _UNARY[unit.op], view, clamp), unit.output
    )


@lowers(Fused.LOOKUP, frozenset(Type))
def lookup(values: Values, unit: Unit) -> View:
    return elementwise.lookup(values.program, values[unit.args["input"]], unit.params)

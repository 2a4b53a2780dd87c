"""Operators on one tensor, element by element, and those that change its type."""

import math

import numpy as np

from nnapi_py.builder import Value
from nnapi_py.builder.conversion import converted_to
from nnapi_py.formats.tflite.call import Call, converts
from nnapi_py.formats.tflite.records import Unsupported
from nnapi_py.ir.dtypes import QUANTIZED_TYPES
from nnapi_py.ir.enums import Fuse, Op, Type
from nnapi_py.operations.activation import real_bounds
from nnapi_py.operations.signature import FLOATS, INTS
from nnapi_py.operations.tensor import round_half_away

_SAME_NAME = """ABS BITCAST CEIL COMPLEX_ABS COS ELU EXP FLOOR HARD_SWISH IMAG LOG LOGICAL_NOT
    LOGISTIC REAL ROUND RSQRT SIGN SIN SQRT TANH""".split()  # noqa: SIM905
_CLAMPS = {"RELU": Fuse.RELU, "RELU6": Fuse.RELU6, "RELU_N1_TO_1": Fuse.RELU1}


@converts(*_SAME_NAME)
def _plain(call: Call) -> Value:
    return call.add(Op[call.name], call.input())


@converts("NEG")
def _negate(call: Call) -> Value:
    return call.on_integers(Op.NEG, call.input())


@converts("BUCKETIZE")
def _bucketize(call: Call) -> Value:
    boundaries = np.asarray(call.option("boundaries", ()), np.float32)
    return call.add(Op.BUCKETIZE, call.input(), boundaries)


@converts(*_CLAMPS, "RELU_0_TO_1")
def _clamp(call: Call) -> Value:
    x, fuse = call.input(), _CLAMPS.get(call.name)
    if fuse and x.elements == call.out_like(x) and (x.quantized or x.type.code in FLOATS):
        return call.move(Op[fuse.name], x)
    return call.add(Op.CLAMP, x, *(real_bounds(fuse) if fuse else (0.0, 1.0)))


@converts("LEAKY_RELU")
def _leaky_relu(call: Call) -> Value:
    x, alpha = call.input(), call.option("alpha", 0.0)
    if not x.quantized:
        return call.add(Op.PRELU, x, alpha)
    # One step from the middle of the range, and a step is as large as alpha.
    middle = 128 if x.dtype == np.uint8 else 0
    elements = x.elements._replace(scale=abs(alpha) or 1.0, zero_point=middle)
    return call.add(Op.PRELU, x, call.builder.constant(middle + int(np.sign(alpha)), elements))


@converts("GELU")
def _gelu(call: Call) -> Value:
    return call.add(Op.GELU, call.input(), call.option("approximate", False))


@converts("SQUARE")
def _square(call: Call) -> Value:
    return call.add(Op.MUL, call.input(), call.input())


@converts("ZEROS_LIKE")
def _zeros_like(call: Call) -> Value:
    zero = call.builder.constant(np.zeros((), call.out().dtype), call.out())
    return call.add(Op.BROADCAST_TO, zero, call.builder.add(Op.SHAPE, call.input()))


@converts("DENSIFY")
def _densify(call: Call) -> Value:
    """Every sparse constant is made dense as it is read."""
    return call.input()


@converts("QUANTIZE")
def _quantize(call: Call) -> Value:
    x, out = call.input(), call.out()
    if out.code in QUANTIZED_TYPES:
        return converted_to(call.builder, x, out)
    if not out.scale:
        raise Unsupported("its output has no scale")
    return call.add(Op.QUANTIZE, x)


@converts("DEQUANTIZE")
def _dequantize(call: Call) -> Value:
    x = call.weights(0) if call.source(0).dtype == "int4" else call.input()
    return converted_to(call.builder, x, call.out())


@converts("FAKE_QUANT")
def _fake_quantize(call: Call) -> Value:
    """Round to a grid that is shifted so that zero lies on it."""
    low, high, bits = (call.option(name) for name in ("min", "max", "numBits"))
    if not (2 <= bits <= 24 and -math.inf < low < high < math.inf):
        raise Unsupported(f"it has {bits} bits for the range from {low:g} to {high:g}")
    first, last = int(call.option("narrowRange")), 2**bits - 1
    step = (np.float32(high) - np.float32(low)) / np.float32(last - first)
    zero = int(round_half_away(np.asarray(first - np.float32(low) / step)).clip(first, last))
    return call.add(Op.FAKE_QUANT, call.input(), float(step), first - zero, last - zero)


@converts("CAST")
def _cast(call: Call) -> Value:
    """NNAPI's own CAST serves where no number is out of the range of the result."""
    x, out = call.input(), call.out()
    if x.elements == out:
        return x
    source = x.type.code
    widens = source is Type.TENSOR_QUANT8_ASYMM and out.code in FLOATS | INTS
    exact = widens or (source in FLOATS | INTS and out.code in FLOATS)
    return call.add(Op.CAST if exact else Op.CONVERT, x)

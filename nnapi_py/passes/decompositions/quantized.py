"""Quantised operations as float ones, between a DEQUANTIZE and a QUANTIZE."""

import math
from typing import Any

import numpy as np

from nnapi_py.builder import Value
from nnapi_py.builder.conversion import FLOAT32, to_float
from nnapi_py.ir.dtypes import QUANTIZED_TYPES
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.node import Node
from nnapi_py.operations.signature import QUANT8
from nnapi_py.passes.parts import INT32, Inexpressible, Parts, decomposes

# These are the same whatever the scale, or have no float form.
_NOT_ON_REALS = frozenset(
    Op[name]
    for name in """BATCH_TO_SPACE_ND CAST CONCATENATION DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP
        EXPAND_DIMS GATHER HASHTABLE_LOOKUP LSH_PROJECTION MIRROR_PAD PACK PAD PAD_V2 QUANTIZE
        QUANTIZED_LSTM RESHAPE REVERSE SELECT SLICE SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT SQUEEZE
        STRIDED_SLICE TILE TRANSPOSE""".split()  # noqa: SIM905
)
_SUMS_OF_PRODUCTS = frozenset(
    {Op.FULLY_CONNECTED, Op.BATCH_MATMUL, *(op for op in Op if op.name.endswith("CONV_2D"))}
)
_SUM_ROUNDING = 2**-23  # As a share of the largest product.


def computes_on_steps(node: Node) -> bool:
    """Whether this is arithmetic on quantised tensors."""
    return (
        node.op.is_nnapi and node.op not in _NOT_ON_REALS and node.wiring.form.t in QUANTIZED_TYPES
    )


def real_operands(parts: Parts) -> dict[str, Any]:
    if _outruns_float32(parts.node):
        parts.note("its int16 result has finer steps than a float32 sum of its products can hold")
    changes = {
        name: to_float(parts.builder, value)
        for name, value in parts.args.items()
        if isinstance(value, Value) and value.quantized
    }
    bias, weights = parts.args.get("bias"), parts.args.get("weights") or parts.args.get("filter")
    if weights and isinstance(bias, Value) and bias.dtype.kind == "i":
        scales = parts["input"].type.scale * np.array(
            weights.type.channel_scales or weights.type.scale
        )
        changes["bias"] = parts.multiply(to_float(parts.builder, bias), scales)
    return changes


def _outruns_float32(node: Node) -> bool:
    """Whether rounding a sum of a few of its largest products could move the result by a step."""
    output = node.outputs[0]
    if node.op not in _SUMS_OF_PRODUCTS or output.type is not Type.TENSOR_QUANT16_SYMM:
        return False
    factors = [node.args.get(name) for name in ("input", "weights", "filter", "other")]
    ranges = [
        max(t.declared.channel_scales, default=t.scale) * np.iinfo(t.dtype).max
        for t in factors
        if t is not None and t.quantized
    ]
    return bool(math.prod(ranges) * _SUM_ROUNDING > output.scale)


def through_floats(parts: Parts) -> list[Value]:
    if parts.node.op is Op.RESIZE_BILINEAR and parts.out.code is Type.TENSOR_QUANT16_SYMM:
        parts.note("RESIZE_BILINEAR of int16 blends at exact positions, not at LiteRT's 1024ths")
    outputs = [FLOAT32 if t.quantized else t.declared.elements for t in parts.node.outputs]
    return parts.again(**real_operands(parts), out=outputs)


@decomposes(Op.MEAN)
def _rescaling_mean(parts: Parts) -> Value:
    return parts.op(Op.MEAN, parts.real(), parts["axes"], parts["keep_dims"])


@decomposes(Op.QUANTIZE)
def _requantize(parts: Parts) -> Value:
    if parts.out.code in QUANT8 and parts["input"].quantized:
        return to_float(parts.builder, parts["input"])
    if parts.out.code is not Type.TENSOR_INT32:
        raise Inexpressible(f"NNAPI cannot quantise to {parts.out.code.name}")
    steps = parts.floor(parts.add(parts.divide(parts.real(), parts.out.scale), 0.5))
    return parts.op(Op.CAST, steps, out=INT32._replace(scale=parts.out.scale))

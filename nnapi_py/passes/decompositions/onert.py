"""onert's operations, as the IR's own."""

from typing import Any

import numpy as np

from nnapi_py.builder import Value
from nnapi_py.ir.enums import Op
from nnapi_py.operations.hybrid import InputQuantization
from nnapi_py.operations.node import State
from nnapi_py.operations.onert import NAMESAKES
from nnapi_py.operations.signature import BOOLS, Scalar
from nnapi_py.passes.parts import Inexpressible, Parts, decomposes, dims_of, known


def _as(p: Parts, op: Op, /, *dropped: str, **changes: Any) -> list[Value]:
    """The operation `op`, on the operands of the same names."""
    args = {name: each for name, each in p.args.items() if name not in dropped} | changes
    for slot in p.node.wiring.form.inputs:
        if isinstance(slot, Scalar) and args.get(slot.name) is not None:
            number = _number(slot.name, args[slot.name])
            is_flag = BOOLS.intersection(slot.allowed_types(p.node.wiring.form.t))
            args[slot.name] = bool(number) if is_flag else number
    # A result whose shape depends on data has only the sizes that were declared for it.
    outputs = [
        t.declared.elements if p.node.state is State.READY else t.declared for t in p.node.outputs
    ]
    results = p.builder.add_all(op, **args, out=outputs)
    return [p.reshape(each, (1,)) if each.type.dims == () else each for each in results]


def _number(name: str, given: Any) -> Any:
    if isinstance(given, Value):
        raise Inexpressible(f"its {name} must be constant")
    return given


def _decoded(p: Parts, names: str) -> Any:
    params = p.node.partial_params if p.node.params is None else p.node.params
    if params is None:
        raise Inexpressible(f"its {names} must be constant")
    return params


@decomposes(*NAMESAKES)
def _namesake(p: Parts) -> list[Value]:
    op, axes = NAMESAKES[p.node.op], p.args.get("axes")
    if axes is not None and axes.type.dims is None:
        return _as(p, op, axes=p.numbers("axes"))
    return _as(p, op, *["num_splits"] * (op is Op.UNPACK))


@decomposes(Op.TOPK_V2_EX)
def _top_k(p: Parts) -> list[Value]:
    return _as(p, Op.TOPK_V2)


@decomposes(Op.BATCH_MATMUL_EX)
def _batch_matmul(p: Parts) -> list[Value]:
    first, second = (dims_of(p[name].type.dims)[:-2] for name in ("input", "other"))
    if first == second and None not in first:
        return _as(p, Op.BATCH_MATMUL)
    return _as(p, Op.BATCH_MATMUL, input_quantization=InputQuantization.NONE)


@decomposes(Op.TRANSPOSE_CONV_EX)
def _transpose_conv(p: Parts) -> list[Value]:
    return _as(p, Op.TRANSPOSE_CONV_2D)


@decomposes(Op.PACK_EX)
def _pack(p: Parts) -> list[Value]:
    return _as(p, Op.PACK, "count", axis=_decoded(p, "axis").axis)


@decomposes(Op.SPLIT_V_EX)
def _split_by_sizes(p: Parts) -> list[Value]:
    axis = _number("axis", p["axis"])
    sizes = known(tuple(dims_of(tensor.dims)[axis] for tensor in p.node.outputs))
    return _as(p, Op.SPLIT_V, "num_splits", sizes=sizes)


@decomposes(Op.REVERSE_EX)
def _reverse(p: Parts) -> Value:
    x: Value = p["input"]
    for axis in _decoded(p, "axes"):
        x = p.op(Op.REVERSE, x, [axis])
    return x


@decomposes(Op.FILL_EX)
def _fill(p: Parts) -> list[Value]:
    return _as(p, Op.BROADCAST_TO, "value", input=p.reshape(p["value"], (1,)))


@decomposes(Op.ZEROS_LIKE_EX)
def _zeros_like(p: Parts) -> Value:
    zero = p.builder.constant(np.zeros(1, p.out.dtype), p.out)
    return p.op(Op.BROADCAST_TO, zero, p.op(Op.SHAPE, p["input"]))


@decomposes(Op.FUSED_BATCH_NORM_V3_EX)
def _batch_norm(p: Parts) -> list[Value]:
    return _as(p, Op.FUSED_BATCH_NORM, "format", axis=_decoded(p, "format").axis)

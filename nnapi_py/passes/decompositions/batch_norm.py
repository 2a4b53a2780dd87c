"""Batch normalisation, from means and arithmetic that broadcasts."""

from nnapi_py.builder import Value
from nnapi_py.builder.conversion import FLOAT32, converted_to
from nnapi_py.ir.enums import Op
from nnapi_py.passes.parts import Inexpressible, Parts, decomposes, dims_of


@decomposes(Op.FUSED_BATCH_NORM)
def _batch_norm(p: Parts) -> Value:
    if any(isinstance(p[name], Value) for name in ("training", "axis", "epsilon")):
        raise Inexpressible("its settings must be constant")
    x = converted_to(p.builder, p["input"], FLOAT32)  # Squares would overflow float16.
    rank = len(dims_of(x.type.dims))
    axis = p["axis"] % rank
    others = [each for each in range(rank) if each != axis]

    def by_channel(name: str) -> Value:
        values = converted_to(p.builder, p[name], FLOAT32)
        return p.reshape(values, [None, *[1] * (rank - axis - 1)])

    if p["training"]:
        centered = p.subtract(x, p.op(Op.MEAN, x, others, 1))
        variance = p.op(Op.MEAN, p.multiply(centered, centered), others, 1)
    else:
        centered, variance = p.subtract(x, by_channel("mean")), by_channel("variance")
    factor = p.multiply(p.op(Op.RSQRT, p.add(variance, p["epsilon"])), by_channel("gamma"))
    return p.add(p.multiply(centered, factor), by_channel("beta"))

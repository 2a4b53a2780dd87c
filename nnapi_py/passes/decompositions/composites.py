"""Attention, and layer and RMS normalisation."""

from nnapi_py.builder import Value
from nnapi_py.ir.enums import Op
from nnapi_py.passes.parts import Parts, decomposes, dims_of, known


@decomposes(Op.RMS_NORM, Op.LAYER_NORM)
def _normalize_rows(p: Parts) -> Value:
    x, centered = p["input"], p.node.op is Op.LAYER_NORM
    if centered:
        x = p.subtract(x, p.op(Op.MEAN, x, [-1], 1))
    mean_square = p.op(Op.MEAN, p.multiply(x, x), [-1], 1)
    scaled = p.multiply(x, p.op(Op.RSQRT, p.add(mean_square, p["epsilon"])))
    scaled = p.multiply(scaled, p.reshape(p["gain"], [None]))
    return p.add(scaled, p.reshape(p["offset"], [None])) if centered else scaled


@decomposes(Op.ATTENTION)
def _attention(p: Parts) -> Value:
    batches = p.output_dims[:-2]

    def matrices(name: str) -> Value:
        x: Value = p[name]
        matrix = dims_of(x.type.dims)[-2:]
        if p["repeats"] and name != "query":
            x = p.op(Op.TILE, p.reshape(x, (None, 1, *known(matrix))), (1, p["repeats"], 1, 1))
            return p.reshape(x, batches + matrix)
        return p.broadcast(x, batches + matrix)

    flips = p["transpose_query"], not p["transpose_key"]
    products = p.op(Op.BATCH_MATMUL, matrices("query"), matrices("key"), *flips)
    scores, mask = p.multiply(products, p["scale"]), p["mask"]
    if p["scores_shape"]:
        scores = p.reshape(scores, p.numbers("scores_shape"))
    if mask and mask.dtype.kind == "b":
        choices = (p["fill"], scores) if p["mask_hides"] else (scores, p["fill"])
        scores = p.select(mask, *choices)
    elif mask:
        scores = p.add(scores, mask)
    weights = p.op(Op.SOFTMAX, scores, 1.0)
    if p["scores_shape"]:
        weights = p.reshape(weights, dims_of(products.type.dims))
    return p.op(Op.BATCH_MATMUL, weights, matrices("value"), False, p["transpose_value"])

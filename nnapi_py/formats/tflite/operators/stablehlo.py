"""The operators of StableHLO that work on windows and slices. JAX's models have them."""

import numpy as np

from nnapi_py.builder import Value
from nnapi_py.formats.tflite.call import Call, converts
from nnapi_py.formats.tflite.records import Subgraph, Unsupported
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import Op
from nnapi_py.operations.combining import Combiner

# The one operator in a body.
_COMBINERS = {
    **dict.fromkeys(("ADD", "STABLEHLO_ADD"), Combiner.SUM),
    **dict.fromkeys(("MUL", "STABLEHLO_MULTIPLY"), Combiner.PROD),
    **dict.fromkeys(("MAXIMUM", "STABLEHLO_MAXIMUM", "LOGICAL_OR", "STABLEHLO_OR"), Combiner.MAX),
    **dict.fromkeys(("MINIMUM", "STABLEHLO_MINIMUM", "LOGICAL_AND", "STABLEHLO_AND"), Combiner.MIN),
}
_HINTS = ("indicesAreSorted", "uniqueIndices")


def _body(call: Call, option: str) -> Subgraph:
    return call.scope.importing.file.subgraphs[int(call.option(option))]


def _combiner(body: Subgraph) -> Combiner:
    operators = body.operators
    if len(operators) != 1 or operators[0].name not in _COMBINERS or operators[0].changed_options:
        raise Unsupported("its body must be one sum, product, maximum, minimum, AND or OR")
    return _COMBINERS[operators[0].name]


def _numbers(call: Call, option: str, default: int = 0, count: int = 0) -> Array:
    given = np.asarray(call.option(option, ()), np.int64)
    return given if given.size else np.full(count, default)


@converts("STABLEHLO_REDUCE_WINDOW")
def _reduce_window(call: Call) -> Value:
    rank, combiner = call.rank(), _combiner(_body(call, "bodySubgraphIndex"))
    windows = ("windowDimensions", "windowStrides", "windowDilations", "baseDilations")
    vectors = [_numbers(call, option, 1, rank) for option in windows]
    paddings = _numbers(call, "padding", 0, 2 * rank).reshape(-1, 2)
    operands = call.as_output(call.input(1)), *vectors, paddings, combiner
    return call.move(Op.REDUCE_WINDOW, call.input(), *operands)


@converts("DILATE")
def _dilate(call: Call) -> Value:
    value, paddings = call.as_output(call.input(2)), np.zeros((call.rank(), 2), np.int32)
    return call.move(Op.DILATE, call.input(), value, call.indices(1), paddings)


@converts("STABLEHLO_PAD")
def _pad(call: Call) -> Value:
    paddings = np.stack([_numbers(call, f"edgePadding{end}") for end in ("Low", "High")], 1)
    dilations = _numbers(call, "interiorPadding") + 1
    return call.move(Op.DILATE, call.input(), call.as_output(call.input(1)), dilations, paddings)


def _layout(call: Call, *options: str) -> list[object]:
    call.options_read.update(_HINTS)
    return [*(_numbers(call, option) for option in options), call.option("indexVectorDim")]


@converts("STABLEHLO_GATHER")
def _gather(call: Call) -> Value:
    layout = _layout(call, "offsetDims", "collapsedSliceDims", "startIndexMap")
    sizes = _numbers(call, "sliceSizes")
    return call.move(Op.GATHER_SLICES, call.input(), call.indices(1), sizes, *layout)


@converts("STABLEHLO_SCATTER")
def _scatter(call: Call) -> Value:
    layout = _layout(call, "updateWindowDims", "insertedWindowDims", "scatterDimsToOperandDims")
    body = _body(call, "updateComputationSubgraphIndex")
    replaces = not body.operators and body.outputs == body.inputs[1:]
    operands = call.indices(1), call.as_output(call.input(2)), *layout
    combiner = Combiner.SUM if replaces else _combiner(body)
    return call.move(Op.SCATTER_SLICES, call.input(), *operands, replaces, combiner)

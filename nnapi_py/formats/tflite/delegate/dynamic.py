"""Find the tensors whose shapes TFLite learns only as it runs. One of them stops the delegate.

An unknown size in an input's signature is not one: TFLite prepares the model for its default.
"""

from collections.abc import Iterator, Sequence

from nnapi_py.formats.tflite.delegate.checks import FOLD_SHAPES
from nnapi_py.formats.tflite.delegate.operator import Operator, Reason
from nnapi_py.formats.tflite.records import Subgraph

# The inputs whose values decide the shape of an operator's output.
_SHAPING_INPUTS = {
    name: positions
    for positions, names in {
        (0,): "CONV_3D_TRANSPOSE FILL RANDOM_STANDARD_NORMAL RANDOM_UNIFORM SPLIT WHERE",
        (1,): "ARG_MAX ARG_MIN BROADCAST_TO DILATE EXPAND_DIMS MEAN MIRROR_PAD ONE_HOT PAD PADV2 "
        "REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD RESHAPE RESIZE_BILINEAR "
        "RESIZE_NEAREST_NEIGHBOR RFFT2D SPARSE_TO_DENSE SUM TILE TOPK_V2 TRANSPOSE",
        (2,): "NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND",
        (0, 1): "MULTINOMIAL SEGMENT_SUM",
        (1, 2): "BATCH_TO_SPACE_ND SLICE SPACE_TO_BATCH_ND SPLIT_V UNSORTED_SEGMENT_MAX "
        "UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM",
        (0, 1, 2): "RANGE",
        (1, 2, 3): "STRIDED_SLICE",
    }.items()
    for name in names.split()
}
# TFLite computes these as it prepares the model: the first always, the rest from known inputs.
_READ_SHAPES = {"RANK", "SHAPE"}
_COMPUTED_EARLY = {
    *("BROADCAST_ARGS", "CONCATENATION", "GATHER", "MUL", "RANGE", "REDUCE_PROD", "RESHAPE"),
    *("STRIDED_SLICE", "TILE"),
}
_UNSIZED_TYPES = ("string", "variant")
_TAKE_OUT = "move that step out of the model"


def dynamic_operators(
    operators: Sequence[Operator], subgraphs: Sequence[Subgraph]
) -> Iterator[tuple[Operator, Reason]]:
    """Those of one subgraph that make a dynamic tensor, even if all before them did not."""
    early: set[int] = set()
    for operator in operators:
        known = [
            index < 0 or index in early or operator.is_constant(position)
            for position, index in enumerate(operator.inputs)
        ]
        if operator.builtin in _READ_SHAPES or (operator.builtin in _COMPUTED_EARLY and all(known)):
            early.update(operator.outputs)
        if reason := _cause(operator, known, subgraphs):
            yield operator, reason


def _cause(operator: Operator, known: list[bool], subgraphs: Sequence[Subgraph]) -> Reason | None:
    name = operator.builtin or ""
    for index in operator.outputs:
        if (dtype := operator.tensors[index].dtype) in _UNSIZED_TYPES:
            return Reason(f"it makes a {dtype} tensor, which has no fixed size", _TAKE_OUT)
    if name == "READ_VARIABLE" and not operator.output().shape:
        return Reason(
            "the file gives its variable no dimensions", "give the variable the shape [1]"
        )
    if name in ("EMBEDDING_LOOKUP_SPARSE", "UNIQUE") or (name == "WHERE" and not all(known)):
        return Reason("the shape of its output depends on the data", _TAKE_OUT)
    if name == "SLICE" and operator.output().shape and None not in operator.output().dims:
        return None
    if name in ("SLICE", "TOPK_V2") and None in operator.input().dims:
        return Reason("its input has an unknown size", "convert with fixed input shapes")
    if name in ("PAD", "PADV2") and not operator.rank():
        return Reason("its input has no shape in the file", "convert with fixed input shapes")
    if name in ("IF", "WHILE") and _changes_shapes(operator, subgraphs):
        return Reason("the shapes of its results may vary", "give them fixed shapes")
    positions = _SHAPING_INPUTS.get(name, ())
    if name == "STRIDED_SLICE" and operator.option("offset"):
        positions = (3,)
    computed = [n for n in positions if n < len(known) and not known[n]]
    if name == "TRANSPOSE_CONV" and not operator.is_constant(0):
        computed = [0]
    if computed:
        why = f"its output's shape depends on input {computed[0]}, which is computed"
        return Reason(why, FOLD_SHAPES)
    return None


def _changes_shapes(operator: Operator, subgraphs: Sequence[Subgraph]) -> bool:
    def shapes(option: str, side: str) -> list[tuple[int, ...]]:
        number = operator.option(option)
        if not 0 <= number < len(subgraphs):
            return []
        subgraph = subgraphs[number]
        return [subgraph.tensors[index].shape or (1,) for index in getattr(subgraph, side)]

    if operator.name == "IF":
        return shapes("thenSubgraphIndex", "outputs") != shapes("elseSubgraphIndex", "outputs")
    return shapes("bodySubgraphIndex", "inputs") != shapes("bodySubgraphIndex", "outputs")

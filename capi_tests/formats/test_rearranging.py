import itertools

import numpy as np
import pytest

from capi_tests.formats.comparing import Fed, Held, check, fed, floats, noise, operations, steps

RANK_5 = (2, 3, 2, 4, 3)
KINDS = ["f4", "i4", "i1", "?"]


def sample(dtype, *shape):
    """An input and a matching output. The int32 one uses all 32 bits."""
    if dtype == "i1":
        return steps(*shape), [("i1", (), 0.05, 3)]
    return Fed(noise(*shape, dtype=dtype)), [dtype]


@pytest.mark.parametrize("dtype", KINDS)
@pytest.mark.parametrize(
    ("before", "after"),
    [((2, 6), [3, -1]), ((144,), RANK_5), (RANK_5, [4, -1]), (RANK_5, [2] * 4 + [9])],
)
def test_reshape(dtype, before, after):
    x, out = sample(dtype, *before)
    check("RESHAPE", [x, list(after)], out)


def test_reshape_by_its_option_and_to_a_scalar():
    check("RESHAPE", [floats(2, 3)], Reshape={"newShape": [3, 2]})
    check("RESHAPE", [floats(1, 1), np.zeros(0, "i4")])


def test_squeeze_and_expand():
    check("SQUEEZE", [floats(1, 3, 1, 2, 1)], Squeeze={})
    check("SQUEEZE", [floats(1, 3, 1)], Squeeze={"squeezeDims": [-1]})
    check("SQUEEZE", [floats(1, 1)], Squeeze={})
    check("EXPAND_DIMS", [floats(2, 3, 4, 5), -2])
    check("EXPAND_DIMS", [floats(), 0])


@pytest.mark.parametrize("dtype", KINDS)
def test_transpose(dtype):
    x, out = sample(dtype, 2, 3, 4)
    check("TRANSPOSE", [x, [2, 0, -2]], out)


def test_transpose_of_high_rank():
    for order in list(itertools.permutations(range(5)))[::7]:
        check("TRANSPOSE", [floats(*RANK_5), list(order)])
    check("TRANSPOSE", [floats(2, 1, 3, 2, 4, 3), [5, 3, 1, 4, 2, 0]])


@pytest.mark.parametrize("dtype", KINDS)
@pytest.mark.parametrize(("shape", "axis"), [((2, 3), -1), (RANK_5, 1), (RANK_5, 4)])
def test_concatenation(dtype, shape, axis):
    x, out = sample(dtype, *shape)
    y = x._replace(array=np.flip(x.array).copy())
    check("CONCATENATION", [x, y], out, Concatenation={"axis": axis})


def test_concatenation_rescales_and_skips_empty_parts():
    parts = [steps(2, 9, dtype="u1"), steps(3, 9, dtype="u1", scale=0.03)]
    check("CONCATENATION", parts, [("u1", (), 0.06, 120)], Concatenation={})
    check("CONCATENATION", [floats(2, 3), np.zeros((0, 3), "f4")], Concatenation={})


@pytest.mark.parametrize("dtype", ["f4", "i4", "i1"])
@pytest.mark.parametrize(("shape", "axis"), [((), 0), ((2, 3), -1), ((2, 3, 2, 2), 1)])
def test_pack_and_unpack(dtype, shape, axis):
    x, out = sample(dtype, *shape)
    y = x._replace(array=np.asarray(x.array // 2))
    check("PACK", [x, y], out, Pack={"valuesCount": 2, "axis": axis})
    x, out = sample(dtype, 9, *shape)
    if shape or dtype != "i1":
        count = x.array.shape[axis]
        check("UNPACK", [x], out * count, Unpack={"num": count, "axis": axis})


def test_pack_of_int64():
    file = check("PACK", [fed([1, -2], "i8"), np.array([3, 4])], ["i8"], Pack={"valuesCount": 2})
    assert operations(file) == ["PACK"]


@pytest.mark.parametrize("shape", [(2, 4, 3), (2, 2, 2, 4, 3)])
def test_split(shape):
    check("SPLIT", [-2, floats(*shape)], ["f4"] * 2, Split={"numSplits": 2})
    if len(shape) <= 4:
        check("SPLIT_V", [floats(*shape), [1, -1, 1], -2], ["f4"] * 3, SplitV={"numSplits": 3})


@pytest.mark.parametrize("dtype", KINDS)
def test_slice(dtype):
    x, out = sample(dtype, *RANK_5)
    check("SLICE", [x, [1, 0, 0, 1, 0], [1, 2, -1, -1, 3]], out)
    x, out = sample(dtype, 4, 5)
    check("SLICE", [x, np.array([1, 2]), np.array([2, -1])], out)


@pytest.mark.parametrize("dtype", KINDS)
@pytest.mark.parametrize(
    ("shape", "begin", "end", "strides", "masks"),
    [
        ((4, 6), [3, -1], [0, -9], [-2, -1], {}),
        ((4, 6), [1, 0], [0, 0], [1, 2], {"beginMask": 2, "endMask": 3}),
        ((4, 6), [-1], [0], [1], {"shrinkAxisMask": 1}),
        ((2, 3, 4), [0, 0, 1], [0, 0, 3], [1, 1, 1], {"ellipsisMask": 1, "newAxisMask": 2}),
        ((4, 6), [1, 2], [2, 3], [1, 1], {"offset": True}),
        (RANK_5, [0, 1, 0, 3, 0], [2, 2, 2, 0, 3], [1, 1, 1, -2, 2], {"shrinkAxisMask": 2}),
    ],
)
def test_strided_slice(dtype, shape, begin, end, strides, masks):
    x, out = sample(dtype, *shape)
    check("STRIDED_SLICE", [x, begin, end, strides], out, StridedSlice=masks)


def test_parameters_that_arrive_at_run_time():
    x, any_2d = floats(4, 6), [("f4", (None, None))]
    check("RESHAPE", [x, fed([8, 3])], any_2d)
    check("SLICE", [x, fed([1, 2]), [2, 3]], any_2d)
    check("PAD", [x, fed([[1, 0], [0, 2]])], any_2d)
    check("TILE", [x, fed([2, 1])], any_2d)
    check("TRANSPOSE", [x, fed([1, 0])], any_2d)
    check("SUM", [x, fed([1])], [("f4", (None,))], Reducer={})
    check("FILL", [fed([2, 3]), 1.5], any_2d)
    shrink = {"shrinkAxisMask": 1}
    check("STRIDED_SLICE", [x, fed([2]), fed([3]), [1]], [("f4", (6,))], StridedSlice=shrink)


@pytest.mark.parametrize("dtype", ["f4", "i4", "i1"])
@pytest.mark.parametrize("shape", [(3, 4), RANK_5])
def test_pad(dtype, shape):
    x, out = sample(dtype, *shape)
    widths = [[axis % 2, 1] for axis in range(len(shape))]
    filler = Held(np.int8(9), 0.05, 3) if dtype == "i1" else np.array(123456789, dtype)
    check("PAD", [x, widths], out)
    check("PADV2", [x, np.array(widths), filler], out)
    for mode in (0, 1):
        check("MIRROR_PAD", [x, widths], out, MirrorPad={"mode": mode})


@pytest.mark.parametrize("dtype", KINDS)
def test_tile_broadcast_and_reverse(dtype):
    x, out = sample(dtype, 2, 1, 3)
    check("TILE", [x, [2, 3, 1]], out)
    check("BROADCAST_TO", [x, [2, 2, 2, 4, 3]], out)
    check("REVERSE_V2", [x, [-1]], out)


@pytest.mark.parametrize("dtype", KINDS)
@pytest.mark.parametrize("indices", [2, [2, 0], [[[1, 2]], [[0, 0]]]])
@pytest.mark.parametrize(("shape", "axis"), [((5, 3), 0), ((2, 2, 3), -1), (RANK_5, 1)])
def test_gather(dtype, indices, shape, axis):
    x, out = sample(dtype, *shape)
    check("GATHER", [x, fed(indices, "i8")], out, Gather={"axis": axis})


@pytest.mark.parametrize("axis", [1, 2])
def test_gather_with_batch_dimensions(axis):
    indices = fed([[2, 0], [1, 1]])
    check("GATHER", [floats(2, 3, 4, 2), indices], Gather={"axis": axis, "batchDims": 1})


@pytest.mark.parametrize("indices", [[1], [[1, 2], [0, 1]], [[[1, 2, 3]], [[0, 1, 0]]]])
def test_gather_nd(indices):
    check("GATHER_ND", [floats(2, 3, 4), fed(indices)])


def test_lookups():
    check("EMBEDDING_LOOKUP", [fed([2, 0]), noise(3, 4)])
    check("EMBEDDING_LOOKUP", [fed([2, 0]), Held(noise(3, 4, dtype="i1"), [0.1, 0.2, 0.3])])
    check("HASHTABLE_LOOKUP", [fed([5, 6, -1]), [-1, 5, 9], noise(3, 2)], ["f4", "u1"])


@pytest.mark.parametrize("axis", [0, -1])
def test_one_hot(axis):
    check("ONE_HOT", [fed([[0, 2], [-1, 1]]), 3, 5.0, -1.0], OneHot={"axis": axis})


@pytest.mark.parametrize("start", [[1, 2], [9, -3]])
def test_dynamic_update_slice(start):
    check("DYNAMIC_UPDATE_SLICE", [floats(4, 5), floats(2, 3), fed(start)])


def test_shapes_are_constants():
    check("SHAPE", [floats(*RANK_5)], ["i8"], Shape={"outType": 4})
    check("RANK", [floats(*RANK_5)], ["i4"])
    check("RANGE", [7, -2, -3], ["i4"])
    check("RANGE", [0.5, 2.0, 0.4])
    check("FILL", [[2, 3], floats()])
    check("BROADCAST_ARGS", [[2, 1], [3, 1, 4]], ["i4"])


def test_blocks():
    check("DEPTH_TO_SPACE", [floats(1, 2, 3, 8)], DepthToSpace={"blockSize": 2})
    check("SPACE_TO_DEPTH", [floats(1, 4, 2, 3)], SpaceToDepth={"blockSize": 2})
    check("SPACE_TO_BATCH_ND", [floats(1, 3, 4, 2), [2, 3], [[1, 0], [1, 1]]])
    check("SPACE_TO_BATCH_ND", [floats(1, 5, 2), [2], [[0, 1]]])
    check("BATCH_TO_SPACE_ND", [floats(6, 2, 2, 2), [2, 3], [[1, 0], [1, 2]]])
    check("BATCH_TO_SPACE_ND", [floats(2, 3, 2), [2], [[0, 1]]])


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize(
    ("shape", "axes"), [((3, 4), [0, -1]), ((3, 4), 1), (RANK_5, [0, 2, 3, 0])]
)
@pytest.mark.parametrize("name", ["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"])
def test_reductions(name, shape, axes, keep):
    check(name, [floats(*shape), axes], Reducer={"keepDims": keep})


def test_reductions_of_other_types():
    for name in ("MEAN", "SUM"):
        check(
            name,
            [steps(1, 3, 3, 40), [1, 2]],
            [("i1", (), 0.02 if name == "MEAN" else 0.2, 7)],
            Reducer={},
        )
    for name in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_PROD"):
        check(name, [fed([[1, -20, 3], [40, 5, 7]]), [1]], ["i4"], Reducer={})
    for name in ("REDUCE_ANY", "REDUCE_ALL"):
        check(name, [fed([[1, 1], [0, 1], [0, 0]], "?"), [1]], ["?"], Reducer={})


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("exclusive", [False, True])
def test_cumulative_sum(reverse, exclusive):
    check("CUMSUM", [floats(2, 5, 3), -2], Cumsum={"reverse": reverse, "exclusive": exclusive})


@pytest.mark.parametrize(("shape", "axis"), [((5,), 0), ((3, 4), -1), (RANK_5, 1)])
def test_searches(shape, axis):
    check("ARG_MAX", [floats(*shape), axis], ["i8"], ArgMax={"outputType": 4})
    check("ARG_MIN", [steps(*shape), [axis]], ["i4"], ArgMin={"outputType": 2})
    check("TOPK_V2", [floats(*shape), 2], ["f4", "i4"])


def test_a_large_mask_needs_no_large_constants():
    file = check("TRANSPOSE", [Fed(noise(300, 200, dtype="?")), [1, 0]], ["?"])
    assert max(each.value.size for each in file.graph.operands if each.value is not None) < 10


@pytest.mark.parametrize("kind", ["SUM", "PROD", "MAX", "MIN"])
def test_unsorted_segments(kind):
    check(f"UNSORTED_SEGMENT_{kind}", [floats(2, 3, 4), fed([[3, 0, 3], [-1, 1, 0]]), 4])


def test_segments_of_a_shape_are_multiplied_at_import():
    """This is how converters merge axes for an einsum whose sizes are unknown."""
    operands = [[2, 7, 3, 16], [0, 1, 2, 2], 3]
    assert operations(check("UNSORTED_SEGMENT_PROD", operands, ["i4"])) == ["CAST"]


def test_segment_sum():
    check("SEGMENT_SUM", [floats(5, 3), [0, 0, 1, 2, 2]])


def test_scatter_nd_adds_the_rows_that_meet():
    check("SCATTER_ND", [fed([[1, 2], [0, 1], [1, 2]]), floats(3, 4), [2, 3, 4]])
    check("SCATTER_ND", [fed([[4], [0]]), fed([7, -9]), [6]], ["i4"])


@pytest.mark.parametrize(("batch", "steps"), [(0, 1), (2, 1)])
def test_reverse_sequence(batch, steps):
    options = {"batchDim": batch, "seqDim": steps}
    check("REVERSE_SEQUENCE", [floats(3, 5, 3), fed([5, 1, 3])], ReverseSequence=options)

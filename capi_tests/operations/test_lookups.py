import pytest

from capi_tests.harness import constant, output, run, tensor
from capi_tests.operations.common import (
    F32,
    I32,
    NUMBERS,
    U8,
    check_moves,
    counting,
    failure,
    floats,
    like,
    typed,
)
from nnapi_py.ir.enums import Op

HITS = output(U8, scale=1.0)


@pytest.mark.parametrize(
    ("axis", "indices", "expected"),
    [
        (0, [1, 1, 0], [[4, 5, 6], [4, 5, 6], [1, 2, 3]]),
        (-1, [[2], [0]], [[[3], [1]], [[6], [4]]]),
    ],
)
def test_gather(axis, indices, expected):
    check_moves(Op.GATHER, counting(2, 3), [axis, tensor(indices)], expected, NUMBERS)


@pytest.mark.parametrize("code", NUMBERS)
def test_embedding_lookup(code):
    result = run(Op.EMBEDDING_LOOKUP, [tensor([2, 0]), typed(counting(3, 1, 2), code)], like(code))
    assert result.tolist() == [[[5, 6]], [[1, 2]]]


@pytest.mark.parametrize("given", [constant, tensor])
@pytest.mark.parametrize("index", [-1, 3, -(2**31)])
def test_an_index_never_wraps_round(given, index):
    message = failure(Op.GATHER, [floats(4, 3), 1, given([[0], [index]])])
    assert f"input 2 (indices) holds {index} at [1,0]; it must be 0 to 2" in message
    message = failure(Op.EMBEDDING_LOOKUP, [given([0, index]), floats(3, 4)])
    assert f"input 0 (indices) holds {index} at [1]; it must be 0 to 2" in message


@pytest.mark.parametrize("code", [F32, I32, U8])
def test_hashtable_lookup(code):
    lookups, keys = tensor([40, -99, -7, 5, 99]), constant([-7, 0, 40])
    found, hits = run(
        Op.HASHTABLE_LOOKUP, [lookups, keys, typed(counting(3, 2), code)], [like(code), HITS]
    )
    assert found.tolist() == [[5, 6], [0, 0], [1, 2], [0, 0], [0, 0]]
    assert hits.tolist() == [1, 0, 1, 0, 0]


@pytest.mark.parametrize("given", [constant, tensor])
@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ([1, 5, 2], "holds 2 at [2], after 5; it must be in ascending order"),
        ([1, 2], "has shape [2]; it must be [3]: one key for each row of the values"),
    ],
)
def test_wrong_keys(given, keys, problem):
    inputs = [tensor([1]), given(keys), floats(3, 2)]
    assert f"input 1 (keys) {problem}" in failure(Op.HASHTABLE_LOOKUP, inputs, [output(), HITS])

"""Rules that hold for all the operations that rearrange or reduce a tensor."""

import re
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from capi_tests.harness import (
    REFERENCE,
    Client,
    Refused,
    constant,
    output,
    refusal,
    refused,
    run,
    temporary,
    tensor,
)
from capi_tests.operations.common import (
    BOOL8,
    F16,
    I32,
    U8,
    counting,
    failure,
    floats,
    like,
    rejection,
    typed,
)
from nnapi_py.ir.enums import Op, Result, Type

PADDINGS = [[0, 0], [1, 1], [1, 1], [0, 0]]
ANY_BATCH = replace(floats(2, 3), dims=(0, 3))
# Parameters that suit an input of shape [4,2,2,4].
UP_TO_RANK_4 = {
    Op.RESHAPE: [[8, -1]],
    Op.TRANSPOSE: [[3, 2, 1, 0]],
    Op.CONCATENATION: [1],
    Op.PAD: [PADDINGS],
    Op.STRIDED_SLICE: [[0] * 4, [1] * 4, [1] * 4, 0, 0, 0],
    Op.CHANNEL_SHUFFLE: [2, 3],
    Op.MEAN: [[1, 2], 0],
    Op.REDUCE_MAX: [[1, 2], False],
    Op.REDUCE_MIN: [[1, 2], False],
}
PARAMETERS = UP_TO_RANK_4 | {
    Op.EXPAND_DIMS: [1],
    Op.TILE: [[1, 2, 1, 1]],
    Op.SPLIT: [0, 1],
    Op.MIRROR_PAD: [PADDINGS, 0],
    Op.SLICE: [[0] * 4, [1] * 4],
    Op.REVERSE: [[1]],
    Op.GATHER: [0, [1, 2]],
    Op.DEPTH_TO_SPACE: [2],
    Op.SPACE_TO_DEPTH: [2],
    Op.BATCH_TO_SPACE_ND: [[2, 2]],
    Op.SPACE_TO_BATCH_ND: [[2, 2], PADDINGS[1:3]],
}
MORE_UP_TO_RANK_4 = {
    Op.SQUEEZE: [[0]],
    Op.PAD_V2: [PADDINGS, 1.0],
    Op.REDUCE_SUM: [[0], False],
    Op.REDUCE_PROD: [[0], False],
    Op.FLOOR: [],
}


def operands(parameters, given=constant):
    def operand(value):
        if isinstance(value, list):
            return given(value)
        return given(value, Type.INT32) if type(value) is int else value

    return [operand(value) for value in parameters]


def each(table):
    return pytest.mark.parametrize(
        ("op", "parameters"), table.items(), ids=[op.name for op in table]
    )


@each(UP_TO_RANK_4 | MORE_UP_TO_RANK_4)
def test_rank_5_is_refused_when_added_or_fails_when_it_shows(op, parameters):
    problem = "has rank 5 [1,4,2,2,4]; at most rank 4 is allowed"
    large = floats(1, 4, 2, 2, 4)
    assert problem in rejection(op, [large, *operands(parameters)])
    assert problem in failure(op, [replace(large, dims=()), *operands(parameters)])


@pytest.mark.parametrize("op", [Op.REDUCE_ALL, Op.REDUCE_ANY])
def test_rank_5_of_booleans(op):
    inputs = [tensor(np.ones([1] * 5), BOOL8), constant([0]), False]
    assert "at most rank 4 is allowed" in rejection(op, inputs, output(BOOL8))


ANY_SCALE = (Op.CONCATENATION, Op.SLICE, Op.STRIDED_SLICE, Op.GATHER)


@each({op: values for op, values in PARAMETERS.items() if op not in ANY_SCALE})
def test_the_output_keeps_the_scale(op, parameters):
    inputs = [typed(counting(4, 2, 2, 4), U8), *operands(parameters)]
    error = refusal(op, inputs, output(U8, (), 0.25, 3))
    assert "it must have scale 0.5, zero point 3, like input 0" in error.message
    assert error.code is (
        Result.BAD_DATA if op in (Op.MIRROR_PAD, Op.REVERSE) else Result.OP_FAILED
    )


def with_one_extreme_entry(parameters):
    for position, value in enumerate(parameters):
        for entry in range(0 if isinstance(value, bool) else np.size(value)):
            for extreme in (-(2**31), -5, 0, 2**20, 2**31 - 1):
                changed = np.array(value)
                changed.flat[entry] = extreme
                yield [*parameters[:position], changed.tolist(), *parameters[position + 1 :]]


@each(PARAMETERS)
def test_extreme_parameters_run_or_are_explained(op, parameters):
    with Client() as client:
        inputs = [floats(4, 2, 2, 4), *operands(parameters, tensor)]
        compilation = client.model().operation(op, inputs, [output()]).finish().compile(REFERENCE)
        assert compilation.run()[0].size
        for changed in with_one_extreme_entry(parameters):
            try:
                compilation.run(inputs[0].value, *changed)
            except Refused as error:
                explained = re.search(rf"\({op.name}\): (in|out)put \d", error.message)
                assert explained or error.code is Result.OUTPUT_INSUFFICIENT_SIZE, changed


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        (Op.FILL, [tensor([2**16, 2**16]), 1.0]),
        (Op.FILL, [tensor([0, 2**31 - 1, 2**31 - 1, 2**31 - 1]), 1.0]),
        (Op.TILE, [floats(2, 2), tensor([2**31 - 1, 2**31 - 1])]),
        (Op.PAD, [floats(2), tensor([[2**31 - 1, 2**31 - 1]])]),
    ],
)
def test_a_huge_result_is_refused_before_it_is_made(op, inputs):
    assert "the limits are 4294967295 bytes" in failure(op, inputs)


LARGE = 2**23


def growing(given):
    """Operations whose parameters ask for LARGE elements."""
    return {
        Op.FILL: [given([LARGE]), 1.0],
        Op.TILE: [floats(2), given([LARGE // 2])],
        Op.PAD: [floats(1), given([[LARGE - 1, 0]])],
    }


@pytest.mark.parametrize("given", [tensor, constant])
@pytest.mark.parametrize("op", growing(tensor), ids=lambda op: op.name)
@pytest.mark.parametrize(
    ("other", "problem"), [(1, f"shape [{LARGE}] and needs"), (3, "does not broadcast")]
)
def test_a_large_temporary_is_not_made_if_what_follows_must_fail(client, op, given, other, problem):
    large, negated = temporary(), temporary()
    model = client.model().operation(op, growing(given)[op], [large])
    model.operation(Op.NEG, [large], [negated])
    model.operation(Op.ADD, [negated, floats(other), 0], [output()])
    compilation = model.finish().compile(REFERENCE)
    tracemalloc.start()
    try:
        error = refused(compilation.run)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert problem in error.message
    assert peak < LARGE


def test_a_large_temporary_is_made_if_what_follows_can_take_it(client):
    large, axes = temporary(), temporary(I32)
    model = client.model().operation(Op.FILL, growing(tensor)[Op.FILL], [large])
    model.operation(Op.NEG, [tensor([1])], [axes])
    model.operation(Op.REDUCE_SUM, [large, axes, False], [output()])
    model.operation(Op.SLICE, [large, tensor([5]), tensor([2])], [output()])
    results = model.finish().compile(REFERENCE).run()
    assert [result.tolist() for result in results] == [[LARGE], [1, 1]]


@pytest.mark.parametrize(
    ("op", "inputs", "problem"),
    [
        (Op.RESHAPE, [floats(2, 3), constant([5])], "must hold the 6 elements"),
        (Op.GATHER, [floats(2), 0, constant([2])], "holds 2 at [0]"),
        (Op.EMBEDDING_LOOKUP, [constant([-1]), floats(2, 2)], "holds -1 at [0]"),
        (Op.RESHAPE, [ANY_BATCH, constant([-1, -1])], "at most one entry may be -1"),
        (Op.TRANSPOSE, [ANY_BATCH, constant([1, 1])], "each of 0 to 1 once"),
        (Op.MEAN, [ANY_BATCH, constant([2]), 0], "names axis 2"),
        (Op.CONCATENATION, [ANY_BATCH, 2], "it must be 0 to 1"),
        (Op.PAD, [ANY_BATCH, constant([[1, 1]])], "a pair for each axis"),
        (Op.STRIDED_SLICE, [ANY_BATCH, *operands([[0, 0], [1, 1], [1, 0], 0, 0, 0])], "is 0 for"),
        (Op.SLICE, [floats(2), constant([1]), constant([2])], "it must be -1 to 1"),
    ],
)
def test_finish_warns_of_a_wrong_constant(capfd, op, inputs, problem):
    with Client() as client:
        client.model().operation(op, inputs, [output()]).finish()
    assert problem in capfd.readouterr().err


@each(PARAMETERS)
def test_an_unknown_batch_gives_no_warning_and_the_same_result(capfd, op, parameters):
    known = floats(4, 2, 2, 4)
    result = run(op, [replace(known, dims=(0, 2, 2, 4)), *operands(parameters)], output())
    assert result.tolist() == run(op, [known, *operands(parameters)], output()).tolist()
    assert capfd.readouterr().err == ""


@each({op: values for op, values in PARAMETERS.items() if isinstance(values[0], list)})
def test_an_empty_parameter_is_explained(op, parameters):
    empty = temporary(I32)
    with Client() as client:
        model = client.model()
        model.operation(Op.SLICE, [tensor([1]), constant([0]), constant([0])], [empty])
        model.operation(op, [floats(4, 2, 2, 4), empty, *operands(parameters[1:])], [output()])
        with pytest.raises(Refused, match=rf"OP_FAILED.*\({op.name}\): input 1 "):
            model.finish().compile(REFERENCE).run()


def on_empty(op, parameters):
    """Run an operation on a temporary of shape [0,3]."""
    empty = temporary()
    with Client() as client:
        model = client.model()
        model.operation(Op.SLICE, [floats(2, 3), constant([2, 0]), constant([-1, -1])], [empty])
        model.operation(op, [empty, *parameters], [output()])
        return model.finish().compile(REFERENCE).run()[0]


def test_empty_tensors_pass_where_the_specification_allows():
    assert on_empty(Op.TRANSPOSE, [constant([1, 0])]).shape == (3, 0)
    assert on_empty(Op.SLICE, [constant([0, 1]), constant([-1, 2])]).shape == (0, 2)
    assert on_empty(Op.CONCATENATION, [floats(1, 3), 0]).tolist() == [[1, 2, 3]]
    with pytest.raises(Refused, match=r"OP_FAILED.*input 0 is empty, with shape \[0,3\]"):
        on_empty(Op.MEAN, [constant([0]), 0])


def test_an_unknown_rank_is_found_at_compute():
    result = run(Op.TRANSPOSE, [replace(floats(1, 2), dims=()), constant([1, 0])], output())
    assert result.tolist() == [[1], [2]]


UNSHIFTED = tensor([1], U8, 0.5)


@pytest.mark.parametrize(
    ("level", "op", "inputs", "result"),
    [
        (1, Op.RESHAPE, [floats(1), constant([1])], output(dims=[1])),
        (6, Op.RESHAPE, [tensor([1]), constant([1])], output(I32, [1])),
        (2, Op.PAD, [UNSHIFTED, constant([[1, 0]])], output(U8, [2], 0.5)),
        (3, Op.PAD, [typed([1], U8), constant([[1, 0]])], replace(like(U8), dims=(2,))),
        (1, Op.CONCATENATION, [UNSHIFTED, 0], output(U8, [1], 0.5)),
        (3, Op.CONCATENATION, [UNSHIFTED, 0], output(U8, [1], 0.25)),
        (2, Op.TRANSPOSE, [floats(1), constant([0])], output(dims=[1])),
        (3, Op.SPACE_TO_DEPTH, [floats(1, 1, 1, 1), 1, False], output(dims=[1] * 4)),
        (3, Op.EMBEDDING_LOOKUP, [tensor([0]), tensor([[1]])], output(I32, [1, 1])),
        (4, Op.EMBEDDING_LOOKUP, [tensor([0]), tensor([[1]], F16)], output(F16, [1, 1])),
        (4, Op.ABS, [tensor([1])], output(I32, [1])),
        (7, Op.RSQRT, [UNSHIFTED], output(U8, [1], 0.5)),
    ],
)
def test_lowest_feature_level(monkeypatch, level, op, inputs, result):
    monkeypatch.setenv("NNAPI_PY_FEATURE_LEVEL", str(level))
    with Client() as client:
        client.model().operation(op, inputs, [result]).finish()
    if level > 1:
        monkeypatch.setenv("NNAPI_PY_FEATURE_LEVEL", str(level - 1))
        assert f"feature level {level}" in refusal(op, inputs, result).message

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nnapi_py
from nnapi_py import Builder, NnapiError, Op, Result
from nnapi_py.devices.cpu.device import CpuDevice

A = np.arange(6, dtype=np.float32).reshape(2, 3)


def difference_model(shape=(2, 3)):
    b = Builder()
    first, second = (b.input(np.float32, shape, name=name) for name in ("a", "b"))
    return b.finish(b.add(Op.SUB, first, second))


@pytest.fixture(scope="module")
def subtract():
    return difference_model().compile()


def test_inputs_come_by_position_or_by_name(subtract):
    for (result,) in (subtract(3 * A, A), subtract(3 * A, b=A), subtract(b=A, a=3 * A)):
        assert_array_equal(result, 2 * A)


def test_a_result_is_the_callers_own(subtract):
    (first,) = subtract(2 * A, A)
    (second,) = subtract(5 * A, A)
    second += 1
    assert_array_equal(first, A)
    assert_array_equal(second, 4 * A + 1)


@pytest.mark.parametrize(
    "array",
    [
        np.asfortranarray(A),
        np.repeat(A, 2, axis=1)[:, ::2],
        A[::-1].copy()[::-1],
        A.astype(">f4"),
        np.frombuffer(b"x" + A.tobytes(), np.float32, offset=1).reshape(2, 3),
        A.tolist(),
    ],
    ids=["fortran", "strided", "reversed", "big-endian", "read-only and unaligned", "list"],
)
def test_any_layout_gives_the_same_result(subtract, array):
    assert_array_equal(subtract(array, np.broadcast_to(np.float32(1), (2, 3)))[0], A - 1)


@pytest.mark.parametrize(
    ("inputs", "named", "message"),
    [
        ([A.astype(np.float64), A], {}, r"'a' is float64 \[2,3\]; it must be float32 \[2,3\]"),
        ([A, A.T], {}, r"'b' has shape \[3,2\]; it must be float32 \[2,3\]"),
        ([A], {}, r"takes 2 inputs \('a' float32 \[2,3\], 'b' float32 \[2,3\]\); got 1"),
        ([A, A, A], {}, "got 3"),
        ([A], {"c": A}, "'c' is unknown"),
        ([A, A], {"a": A}, "'a' is unknown or repeated"),
        ([A, [[1], [2, 3]]], {}, "input 'b'"),
        ([A, "text"], {}, "input 'b'"),
    ],
)
def test_a_wrong_input_is_refused(subtract, inputs, named, message):
    with pytest.raises(NnapiError, match=message) as raised:
        subtract(*inputs, **named)
    assert raised.value.code is Result.BAD_DATA


def test_an_empty_array_is_refused():
    with pytest.raises(NnapiError, match=r"shape \[0,3\]; it must have elements"):
        difference_model((None, 3)).compile()(A[:0], A[:0])


def test_a_failure_at_compute_has_its_code_and_spoils_nothing():
    b = Builder()
    compiled = b.finish(b.add(Op.GATHER, [5.0, 6.0], 0, b.input(np.int32, (1,)))).compile()
    with pytest.raises(NnapiError, match="GATHER") as raised:
        compiled([2])
    assert raised.value.code is Result.OP_FAILED
    assert_array_equal(compiled([1])[0], [6])


def test_later_calls_may_give_other_shapes_and_booleans():
    b = Builder()
    x, multiples = b.input(np.float32, (2,)), b.input(np.int32, (1,))
    tiled = b.add(Op.TILE, x, multiples)
    compiled = b.finish(tiled, b.add(Op.LESS, x, 2)).compile()
    for values, count in (([1, 2], 1), ([3, 0], 3), ([5, 6], 3), ([1, 1], 1)):
        results = [result.tolist() for result in compiled(values, [count])]
        assert results == [values * count, [value < 2 for value in values]]


def test_an_input_is_neither_changed_nor_kept(subtract):
    first = A.copy()
    subtract(first, first)
    subtract(2 * A, 3 * A)
    assert_array_equal(first, A)


def test_threads_share_a_compiled_model():
    compiled = difference_model((None, 512)).compile()

    def call(number):
        array = np.full((1 + number % 12, 512), number, np.float32)
        return np.array_equal(compiled(3 * array, array)[0], 2 * array)

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(call, range(400)))


def test_named_devices_are_the_only_ones_used(monkeypatch):
    monkeypatch.delitem(CpuDevice.operations, Op.TOPK_V2)
    b = Builder()
    model = b.finish(*b.add_all(Op.TOPK_V2, b.input(np.float32, (3,)), k=1))
    with pytest.raises(NnapiError, match="nnapi-cpu: it has no TOPK_V2"):
        model.compile("nnapi-cpu")
    assert model.compile(["nnapi-cpu", "nnapi-reference"])([1, 3, 2])[1] == [1]
    with pytest.raises(NnapiError, match=r"no device 'npu'; it must be nnapi-cpu.*nnapi-reference"):
        model.compile("npu")


def test_a_capture_loads_with_its_first_execution(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("NNAPI_PY_CAPTURE", str(tmp_path))
        difference_model().compile()(3 * A, A)
    model = nnapi_py.load(*tmp_path.iterdir())
    assert_array_equal(model.recorded_outputs[0], 2 * A)
    assert_array_equal(model.compile()(*model.recorded_inputs)[0], 2 * A)


def test_a_file_with_an_unknown_batch_takes_any(shared_models):
    model = nnapi_py.load(shared_models / "pretrainedResnet.tflite")
    assert (model.inputs[0].shape, model.recorded_inputs) == ((None, 32, 32, 3), None)
    compiled = model.compile()
    images = np.random.default_rng(0).uniform(0, 255, (3, 32, 32, 3)).astype(np.float32)
    singly = np.concatenate([compiled(image[None])[0] for image in images])
    assert_allclose(compiled(images)[0], singly, atol=1e-4)


def test_load_refuses_what_is_no_model(tmp_path):
    with pytest.raises(FileNotFoundError):
        nnapi_py.load(tmp_path / "absent")
    with pytest.raises(NnapiError, match=r"is not a \.tflite"):
        nnapi_py.load(__file__)

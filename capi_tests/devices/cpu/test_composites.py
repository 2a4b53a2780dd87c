"""Attention, layer and RMS normalisation, and GELU, each as one operation."""

import numpy as np
import pytest

from capi_tests.devices.cpu.graphs import Case, cases
from nnapi_py.devices.cpu.device import CpuDevice
from nnapi_py.ir.enums import Op, Type

FLIPS = ("transpose_query", "transpose_key", "transpose_value")


def random_mask(case, shape):
    own = [case.pick(size, size, 1) for size in shape][case.pick(0, 0, 1) :]
    kind = case.pick("none", "added", "boolean")
    if kind == "none":
        return {"mask": None}
    hidden = case.random.random(own) < 0.3
    if kind == "added":
        values = np.where(hidden, np.float32(case.pick(-np.inf, -3e38)), case.normal(*own))
        return {"mask": case.pick(case.arranged, case.constant)(values)}
    mask = case.pick(case.given, case.constant)(hidden)
    return {"mask": mask, "mask_hides": case.pick(True, False), "fill": case.pick(-np.inf, -1e9)}


def random_attentions(count):
    for case in cases(count):
        queries, keys = case.pick(1, 1, 2, 5, 17, 50, 200), case.pick(1, 3, 16, 33, 145, 300)
        depth, value_depth = case.pick(1, 7, 32, 170), case.pick(1, 5, 16, 67)
        batches = case.pick((), (4,), (2, 2))
        repeats = case.pick(0, 0, 2) if batches else 0
        shared = (2,) if repeats else tuple(case.pick(size, size, 1) for size in batches)
        shapes = (*batches, queries, depth), (*shared, keys, depth), (*shared, keys, value_depth)
        flips = {name: case.pick(True, False) for name in FLIPS}
        factors = [
            case.arranged(array.swapaxes(-1, -2).copy() if flip else array)
            for array, flip in zip((case.normal(*s) for s in shapes), flips.values(), strict=True)
        ]
        settings = random_mask(case, (*batches, queries, keys)) | flips
        settings |= {"scale": depth**-0.5, "repeats": repeats, "scores_shape": None}
        yield case, case.add(Op.ATTENTION, *factors, **settings)


def test_attention(isa):
    for case, result in random_attentions(40):
        case.check(result)


def test_what_the_device_refuses_runs_in_parts(monkeypatch):
    for op in (Op.ATTENTION, Op.LAYER_NORM):
        monkeypatch.setitem(CpuDevice.operations, op, frozenset({Type.TENSOR_FLOAT16}))
    for case, result in random_attentions(12):
        assert "attention" not in case.check(result)
    case = Case()
    norm = case.add(Op.LAYER_NORM, case.given(case.normal(3, 9)), case.normal(9), case.normal(9))
    assert "normalize" not in case.check(norm)


def attention(case, query, key, value, mask=None):
    operands = (None if array is None else case.given(array) for array in (query, key, value, mask))
    return case.add(Op.ATTENTION, *operands, scores_shape=None)


@pytest.mark.parametrize("queries", (1, 40))
def test_an_odd_number_reaches_only_the_results_that_read_it(isa, queries):
    case = Case()
    query, key, value = (case.normal(8, rows, 20) for rows in (queries, 300, 300))
    mask = np.zeros((8, queries, 300), np.float32)
    query[0, 0, 3], key[1, 200, 19], value[2, 150, 4] = np.nan, np.nan, np.inf
    mask[3, 0], mask[4, 0, :290], mask[5, 0, 7] = -np.inf, -np.inf, np.inf
    mask[6, 0] = np.finfo(np.float32).min
    result = attention(case, query, key, value, mask)
    case.check(result)
    (got,) = case.runner("nnapi-cpu").run(case.arrays)
    assert np.isnan(got[3, 0]).all() and np.isfinite(got[[4, 6, 7]]).all()


@pytest.mark.parametrize("queries", (1, 17))
@pytest.mark.parametrize("slope", (0, 1e-4, 1e-2))
def test_attention_to_many_keys_stays_accurate(isa, queries, slope):
    """Where the scores rise, the sums so far are scaled down again and again."""
    case, keys = Case(), 50_000
    key = (np.arange(keys, dtype=np.float32)[:, None] - keys) * np.float32(slope)
    value = np.full((keys, 3), 0.7, np.float32)
    case.check(attention(case, np.ones((queries, 1), np.float32), key, value))


def test_attention_holds_no_matrix_of_scores():
    case = Case()
    runner = case.runner("nnapi-cpu", attention(case, *[case.normal(4096, 8)] * 3))
    (stage,) = runner.compilation.executable.static.stages
    assert stage.plan.arena_bytes < 4096 * 4096 // 8


@pytest.mark.parametrize("op", (Op.LAYER_NORM, Op.RMS_NORM))
def test_normalization(isa, op):
    for case in cases(12):
        length = case.pick(1, 2, 15, 64, 100, 40_001)
        rows = case.normal(*case.pick((), (3,), (2, 3)), length) + case.pick(0, 0, 1000)
        if rows.ndim == 3:
            rows[0, 0, -1], rows[0, 1, 0], rows[0, 2] = np.nan, np.inf, 5
        factors = [
            case.pick(case.given, case.constant)(case.normal(case.pick(1, length, length)))
            for _ in range(1 + (op is Op.LAYER_NORM))
        ]
        case.check(case.add(op, case.arranged(rows), *factors, 1e-5))


@pytest.mark.parametrize("place", (0, 5))
def test_a_layer_norm_that_damps_a_channel_of_outliers(isa, place):
    case = Case()
    rows, gain = case.normal(2, 4096), np.ones(4096, np.float32)
    rows[:, place], gain[place] = (3e3, 1e7), 1e-3
    case.check(case.add(Op.LAYER_NORM, case.given(rows), gain, np.zeros_like(gain), 1e-5))


@pytest.mark.parametrize("approximate", (False, True))
def test_gelu(isa, approximate):
    case = Case()
    ranges = np.linspace(-1e-3, 1e-3, 99), np.linspace(-12, 12, 999)
    inputs = *ranges, [np.nan, np.inf, -np.inf, 0], [-3e38, -1e20, 1e20, 3e38]
    given = (case.given(np.array(each, np.float32)) for each in inputs)
    case.check(*(case.add(Op.GELU, x, approximate) for x in given), tolerance=1e-6)


def test_a_layer_applies_its_gelu(isa):
    case = Case()
    layer = case.given(case.normal(9, 20)), case.normal(70, 20), case.normal(70)
    hidden = case.add(Op.GELU, case.add(Op.FULLY_CONNECTED, *layer))
    result = case.add(Op.FULLY_CONNECTED, hidden, case.normal(32, 70), case.normal(32))
    assert case.check(result) == ["gemm", "gemm"]

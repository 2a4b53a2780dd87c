"""The Fourier transform and audio features, the choice of boxes, and pooling with indices."""

import numpy as np
import pytest

from capi_tests.devices.cpu.graphs import Case, cases
from nnapi_py.ir.enums import Op
from nnapi_py.ir.errors import NnapiError
from nnapi_py.ir.graph import Dialect


def test_fourier_transforms():
    for case in cases(25):
        lengths = [case.pick(1, 1, 2, 8), case.pick(2, 4, 8, 64, 512)]
        shape = (*case.shape(2)[:1], *(max(1, size + case.pick(-3, 0, 2)) for size in lengths))
        spectrum = case.add(Op.RFFT2D, case.arranged(case.normal(*shape)), lengths)
        flat = case.add(Op.RESHAPE, spectrum, [-1])
        case.check(case.add(Op.COMPLEX_ABS, flat), *[spectrum] * case.pick(0, 1), tolerance=1e-6)


def test_audio_features():
    for case in cases(12):
        size, squared = case.pick(2, 100, 256, 320), case.pick(True, True, False)
        sound = case.arranged(case.normal(size + case.pick(0, 700), case.pick(1, 2)))
        powers = case.add(Op.AUDIO_SPECTROGRAM, sound, size, case.pick(33, 160), squared)
        rate = case.holding(np.array([case.pick(16000, 44100, 6000)], np.int32))
        settings = case.pick(0.0, 20.0), 4000.0, case.pick(13, 40), case.pick(1, 13)
        case.check(powers, case.add(Op.MFCC, powers, rate, *settings))


@pytest.mark.parametrize("dialect", Dialect)
def test_detection(dialect):
    for case in cases(40):
        case = Case(case.seed, dialect)
        batches, count, width = case.pick(1, 2), case.pick(1, 7, 200), case.pick(2, 4, 21, 70)
        scores = case.random.integers(0, case.pick(4, 1000), (batches, count, width))
        scores = (scores / scores.max(initial=1)).astype(np.float32)
        scores[case.random.random(scores.shape) < case.pick(0, 0.01)] = np.nan
        anchors = case.random.uniform(0, 1, (count, 4)).astype(np.float32)
        operands = [
            case.holding(array)
            for array in (scores, case.normal(batches, count, case.pick(4, 6)), anchors)
        ]
        operands += [10.0, 10.0, 5.0, 5.0, case.pick(False, True), case.pick(1, 5, 30)]
        operands += [case.pick(1, 3), case.pick(2, 100), case.pick(0.0, 0.5), case.pick(0.2, 0.6)]
        operands += [case.pick(False, True)]
        if dialect is Dialect.LITERT:
            operands += [width - case.pick(0, 1)]
        case.check_each(*case.builder.add_all(Op.DETECTION_POSTPROCESSING, *operands))


def test_non_max_suppression():
    for case in cases(20):
        count = case.pick(1, 9, 150)
        boxes, scores = case.normal(count, 4), case.normal(count).round(case.pick(1, 5))
        operands = [case.holding(boxes), case.holding(scores), case.pick(1, 6, 200)]
        settings = case.pick(0.3, 1.0), case.pick(-9, 0), case.pick(0, 0.5)
        operands += [case.holding(np.float32(number)) for number in settings]
        case.check_each(*case.builder.add_all(Op.NON_MAX_SUPPRESSION, *operands))


def test_pooling_with_indices_and_back(isa):
    for case in cases(12):
        window = case.pick(1, 2, 3), case.pick(2, 3)
        image = case.normal(case.pick(1, 2), case.pick(3, 8), case.pick(3, 7), case.pick(1, 5, 35))
        operands = case.arranged(image.round()), case.pick(1, 2), *window
        pooled, indices = case.builder.add_all(Op.MAX_POOL_WITH_ARGMAX, *operands)
        case.check_each(pooled, indices, case.add(Op.MAX_UNPOOL, pooled, indices, *window), steps=0)


MISTAKES = {
    "holds 4.*; it must be 0 to 3": lambda c: c.add(
        Op.MAX_UNPOOL, *(c.given(np.full((1, 1, 2, 3), 4, kind)) for kind in ("f4", "i4")), 2, 2
    ),
    "is -1; it must be greater than 0": lambda c: c.add(
        Op.MFCC, c.given(c.normal(1, 2, 9)), c.given(np.array([-1], np.int32))
    ),
    "anchor 1; it must be finite": lambda c: c.builder.add_all(
        Op.DETECTION_POSTPROCESSING,
        *(c.given(c.normal(1, 2, 4)) for _ in range(2)),
        c.given(np.array([[0, 0, 1, 1], [0, 0, 1, -1]], np.float32)),
        max_detections=1,
    )[0],
    "it must be 0 or more": lambda c: c.builder.add_all(
        Op.NON_MAX_SUPPRESSION,
        *(c.given(c.normal(2, 4)), c.given(c.normal(2)), 1),
        *(c.given(np.array(-1, np.float32)) for _ in range(3)),
    )[0],
}


@pytest.mark.parametrize("message", MISTAKES)
@pytest.mark.parametrize("device", ["nnapi-cpu", "nnapi-reference"])
def test_mistakes_in_the_data_fail_the_run(message, device):
    case = Case()
    with pytest.raises(NnapiError, match=message):
        case.runner(device, MISTAKES[message](case)).run(case.arrays)

"""Hold the import of a small file to LiteRT's results."""

from typing import NamedTuple

import numpy as np

from benchmarks.tflite_writer import Net
from capi_tests.formats.running import random_array, run, run_legalized, run_litert
from nnapi_py.formats.tflite.importer import import_file


class Fed(NamedTuple):
    """An input of the model, with the values to give it."""

    array: np.ndarray
    scale: float | None = None
    zero_point: int = 0


class Held(NamedTuple):
    """A quantised constant."""

    array: np.ndarray
    scale: object
    zero_point: int = 0
    axis: int = 0


def noise(*shape, dtype="f4"):
    """The same for the same arguments, whichever tests run."""
    return random_array(np.random.default_rng([len(shape), *shape]), dtype, shape)


def floats(*shape, spread=1.0, offset=0.0):
    return Fed(np.asarray(noise(*shape) * np.float32(spread) + np.float32(offset)))


def steps(*shape, dtype="i1", scale=0.05, zero_point=3):
    return Fed(noise(*shape, dtype=dtype), scale, zero_point + (128 if dtype == "u1" else 0))


def fed(values, dtype="i4"):
    return Fed(np.array(values, dtype))


def one_operator(name, operands, outputs=("f4",), format="tflite", **options):
    """A file of one operator, and its inputs. An output is a dtype or what `Net.tensor` takes."""
    net, arrays = Net(), [each.array for each in operands if isinstance(each, Fed)]

    def place(operand):
        if isinstance(operand, Fed):
            return net.input(operand.array.dtype, operand.array.shape, *operand[1:])
        return net.constant(*operand) if isinstance(operand, Held) else operand

    inputs = list(map(place, operands))
    results = [net.tensor(*([out] if isinstance(out, str) else out)) for out in outputs]
    return net.file(*net.op(name, inputs, results, **options), format=format), arrays


def assert_like_litert(content, *arrays, steps=1, tolerance=1e-5, in_nnapi=True, xnnpack=False):
    """`steps` is for quantised results; other integers must be equal.

    With `in_nnapi`, the legalised graph is held to the same.
    """
    file = import_file(content, "tflite")
    theirs = run_litert(content, *arrays, xnnpack=xnnpack)
    runs = [run(file, *arrays)]
    if in_nnapi:
        pairs = zip(run_legalized(file, *arrays), theirs, strict=True)
        runs.append([got.reshape(expected.shape) for got, expected in pairs])
    for ours in runs:
        for port, got, expected in zip(file.outputs, ours, theirs, strict=True):
            _assert_alike(port, got, expected, steps, tolerance)
    return file


def _assert_alike(port, got, expected, steps, tolerance):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    if got.dtype.kind in "fc":
        np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance)
    elif port.type.scale not in (0, 1):
        assert np.abs(got.astype(int) - expected).max() <= steps
        assert len(np.unique(expected)) > 1, "a saturated result shows nothing"
    else:
        np.testing.assert_array_equal(got, expected)


def check(name, operands, outputs=("f4",), steps=1, tolerance=1e-5, in_nnapi=True, **options):
    content, arrays = one_operator(name, operands, outputs, **options)
    return assert_like_litert(content, *arrays, steps=steps, tolerance=tolerance, in_nnapi=in_nnapi)


def operations(file):
    return [operation.op.name for operation in file.graph.operations]

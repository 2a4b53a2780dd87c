"""Composites as converters and clients spell them. The reference runs them as they are spelled."""

import functools
import math
import weakref

import numpy as np
import pytest

from capi_tests.devices.cpu.graphs import Case
from capi_tests.devices.cpu.test_hybrid import weights
from nnapi_py.builder.conversion import FLOAT32, converted_to
from nnapi_py.devices.interface import Control
from nnapi_py.ir.enums import Op
from nnapi_py.ir.errors import NnapiError
from nnapi_py.ir.graph import Dialect
from nnapi_py.runtime.compilation import Compilation
from nnapi_py.runtime.model import Model

WIDTH = 48


class Spelling(Case):
    def __getattr__(self, name):
        """`s.mul(a, b)` adds a MUL, and so on."""
        return functools.partial(self.add, Op[name.upper()])

    def runner(self, device, *results):
        """The CPU device need not have every part."""
        return super().runner(None if device == "nnapi-cpu" else device, *results)

    def plus(self, a, b):
        return self.add(Op.ADD, a, b)

    def row_mean(self, x):
        return self.mean(x, [-1], 1)


def tensorflow_norm(s, x):
    mean = s.row_mean(x)
    root = s.rsqrt(s.plus(s.row_mean(s.squared_difference(x, mean)), 1e-6))
    factor = s.mul(root, s.normal(WIDTH))
    return s.plus(s.mul(x, factor), s.sub(s.normal(WIDTH), s.mul(mean, factor)))


def torch_norm(s, x):
    def mean(x):
        return s.expand_dims(s.mul(s.reduce_sum(x, [2], False), 1 / WIDTH), 2)

    centered = s.sub(x, mean(x))
    normal = s.mul(s.sub(x, mean(x)), s.rsqrt(s.plus(mean(s.mul(centered, centered)), 1e-5)))
    return s.plus(s.mul(normal, s.normal(WIDTH)), s.normal(WIDTH))


def onnx_norm(s, x):
    centered = s.sub(x, s.row_mean(x))
    return s.div(centered, s.sqrt(s.plus(s.row_mean(s.pow(centered, 2.0)), 1e-5)))


def flax_norm(s, x):
    mean = s.row_mean(x)
    variance = s.maximum(s.sub(s.row_mean(s.mul(x, x)), s.mul(mean, mean)), 0.0)
    return s.mul(s.sub(x, mean), s.mul(s.rsqrt(s.plus(variance, 1e-6)), s.normal(WIDTH)))


def llama_norm(s, x):
    return s.mul(s.normal(WIDTH), s.mul(x, s.rsqrt(s.plus(s.row_mean(s.mul(x, x)), 1e-6))))


@pytest.mark.parametrize("norm", (tensorflow_norm, torch_norm, onnx_norm, flax_norm, llama_norm))
def test_a_norm_is_one_step(norm):
    s = Spelling()
    assert s.check(norm(s, s.given(s.normal(2, 5, WIDTH)))) == ["normalize"]


@pytest.mark.parametrize("norm", (onnx_norm, flax_norm, llama_norm))
def test_a_norm_in_nnapis_own_operations_is_one_step(norm):
    s = Spelling(dialect=Dialect.ANDROID)
    assert s.check(norm(s, s.given(s.normal(2, 5, WIDTH)))) == ["normalize"]


def means_of_other_rows(s, x):
    centered = s.sub(x, s.mean(x, [-1], 0))
    return s.mul(centered, s.rsqrt(s.plus(s.row_mean(s.mul(centered, centered)), 1e-5)))


def roots_of_other_rows(s, x):
    return s.mul(x, s.rsqrt(s.plus(s.mean(s.mul(x, x), [-1], 0), 1e-5)))


def epsilon_outside_the_root(s, x):
    return s.div(x, s.plus(s.sqrt(s.row_mean(s.mul(x, x))), 0.1))


def variance_without_centering(s, x):
    centered = s.sub(x, s.row_mean(x))
    return s.mul(x, s.rsqrt(s.plus(s.row_mean(s.mul(centered, centered)), 1e-5)))


def rectified_norm(s, x):
    return s.mul(x, s.rsqrt(s.plus(s.row_mean(s.mul(x, x)), 1e-5)), 1)


def infinite_offset(s, x):
    return s.plus(onnx_norm(s, x), -np.inf)


def infinite_term(s, x):
    return s.plus(onnx_norm(s, x), s.mul(x, np.inf))


def epsilon_beyond_floats(s, x):
    return s.mul(x, s.rsqrt(s.plus(s.mul(s.row_mean(s.mul(x, x)), 1e-30), 1e10)))


def sigmoid_gelu(s, x):
    return s.mul(s.mul(s.mul(x, 0.5), s.logistic(s.mul(s.mul(x, 0.851), 2.0))), 2.0)


def gelu_with_a_far_limit(s, x):
    return s.mul(s.minimum(x, 1e35), tanh_gate(s, x))


@pytest.mark.parametrize(
    "function",
    (
        *(means_of_other_rows, roots_of_other_rows, epsilon_outside_the_root),
        *(variance_without_centering, rectified_norm, sigmoid_gelu, gelu_with_a_far_limit),
        *(infinite_offset, infinite_term, epsilon_beyond_floats),
    ),
)
def test_a_near_miss_keeps_its_meaning(function):
    s = Spelling()
    values = s.normal(WIDTH, WIDTH) + 1
    values[0, 0] = 1e37 if function is gelu_with_a_far_limit else 1
    s.check(function(s, s.given(values)))


def test_a_part_that_is_an_output_is_still_computed():
    s = Spelling()
    x = s.given(s.normal(5, WIDTH))
    root = s.rsqrt(s.plus(s.row_mean(s.mul(x, x)), 1e-6))
    s.check(s.mul(x, root), root)


def tanh_gate(s, x):
    inner = s.mul(s.plus(x, s.mul(s.mul(s.mul(x, x), x), 0.044715)), math.sqrt(2 / math.pi))
    return s.mul(s.plus(s.tanh(inner), 1.0), 0.5)


def logistic_gate(s, x):
    return s.logistic(s.mul(x, s.plus(s.mul(s.mul(x, x), 0.0713548163), 1.5957691216)))


@pytest.mark.parametrize("gate", (tanh_gate, logistic_gate))
def test_gelu_is_one_step(gate):
    s = Spelling(dialect=Dialect.ANDROID)
    x = s.given(3 * s.normal(5, WIDTH))
    assert s.check(s.mul(x, gate(s, x))) == ["unary"]


def heads(s, x, count, axes=(0, 2, 1, 3)):
    return s.transpose(s.reshape(x, [1, -1, count, 16]), axes)


def joined(s, x):
    return s.reshape(s.transpose(x, [0, 2, 1, 3]), [1, -1, 64])


def tensorflow_attention(s, q, k, v, mask):
    scores = s.div(s.batch_matmul(heads(s, q, 4), heads(s, k, 4), False, True), 4.0)
    return s.batch_matmul(s.softmax(s.plus(mask, scores), 1.0), heads(s, v, 4), False, False)


def torch_attention(s, q, k, v, mask):
    q, k = (s.mul(heads(s, each, 4), 0.5) for each in (q, k))
    k = s.transpose(k, [0, 1, 3, 2])
    scores = s.batch_matmul(s.reshape(q, [4, -1, 16]), s.reshape(k, [4, 16, -1]), False, False)
    weights = s.softmax(s.plus(s.reshape(scores, [1, 4, 20, 20]), mask), 1.0)
    factors = s.reshape(weights, [4, 20, 20]), s.reshape(heads(s, v, 4), [4, -1, 16])
    return s.reshape(s.batch_matmul(*factors, False, False), [1, 4, -1, 16])


def causal_attention(s, q, k, v, _):
    scores = s.batch_matmul(heads(s, q, 4), heads(s, k, 4), False, True)
    scores = s.select_v2(np.tri(20, dtype=bool), s.mul(scores, 0.25), -1e9)
    return s.batch_matmul(s.softmax(scores, 1.0), heads(s, v, 4), False, False)


def grouped_attention(s, q, k, v, mask):
    def repeated(x):
        halved = heads(s, s.slice(x, [0, 0, 0], [1, 20, 32]), 2)
        twice = s.broadcast_to(s.reshape(halved, [1, 2, 1, 20, 16]), [1, 2, 2, 20, 16])
        return s.reshape(twice, [1, 4, 20, 16])

    scores = s.batch_matmul(heads(s, q, 4), s.transpose(repeated(k), [0, 1, 3, 2]), False, False)
    weights = s.softmax(s.plus(s.mul(scores, 0.25), mask), 1.0)
    return s.batch_matmul(weights, repeated(v), False, False)


@pytest.mark.parametrize(
    "attend", (tensorflow_attention, torch_attention, causal_attention, grouped_attention)
)
def test_attention_is_one_step_and_its_heads_are_not_copied(attend):
    s = Spelling()
    x, mask = s.given(s.normal(1, 20, 64)), s.constant(s.normal(1, 1, 20, 20))

    def layer(x):
        return s.reshape(s.fully_connected(x, s.normal(64, 64) / 8, s.normal(64)), [1, -1, 64])

    steps = s.check(layer(joined(s, attend(s, layer(x), layer(x), layer(x), mask))))
    assert steps == ["gemm", "gemm", "gemm", "attention", "gemm"]


def test_attention_in_nnapis_own_operations_is_one_step():
    s = Spelling(dialect=Dialect.ANDROID)
    q, k, v = (s.given(s.normal(1, 20, 64)) for _ in range(3))
    mask = s.constant(s.normal(1, 1, 1, 20))
    assert s.check(joined(s, tensorflow_attention(s, q, k, v, mask))) == ["attention"]


def test_merging_batches_and_heads_copies_nothing():
    s = Spelling()

    def merged(x):
        return s.reshape(s.transpose(x, [0, 2, 1, 3]), [6, 20, 16])

    q, k, v = (merged(s.given(s.normal(2, 20, 3, 16))) for _ in range(3))
    mixed = s.batch_matmul(s.softmax(s.batch_matmul(q, k, False, True), 0.25), v, False, False)
    result = s.transpose(s.reshape(mixed, [2, 3, 20, 16]), [0, 2, 1, 3])
    assert s.check(result) == ["attention"]


@pytest.mark.parametrize("repeated", ("", "q", "k", "v", "kv", "qkv"))
@pytest.mark.parametrize("shared", ("", "q", "k", "v", "kv"))
def test_attention_pairs_the_batches_as_its_parts_do(repeated, shared):
    s = Spelling()

    def factor(name):
        outer = 1 if name in shared else 2
        x = s.given(s.normal(outer, 1 if name in repeated else 2, 6, 6))
        return s.transpose(s.mul(s.broadcast_to(x, [outer, 2, 6, 6]), 0.7), [0, 1, 3, 2])

    q, k, v = map(factor, "qkv")
    scores = s.batch_matmul(q, k, False, False, input_quantization=0)
    s.check(s.batch_matmul(s.softmax(scores, 1.0), v, False, False, input_quantization=0))


def test_attention_weights_that_are_an_output_are_still_computed():
    s = Spelling()
    q, k, v = (s.given(s.normal(2, 9, 9)) for _ in range(3))
    weights = s.softmax(s.batch_matmul(q, k, False, True), 1.0)
    s.check(s.batch_matmul(weights, v, False, False), weights)


def test_attention_without_queries_gives_nothing():
    s = Spelling()
    x = s.given(s.normal(2, 3, 4))
    scores = s.batch_matmul(s.slice(x, [0, 0, 0], [2, 0, 4]), x, False, True)
    scores = s.select_v2(np.ones(3, bool), scores, np.zeros(scores.shape, "f4"))
    runner = s.runner("nnapi-cpu", s.batch_matmul(s.softmax(scores, 1.0), x, False, False))
    assert runner.run(s.arrays)[0].shape == (2, 0, 4)


def attention_of_any_length(s):
    q, k, mask = (s.given(s.normal(1, 8, 8), (None, rows, 8)) for rows in (None, 8, None))
    scores = s.plus(s.batch_matmul(q, k, False, True), mask)
    return llama_norm(
        s, s.batch_matmul(s.softmax(scores, 1.0), s.normal(1, 8, WIDTH), False, False)
    )


def test_composites_serve_every_shape():
    s = Spelling()
    result = attention_of_any_length(s)
    assert s.check(result) == ["transpose", "attention", "normalize"]
    s.arrays = [s.normal(1, 1, 8), s.normal(1, 8, 8), s.normal(1, 5, 8)]  # The mask has more rows.
    s.check(result)


def test_a_loops_body_with_ever_changing_shapes_serves_them_all():
    s = Spelling()
    executable = s.runner("nnapi-cpu", attention_of_any_length(s)).compilation.executable
    arrays = [s.normal(1, 1, 8), s.normal(1, 8, 8), s.normal(1, 5, 8)]
    job = s.runner("nnapi-reference").job(arrays)
    (result,) = executable.caller(changing=True)(list(job.bindings.sources), Control())
    np.testing.assert_allclose(result.host_bytes().view("f4"), job.run()[0].ravel(), atol=1e-5)


def test_an_omitted_mask_is_a_mistake():
    s = Spelling()
    runner = s.runner("nnapi-cpu", attention_of_any_length(s))
    with pytest.raises(NnapiError, match=r"operation 1 \(ADD\).*omitted"):
        runner.run([*s.arrays[:2], None])


def test_a_wrong_shape_is_blamed_on_an_operation_of_the_model():
    s = Spelling()
    runner = s.runner("nnapi-cpu", attention_of_any_length(s))
    with pytest.raises(NnapiError, match=r"operation 1 \(ADD\)"):
        runner.run([s.normal(1, 3, 8), s.normal(1, 8, 8), s.normal(1, 5, 8)])


@pytest.mark.parametrize("rows", (1, 5))
@pytest.mark.parametrize(
    ("kind", "axis"),
    [("float16", 0), ("uint8", 0), ("channels", 0), ("channels", 1), ("int4 blocks", 0)],
)
def test_widened_weights_stay_narrow(kind, axis, rows):
    s = Spelling()
    wide = converted_to(s.builder, weights(s, kind, (512, 256), axis), FLOAT32)
    s.check(s.fully_connected(s.given(s.normal(rows, 256)), wide, s.normal(512), 1))
    (stage,) = s.runner("nnapi-cpu").compilation.executable.static.stages
    (layer,) = stage.partition.nodes
    assert layer.args["weights"].dtype.itemsize < 4


def test_the_float_copy_of_narrow_weights_goes_with_the_model():
    s = Spelling()
    wide = converted_to(s.builder, weights(s, "float16", (512, 256), 0), FLOAT32)
    result = s.fully_connected(s.given(s.normal(1, 256)), wide, s.normal(512), 0)
    model = Model.from_validated(s.builder.finish([result]))
    floats = weakref.ref(model.resolved.nodes[-1].args["weights"].value)
    compilation = Compilation(model)
    compilation.finish()
    del model
    assert floats() is None

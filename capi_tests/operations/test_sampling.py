import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from capi_tests.harness import REFERENCE, constant, omitted, output, run, temporary, tensor
from capi_tests.operations.common import assert_fails
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.helpers.farmhash import fingerprint64

SPARSE_DEPRECATED, DENSE, SPARSE = 1, 2, 3
# From the FarmHash library, by the length of the key: each end of each of its cases.
FINGERPRINTS = {
    0: 0x9AE16A3B2F90404F,
    1: 0xBEC09CC447469D8B,
    3: 0x40B4412E33EEFD64,
    4: 0xF3C7EE05197A7B92,
    7: 0x4FEF0B39C12AA9A4,
    8: 0x0C97ECBC1E9D2626,
    16: 0x7EDA0ED8C837A168,
    17: 0xC9518FE63EBF6127,
    32: 0xA53F806F23A314E8,
    33: 0xC24F9D7CE864F0E9,
    64: 0x0566266CB579ECA2,
    65: 0x77E0867714E6B0E4,
    128: 0x666823960B3AC271,
    129: 0x98206B8579BCA083,
    200: 0x6D7105B27CBE2FD7,
}


def integers():
    return output(Type.TENSOR_INT32)


@pytest.mark.parametrize(("length", "expected"), FINGERPRINTS.items())
def test_fingerprints(length, expected):
    key = (7 * np.arange(length) + 3).astype(np.uint8)
    assert fingerprint64(np.stack([key, key])).tolist() == [expected] * 2


def lsh(projection, weights=None, seeds=((1.0, 2), (3, 4))):
    """FarmHash gives the two rows these hashes, in units of 10**18, for the seeds 1 to 4:

    (-4.92, -4.90), (4.13, 3.88), (-7.83, -4.63) and (4.69, 4.99).
    """
    weights = omitted() if weights is None else tensor(weights)
    return [tensor(seeds), tensor([[1, 2], [3, 4]]), weights, projection]


@pytest.mark.parametrize(
    ("projection", "weights", "expected"),
    [
        (DENSE, None, [0, 1, 0, 1]),
        (DENSE, [-1.0, 1.0], [1, 0, 1, 1]),
        (DENSE, [0.0, 0.0], [0, 0, 0, 0]),
        (SPARSE_DEPRECATED, [-1.0, 1.0], [2, 3]),
        (SPARSE, None, [1, 5]),
    ],
)
def test_projections(projection, weights, expected):
    assert run(Op.LSH_PROJECTION, lsh(projection, weights), integers()).tolist() == expected


def test_float16_seeds_are_hashed_as_float32():
    operands = [tensor(np.float16([[1, 2], [3, 4]])), tensor([[1, 2], [3, 4]])]
    operands += [tensor(np.float16([-1, 1])), DENSE]
    assert run(Op.LSH_PROJECTION, operands, integers()).tolist() == [1, 0, 1, 1]


def test_32_bits_fill_a_signed_number():
    operands = lsh(SPARSE, seeds=np.full((1, 32), 2.0))
    assert run(Op.LSH_PROJECTION, operands, integers()).tolist() == [-1]


@pytest.mark.parametrize(
    ("operands", "message"),
    [
        (lsh(0), "(projection) is 0; it must be 1 (SPARSE_DEPRECATED), 2 (DENSE) or 3 (SPARSE)"),
        (lsh(DENSE, [1.0]), "(weights) has shape [1]; it must be [2]"),
        (lsh(SPARSE, seeds=np.ones((3, 31))), "room for 30 bits"),
        (lsh(DENSE, seeds=[1.0]), "(seeds) has rank 1"),
    ],
)
def test_bad_projections_fail(operands, message):
    assert_fails(Op.LSH_PROJECTION, operands, integers(), message)


def multinomial(logits=((0.0,) * 100,), samples=50, seeds=(1, -2)):
    return [tensor(logits), samples, tensor(seeds)]


def test_each_row_is_drawn_from_its_own_softmax():
    logits = [[1000, 1000 + math.log(3), -math.inf], [math.nan, 0, 0]]
    drawn = run(Op.RANDOM_MULTINOMIAL, multinomial(logits, 20000), integers())
    shares = np.array([np.bincount(row, minlength=3) for row in drawn]) / 20000
    assert_allclose(shares, [[0.25, 0.75, 0], [0, 0.5, 0.5]], rtol=0.05)


def test_seeds_fix_the_samples():
    first, again, other = (
        run(Op.RANDOM_MULTINOMIAL, multinomial(seeds=seeds), integers()).tolist()
        for seeds in ((0, 1), (0, 1), (1, 0))
    )
    assert first == again != other


def test_zero_seeds_give_new_samples_on_every_run_even_from_constants(client):
    drawn, model = temporary(Type.TENSOR_INT32), client.model()
    operands = [constant(np.zeros((1, 100))), 50, constant([0, 0])]
    model.operation(Op.RANDOM_MULTINOMIAL, operands, [drawn])
    model.operation(Op.ADD, [drawn, tensor([0]), 0], [integers()])
    compilation = model.finish().compile(REFERENCE)
    assert compilation.run()[0].tolist() != compilation.run()[0].tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"samples": -1}, "(samples) is -1"),
        ({"samples": 2**31 - 1}, "the limits are"),
        ({"seeds": [1]}, "(seeds) has shape [1]; it must be [2]"),
        ({"logits": [[0.0], [-math.inf]]}, "(logits) has no finite value in row 1"),
    ],
)
def test_bad_draws_fail(change, message):
    assert_fails(Op.RANDOM_MULTINOMIAL, multinomial(**change), integers(), message)

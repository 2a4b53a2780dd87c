import itertools

import numpy as np
import pytest

from capi_tests.devices.cpu.test_passes import Graph
from nnapi_py.devices.cpu import arena
from nnapi_py.devices.cpu.views import Storage
from nnapi_py.ir.enums import Op


@pytest.mark.parametrize("seed", range(20))
def test_tensors_that_live_together_never_overlap(seed):
    random = np.random.default_rng(seed)
    spans = {
        Storage(int(random.integers(1, 5000))): (step, step + int(random.integers(0, 9)))
        for step in sorted(random.integers(0, 40, 60).tolist())
    }
    size = arena.place(spans)
    for storage in spans:
        assert storage.offset % 64 == 0
        assert arena.GUARD <= storage.offset <= size - arena.GUARD - storage.size
    for (a, (_, a_last)), (b, (b_first, _)) in itertools.combinations(spans.items(), 2):
        if b_first <= a_last:
            assert a.offset + a.size <= b.offset or b.offset + b.size <= a.offset


def test_a_chain_needs_only_its_largest_pair_of_neighbours():
    sizes = [640, 6400, 1280, 5120, 3200, 64]
    spans = {Storage(size): (step, step + 1) for step, size in enumerate(sizes)}
    assert arena.place(spans) == 5120 + 3200 + 2 * arena.GUARD


def test_elementwise_steps_overwrite_what_they_read_last():
    g = Graph()
    x = g.conv(g.image((1, 64, 64, 8)))
    for _ in range(3):
        x = g.add(Op.MUL, x, x)
    assert g.plan(x).arena_bytes < 1.1 * 64 * 64 * 8 * 4

"""Weights are packed once for a whole compilation, whatever the shapes."""

import weakref

import numpy as np

from nnapi_py.devices.weights import WeightStore


def test_a_view_is_the_same_source_each_time_and_a_copy_is_not():
    store, weights = WeightStore(), np.ones((4, 6))
    first = store.get([weights.T[1:]], "layout", object)
    assert store.get([weights.T[1:]], "layout", object) is first
    for source, layout in [(weights.T[:5], "layout"), (weights.T[1:], "other")]:
        assert store.get([source], layout, object) is not first
    assert store.get([weights.copy().T[1:]], "layout", object) is not first


def test_an_entry_goes_with_any_of_its_sources():
    store, sources = WeightStore(), [np.ones(3), np.ones(4)]
    packed = weakref.ref(store.get(sources, "layout", lambda: np.ones(7)))
    source = weakref.ref(sources[1])
    assert packed() is not None
    del sources[1]
    assert source() is None
    assert packed() is None

"""`items[index] = item`, as converters spell it out."""

import numpy as np
import pytest

import nnapi_py
from benchmarks.tflite_writer import Net
from capi_tests.formats.running import run_litert

ITEMS, ITEM = np.arange(24, dtype="f4").reshape(4, 2, 3), np.full((1, 2, 3), -1, "f4")


def assignment(distance=1):
    net = Net()
    items, index, item = net.input("f4", ITEMS.shape), net.input("i4"), net.input("f4", ITEM.shape)

    def vector(first, others):
        entry = net.op("RESHAPE", [first, [1]], net.tensor("i4", (1,)))
        return net.op(
            "CONCATENATION", [entry, [others] * 2], net.tensor("i4", (3,)), Concatenation={}
        )

    def items_of_any_count():
        return net.tensor("f4", (1, 2, 3), shapeSignature=[-1, 2, 3])

    following = net.op("ADD", [index, distance], net.tensor("i4"), Add={})
    head = net.op("SLICE", [items, [0, 0, 0], vector(index, -1)], items_of_any_count())
    tail = net.op("SLICE", [items, vector(following, 0), [-1, -1, -1]], items_of_any_count())
    return net.file(
        net.op("CONCATENATION", [head, item, tail], items_of_any_count(), Concatenation={})
    )


def loaded(content, tmp_path):
    (tmp_path / "list.tflite").write_bytes(content)
    return nnapi_py.load(tmp_path / "list.tflite")


def test_it_runs_on_the_cpu_device_alone(tmp_path):
    compiled = loaded(content := assignment(), tmp_path).compile("nnapi-cpu")
    for index in np.arange(4, dtype="i4"):
        arrays = ITEMS, np.array(index), ITEM
        np.testing.assert_array_equal(compiled(*arrays)[0], run_litert(content, *arrays)[0])
    with pytest.raises(nnapi_py.NnapiError, match="holds 4; it must be 0 to 3"):
        compiled(ITEMS, np.array(4, "i4"), ITEM)


def test_other_slices_are_not_taken_for_it(tmp_path):
    (found,) = loaded(assignment(distance=2), tmp_path).compile()(ITEMS, np.array(1, "i4"), ITEM)
    np.testing.assert_array_equal(found, np.concatenate([ITEMS[:1], ITEM, ITEMS[3:]]))

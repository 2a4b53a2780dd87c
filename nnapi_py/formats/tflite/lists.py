"""Finds where a converter has spelled out `items[index] = item`, as in Keras's recurrent layers.

It joins the items before the index, the new one, and those after it. The sizes of those two slices
depend on data, which would keep the whole loop off every device.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from nnapi_py.builder import Builder, Value
from nnapi_py.formats.tflite.records import FileOperator, Subgraph
from nnapi_py.formats.tflite.tensors import Tensors, is_quantized
from nnapi_py.ir.enums import Op


class Assignment(NamedTuple):
    """Tensors of the file."""

    items: int
    position: int
    item: int  # With a first axis of size 1.
    slices: tuple[int, int]  # Which nothing else reads.


def find_assignments(subgraph: Subgraph, tensors: Tensors) -> dict[int, Assignment]:
    """By the tensors that are their results."""
    joins = [o for o in subgraph.operators if o.name == "CONCATENATION" and len(o.inputs) == 3]
    if not joins:
        return {}
    finder = _Finder(subgraph, tensors)
    return {join.outputs[0]: found for join in joins if (found := finder.match(join))}


def assign(builder: Builder, items: Value, position: Value, item: Value) -> Value:
    shape = builder.add(Op.SHAPE, items)
    count, rest = (
        builder.add(Op.SLICE, shape, [first], [size]) for first, size in ((0, 1), (1, -1))
    )
    # The update alone would let a wrong position or a smaller item through. These two do not.
    positions = builder.add(Op.RANGE, [0], count, [1])
    first = builder.add(Op.GATHER, positions, 0, builder.add(Op.RESHAPE, position, [1]))
    item = builder.add(Op.RESHAPE, item, builder.add(Op.CONCATENATION, [[1], rest], 0))
    start = builder.add(Op.PAD, first, [[0, (items.rank or 1) - 1]])
    return builder.add(Op.DYNAMIC_UPDATE_SLICE, items, item, start)


class _Finder:
    def __init__(self, subgraph: Subgraph, tensors: Tensors) -> None:
        self._tensors = tensors
        self._writers = {index: each for each in subgraph.operators for index in each.outputs}
        self._reads = Counter(index for each in subgraph.operators for index in each.inputs)
        self._reads.update(subgraph.outputs)

    def match(self, join: FileOperator) -> Assignment | None:
        head, item, tail = join.inputs
        before, after = (self._operands(index, "SLICE", 3) for index in (head, tail))
        if not (before and after and self._reads[head] == self._reads[tail] == 1):
            return None
        items, position = before[0], self._leading_entry(before[2], -1)
        sum_ = self._operands(self._leading_entry(after[1], 0), "ADD", 2)
        adds_one = sum_ and sum_[0] == position and self._holds_only(sum_[1], 1)
        whole = self._holds_only(before[1], 0) and self._holds_only(after[2], -1)
        if not (adds_one and whole and after[0] == items and self._is_plain(join)):
            return None
        source = self._tensors[items]
        usable = len(source.dims) > 1 and not (source.variable or is_quantized(source))
        fits = self._tensors[item].dims[:1] == (1,) and self._tensors[position].dtype == "int32"
        return Assignment(items, position, item, (head, tail)) if usable and fits else None

    def _is_plain(self, operator: FileOperator) -> bool:
        return len(operator.outputs) == 1 and not operator.changed_options & {
            "axis",
            "fusedActivationFunction",
        }

    def _operands(self, index: int, name: str, count: int) -> tuple[int, ...]:
        """Those of the operator that writes a tensor, if it is of this kind."""
        writer = self._writers.get(index)
        if not (
            writer and writer.name == name and not writer.custom and len(writer.inputs) == count
        ):
            return ()
        return writer.inputs if self._is_plain(writer) and min(writer.inputs) >= 0 else ()

    def _holds_only(self, index: int, number: int) -> bool:
        return self._tensors.is_constant(index) and bool(
            np.all(self._tensors.values(index) == number)
        )

    def _leading_entry(self, vector: int, others: int) -> int:
        """The tensor of one element that a vector begins with, if the rest are `others`, or -1."""
        parts = self._operands(vector, "CONCATENATION", 2)
        if not (
            parts and self._holds_only(parts[1], others) and self._tensors[parts[0]].dims == (1,)
        ):
            return -1
        reshaping = self._operands(parts[0], "RESHAPE", 2) or self._operands(
            parts[0], "EXPAND_DIMS", 2
        )
        return reshaping[0] if reshaping else parts[0]

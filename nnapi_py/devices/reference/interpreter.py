"""The plan of the reference device: one step for each operation."""

import functools
import time
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from nnapi_py.devices.interface import Control, Partition, Plan, Run, StepLabel
from nnapi_py.devices.transfer import Sink, Source, reserve_all
from nnapi_py.ir.dtypes import Array
from nnapi_py.operations.evaluation import Announce, evaluate, foresee
from nnapi_py.operations.node import Node
from nnapi_py.operations.tensor import Tensor

# A few bytes of data can ask for gigabytes. Before making more elements than this, see whether the
# later operations and the outputs' buffers can take the shapes that follow.
_LARGE_ELEMENTS = 2**22
Evaluate = Callable[[Node, Mapping[int, Array | None], Announce], list[Array]]


class Interpreter(Plan):
    def __init__(self, partition: Partition, evaluate: Evaluate = evaluate) -> None:
        self._evaluate = evaluate
        self._partition = partition
        nodes = partition.nodes
        self.steps = [StepLabel(node.op.name, (node.index,)) for node in nodes]
        self._constants = {tensor.index: tensor.value for tensor in partition.own_constants()}
        last_use = {
            tensor.index: position
            for position, node in enumerate(nodes)
            for tensor in (*node.inputs, *node.outputs)
            if not tensor.omitted
        }
        self._dead_after: list[list[int]] = [[] for _ in nodes]
        for index, position in last_use.items():
            self._dead_after[position].append(index)

    def bind(self, sources: Sequence[Source | None], sinks: Sequence[Sink]) -> Run:
        by_index = {t.index: sink for t, sink in zip(self._partition.outputs, sinks, strict=True)}
        return functools.partial(self._run, sources, by_index)

    def _run(
        self, sources: Sequence[Source | None], sinks: dict[int, Sink], control: Control | None
    ) -> None:
        def reserve(outputs: Sequence[Tensor]) -> None:
            if wanted := [t for t in outputs if t.index in sinks and sinks[t.index].shape is None]:
                reserve_all([sinks[t.index] for t in wanted], [t.shape for t in wanted])

        def announce(position: int, outputs: Sequence[Tensor]) -> None:
            reserve(outputs)
            if any(t.size > _LARGE_ELEMENTS and t.index not in foreseen for t in outputs):
                foreseen.update(foresee(nodes[position + 1 :], values, outputs, reserve))

        nodes = self._partition.nodes
        foreseen: set[int] = set()
        values: dict[int, Array | None] = dict(self._constants)
        for tensor, source in zip(self._partition.inputs, sources, strict=True):
            values[tensor.index] = source.array() if source else None
        with np.errstate(all="ignore"):
            for position, node in enumerate(nodes):
                if control:
                    control.check_deadline()
                start = time.perf_counter_ns()
                results = self._evaluate(node, values, functools.partial(announce, position))
                for tensor, result in zip(node.outputs, results, strict=True):
                    values[tensor.index] = result
                    if tensor.index in sinks:
                        sinks[tensor.index].write(result)
                for index in self._dead_after[position]:
                    del values[index]
                if control and control.measure:
                    elapsed = time.perf_counter_ns() - start
                    control.step_times.append((self.steps[position], elapsed))

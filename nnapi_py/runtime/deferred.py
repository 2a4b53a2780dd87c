"""Operations after one whose shape depends on data. They are compiled once their shapes show."""

import dataclasses
from collections.abc import Callable, Sequence

from nnapi_py.devices.interface import Options, Partition, Plan, Run
from nnapi_py.devices.registry import reference_device
from nnapi_py.devices.transfer import Sink, Source
from nnapi_py.ir.dtypes import Shape
from nnapi_py.ir.operand_type import byte_size
from nnapi_py.operations.node import Node, State, resolve
from nnapi_py.operations.resolution import Resolved
from nnapi_py.operations.signature import Param, Scalar
from nnapi_py.runtime.pipeline import Pipeline, Stage
from nnapi_py.runtime.recent import RecentlyUsed

# With fewer operations and no weights, a handover costs as much as a device saves.
_FEWEST_OPERATIONS = 4
_LARGE_WEIGHTS = 2**10
# Compiling for smaller inputs pays only if their shapes come again.
_LARGE_INPUT_BYTES = 2**16
_MOST_SHAPES_SEEN = 1024


def waits_for_shapes(node: Node) -> bool:
    """Whether it is DYNAMIC for no other reason than the shapes of its inputs."""
    form = node.wiring.form
    given = [(slot, t) for slot, t in zip(form.inputs, node.inputs, strict=True) if not t.omitted]
    return (
        node.state is State.DYNAMIC
        and form.definition.shape is not None
        and not form.definition.reads_only_shapes
        and any(tensor.known_shape is None for _, tensor in given)
        and all(t.value is not None for slot, t in given if isinstance(slot, Scalar | Param))
    )


def are_worth_deferring(nodes: Sequence[Node]) -> bool:
    constants = (t for node in nodes for t in node.inputs if t.value is not None)
    return len(nodes) >= _FEWEST_OPERATIONS or any(t.size > _LARGE_WEIGHTS for t in constants)


class Deferred(Plan):
    """For a partition whose nodes all wait for shapes, in a graph that is `resolved`."""

    def __init__(
        self, partition: Partition, resolved: Resolved, prepare: Callable[[Resolved], Pipeline]
    ) -> None:
        # This also makes the constants the partition's own.
        self._interpreter = reference_device().prepare(partition, Options())
        self.steps = self._interpreter.steps
        self._partition, self._prepare = partition, prepare
        inputs, outputs = (tuple(t.index for t in end) for end in partition[1:])
        self._graph = dataclasses.replace(resolved.graph, inputs=inputs, outputs=outputs)
        self._tensors = resolved.tensors
        self._pipelines: RecentlyUsed[Pipeline] = RecentlyUsed()
        self._seen: set[tuple[Shape, ...]] = set()

    def compiled_stages(self) -> list[Stage]:
        return [stage for pipeline in self._pipelines.values() for stage in pipeline.stages]

    def bind(self, sources: Sequence[Source | None], sinks: Sequence[Sink]) -> Run:
        given = [source for source in sources if source]
        pipeline = self._pipeline(given) if len(given) == len(sources) else None
        return (pipeline or self._interpreter).bind(sources, sinks)

    def _pipeline(self, sources: Sequence[Source]) -> Pipeline | None:
        shapes = tuple(source.shape for source in sources)
        if pipeline := self._pipelines.get(shapes):
            return pipeline
        size = sum(byte_size(source.type.code, source.shape) for source in sources)
        if size <= _LARGE_INPUT_BYTES and shapes not in self._seen:
            if len(self._seen) >= _MOST_SHAPES_SEEN:
                self._seen.clear()
            self._seen.add(shapes)
            return None
        if resolved := self._with_shapes(shapes):
            pipeline = self._prepare(resolved)
            self._pipelines.add(shapes, pipeline, pipeline.own_bytes)
        return pipeline

    def _with_shapes(self, shapes: Sequence[Shape]) -> Resolved | None:
        """None if they show a mistake, which the interpreter then reports."""
        pairs = zip(self._partition.inputs, shapes, strict=True)
        known, nodes = {tensor.index: tensor.shaped(shape) for tensor, shape in pairs}, []
        for waiting in self._partition.nodes:
            inputs = [known.get(tensor.index, tensor) for tensor in waiting.inputs]
            nodes.append(node := resolve(waiting.wiring._replace(inputs=inputs)))
            if node.state is not State.READY:
                return None
            known |= {tensor.index: tensor for tensor in node.outputs}
        return Resolved(self._graph, nodes, [known.get(t.index, t) for t in self._tensors])

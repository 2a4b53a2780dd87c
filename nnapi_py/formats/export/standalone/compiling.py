"""A whole model as one image of nnapi-cpu, or the reasons why it cannot be one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnapi_py.devices.cpu.compiler import compile_image
from nnapi_py.devices.cpu.device import CpuDevice
from nnapi_py.devices.cpu.image import Image
from nnapi_py.devices.cpu.target import Target
from nnapi_py.devices.interface import CONTROL_FLOW, Control, Device, Partition
from nnapi_py.devices.registry import reference_device
from nnapi_py.devices.weights import WeightStore
from nnapi_py.formats.model_file import ModelFile, Port
from nnapi_py.formats.sizes import realistic_shapes
from nnapi_py.ir.dtypes import Shape
from nnapi_py.ir.errors import bad_data, show_shape
from nnapi_py.operations.node import Node
from nnapi_py.operations.resolution import Resolved, resolve_graph
from nnapi_py.runtime.partitioning import partition, submodels

Groups = Sequence[tuple[Device | None, Partition]]
_CPU = CpuDevice()
_CHANGING_SHAPES = "the shapes of its results depend on its data"


class Compiled(NamedTuple):
    """The positions count the graph's inputs, then its outputs, each with the state at the end."""

    file: ModelFile
    image: Image
    shapes: list[Shape | None]  # By position. None for an input that is omitted.
    buffers: list[int]  # The position of each buffer that the plan takes.

    @property
    def ports(self) -> list[Port]:
        """By position, with their sizes fixed."""
        ported = self.file.with_state_as_ports()
        pairs = zip((*ported.inputs, *ported.outputs), self.shapes, strict=True)
        return [p if s is None else p._replace(type=p.type._replace(dims=s)) for p, s in pairs]


def compile_model(file: ModelFile, target: Target) -> Compiled:
    """The graph must have been validated. Its ports may fix sizes that it leaves open."""
    graph, shapes = file.graph, _input_shapes(file)
    resolved = resolve_graph(graph, shapes)
    groups = _partition(resolved)
    if lines := _listing(_obstacles(groups)):
        heading = "a standalone export runs on nnapi-cpu alone, which cannot take"
        raise bad_data("\n  ".join([heading, *lines]))
    ((_, whole),) = groups
    with np.errstate(all="ignore"):
        image = compile_image(whole, target, WeightStore(), Control())
    positions = {index: n for n, index in enumerate((*graph.inputs, *graph.outputs))}
    buffers = [positions[tensor.index] for tensor in (*whole.inputs, *whole.outputs)]
    results = [resolved.tensors[index].shape for index in graph.outputs]
    _require_steady_state(file, shapes, results)
    recorded = zip(file.recorded_inputs or (), shapes, strict=False)
    if any(array is not None and array.shape != shape for array, shape in recorded):
        file = replace(file, recorded_inputs=None, recorded_outputs=None)
    return Compiled(file, image, [*shapes, *results], buffers)


def _input_shapes(file: ModelFile) -> list[Shape | None]:
    ports = file.with_state_as_ports().inputs
    shapes = realistic_shapes(file)
    if file.recorded_inputs:
        shapes[: len(file.inputs)] = [
            None if array is None else port.type.shape or array.shape
            for port, array in zip(file.inputs, file.recorded_inputs, strict=True)
        ]
        return shapes
    for port, shape in zip(ports, shapes, strict=True):
        if shape is None:
            raise bad_data(f"input {port.name!r} is {port}; give it one with --shape")
    return shapes


def _require_steady_state(
    file: ModelFile, inputs: Sequence[Shape | None], outputs: Sequence[Shape]
) -> None:
    read = dict(zip((v.name for v in file.state_inputs), inputs[len(file.inputs) :], strict=True))
    for variable, shape in zip(file.state_outputs, outputs[len(file.outputs) :], strict=True):
        if (before := read.get(variable.name, shape) or ()) != shape:
            raise bad_data(
                f"a call turns variable {variable.name!r} from {show_shape(before)} into "
                f"{show_shape(shape)}, but a standalone export has fixed shapes"
            )


def _partition(resolved: Resolved) -> Groups:
    return partition(resolved, [_CPU, reference_device()])


def _obstacles(groups: Groups, around: str = "") -> Iterator[tuple[Node, str, str]]:
    """Each node that nnapi-cpu lacks, the IF or WHILE that it is in, and the reason."""
    for node in (node for owner, part in groups if owner is not _CPU for node in part.nodes):
        if node.error:
            yield node, around, f"it would fail: {node.error}"
        elif node.op in CONTROL_FLOW:
            yield from list(_obstacles_within(node)) or [(node, around, _CHANGING_SHAPES)]
        else:
            yield node, around, str(_CPU.refusal(node))


def _obstacles_within(node: Node) -> Iterator[tuple[Node, str, str]]:
    shapes = [tensor.known_shape for tensor in node.args["values"] or ()]
    for graph in dict.fromkeys(submodels(node)):
        pairs = zip(graph.input_types, shapes, strict=True)
        if all(shape is not None and declared.admits(shape) for declared, shape in pairs):
            yield from _obstacles(_partition(resolve_graph(graph, shapes)), f" in {node}")


def _listing(obstacles: Iterator[tuple[Node, str, str]]) -> list[str]:
    """One line for all the nodes of a kind that have the same reason."""
    alike: dict[tuple[object, str, str], list[Node]] = {}
    for node, around, reason in obstacles:
        alike.setdefault((node.op, around, reason), []).append(node)
    lines = []
    for (_, around, reason), (first, *others) in alike.items():
        more = f", and likewise {', '.join(str(n.index) for n in others)}" if others else ""
        lines.append(f"{first}{more}{around}: {reason}")
    return lines

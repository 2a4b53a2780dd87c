"""What is held to the reference: devices here, or the tensors that a phone saved."""

import contextlib
import functools
import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from nnapi_py.api.runner import Inputs
from nnapi_py.cli.comparison.drift import Tensors, record
from nnapi_py.cli.comparison.visits import Visit
from nnapi_py.devices.interface import CONTROL_FLOW, Device, Options, Plan
from nnapi_py.formats.export.saved_tensors import SavedTensors
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import Op
from nnapi_py.ir.errors import NnapiError
from nnapi_py.ir.graph import Graph
from nnapi_py.ir.limits import MAX_OPERANDS
from nnapi_py.operations.node import Node, State
from nnapi_py.runtime.partitioning import placed


class Subject(ABC):
    name: str
    # Whether its own tensors show what float16 does. Otherwise a run in float16 is simulated.
    is_phone: bool

    @abstractmethod
    def record(self, graph: Graph, inputs: Inputs) -> Tensors:
        """Those of a run in which each operation reads the results of the ones before."""

    @abstractmethod
    def obstacle(self, visit: Visit) -> str | None:
        """Why this operation cannot be judged, if it cannot."""

    @abstractmethod
    def attempt(self, visit: Visit) -> tuple[Visit, list[Array]]:
        """The inputs that it had for the operation, and its results."""

    def name_for(self, node: Node) -> str:
        return self.name

    def may_use_float16(self, node: Node) -> bool:
        """In a model that is relaxed."""
        return True

    def has_tried_float16(self) -> bool:
        """Whether the comparison of a relaxed model is known to have computed in float16."""
        return False


class Devices(Subject):
    """Each operation goes to the first that takes it, whole or in parts."""

    def __init__(self, devices: Sequence[Device], relaxed: bool) -> None:
        self.name = " and ".join(device.name for device in devices)
        self.is_phone = any(device.is_vendor_driver for device in devices)
        self._devices = devices
        self._relaxed = relaxed
        self._place = functools.cache(self._find_place)
        self._plans: dict[Node, Plan] = {}  # Of referenced models, which may run many times.
        self._recorded: Tensors = {}
        self._failed: set[int] = set()  # Operations of the main model.
        self._has_run_in_half = False

    def record(self, graph: Graph, inputs: Inputs) -> Tensors:
        self._recorded = record(graph, inputs, self._compute)
        return self._recorded

    def obstacle(self, visit: Visit) -> str | None:
        node = visit.node
        if node.op in CONTROL_FLOW:
            return "the runtime itself runs it"
        if node.state is State.PENDING:
            return "its shapes keep changing"
        return None if self._place(node) else self._devices[0].refusal(node) or "it is split up"

    def attempt(self, visit: Visit) -> tuple[Visit, list[Array]]:
        node = visit.node
        recorded = visit.model == 0 and node.outputs[0].index in self._recorded
        if self.is_phone and recorded and node.index not in self._failed:
            return _as_recorded(visit, self._recorded)  # Simulating float16 again would be slow.
        return visit, self._run(visit)

    def name_for(self, node: Node) -> str:
        place = self._place(node)
        return place[0].name if place else self.name

    def may_use_float16(self, node: Node) -> bool:
        place = self._place(node)
        return not self.is_phone or bool(place and place[0].computes_in_half)

    def has_tried_float16(self) -> bool:
        return not self.is_phone or self._has_run_in_half

    def _find_place(self, node: Node) -> tuple[Device, list[Node]] | None:
        for device in self._devices:
            if parts := placed(node, [device], itertools.count(MAX_OPERANDS)):
                return device, [part for _, part in parts]
        return None

    def _run(self, visit: Visit) -> list[Array]:
        plan, place = self._plans.get(visit.node), self._place(visit.node)
        assert place
        if plan is None:
            device, nodes = place
            self._has_run_in_half |= device.computes_in_half
            with np.errstate(all="ignore"):
                plan = device.prepare(visit.part._replace(nodes=nodes), Options(self._relaxed))
        if visit.model:
            self._plans[visit.node] = plan
        return visit.run(plan)

    def _compute(self, visit: Visit) -> list[Array]:
        if not self.obstacle(visit):
            with contextlib.suppress(NnapiError):  # It is reported when the operation is judged.
                return self._run(visit)
            if visit.model == 0:
                self._failed.add(visit.node.index)
        return visit.on_reference()


class SavedRun(Subject):
    is_phone = True

    def __init__(self, saved: SavedTensors) -> None:
        self.name = " and ".join(saved.devices) or "the phone"
        self._saved = saved

    def record(self, graph: Graph, inputs: Inputs) -> Tensors:
        return self._saved

    def obstacle(self, visit: Visit) -> str | None:
        if visit.model:
            return "a phone shows no tensor of a referenced model"
        return "its results are random" if visit.node.op is Op.RANDOM_MULTINOMIAL else None

    def attempt(self, visit: Visit) -> tuple[Visit, list[Array]]:
        return _as_recorded(visit, self._saved)

    def name_for(self, node: Node) -> str:
        return self.name if len(self._saved.devices) == 1 else "the phone"


def _as_recorded(visit: Visit, tensors: Tensors) -> tuple[Visit, list[Array]]:
    """With the inputs that the operation really had, so that drift is not taken for a fault."""
    inputs = [tensors.get(index, array) for index, array in visit.values.items()]
    return visit._replace(inputs=inputs), [tensors[tensor.index] for tensor in visit.node.outputs]

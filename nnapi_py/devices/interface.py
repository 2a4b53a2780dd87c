"""The whole contract between the runtime and a device."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from nnapi_py.devices.transfer import DeviceTensor, Sink, Source
from nnapi_py.devices.weights import WeightStore
from nnapi_py.ir.buffer import is_borrowed
from nnapi_py.ir.enums import DeviceType, FeatureLevel, Op, Preference, Priority, Result, Type
from nnapi_py.ir.errors import NnapiError, one_of
from nnapi_py.ir.operand_type import OperandType
from nnapi_py.operations.node import Node, State
from nnapi_py.operations.tensor import Tensor

CONTROL_FLOW = (Op.IF, Op.WHILE)
DEFAULT_LOOP_TIMEOUT = 2_000_000_000
MAXIMUM_LOOP_TIMEOUT = 15_000_000_000


class Partition(NamedTuple):
    """Nodes for one device, in an order in which they can run.

    Only the reference is given nodes that are not READY. Constants, folded ones included, are in
    the nodes and may borrow the caller's memory: a plan copies or packs what it keeps. An output
    may be read inside the partition too, and a node may write a tensor that nothing reads.

    IF and WHILE are READY only for a device that takes all of their models, with fixed shapes.
    The `params` then has a partition for each model, with all its inputs and outputs in order.
    """

    nodes: Sequence[Node]
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]

    def referenced(self) -> list["Partition"]:
        return [model for node in self.nodes if node.op in CONTROL_FLOW for model in node.params]

    def singly(self) -> list["Partition"]:
        """One for each node, with all its outputs, even those that nothing reads."""
        variables = {t.index for t in self.inputs} | {
            t.index for n in self.nodes for t in n.outputs
        }
        reads = ({t.index: t for t in n.inputs if t.index in variables} for n in self.nodes)
        pairs = zip(self.nodes, reads, strict=True)
        return [Partition([node], list(read.values()), node.outputs) for node, read in pairs]

    def own_constants(self) -> list[Tensor]:
        """The constants, for a plan that keeps them as they are.

        A borrowed value is replaced with a copy, which then serves every partition that reads it.
        """
        tensors = {t.index: t for node in self.nodes for t in node.inputs if t.value is not None}
        for tensor in tensors.values():
            if tensor.value is not None and is_borrowed(tensor.value):
                tensor.value = tensor.value.copy()
        return list(tensors.values())


class StepLabel(NamedTuple):
    """What a profile says of one step of a plan."""

    name: str
    operations: tuple[int, ...]  # The indices of those it covers. A transfer covers none.


class Control:
    """What one run must heed and report. A run with nothing of the kind gets None."""

    __slots__ = ("deadline", "loop_timeout", "measure", "step_times")

    def __init__(
        self,
        deadline: int | None = None,
        measure: bool = False,
        loop_timeout: int = DEFAULT_LOOP_TIMEOUT,
    ) -> None:
        self.deadline = deadline  # On the clock of time.monotonic_ns, which is CLOCK_MONOTONIC.
        self.loop_timeout = loop_timeout  # The nanoseconds that each WHILE may take.
        self.measure = measure
        # If `measure`, a run appends the nanoseconds of each step, by the device's own timers.
        self.step_times: list[tuple[StepLabel, int]] = []

    def check_deadline(self) -> None:
        if self.deadline is not None and time.monotonic_ns() >= self.deadline:
            raise missed_deadline()


def missed_deadline() -> NnapiError:
    return NnapiError(Result.MISSED_DEADLINE_TRANSIENT, "the timeout ran out, so the work stopped")


def endless_loop(timeout: int) -> NnapiError:
    message = f"the loop was still running after {timeout / 1e9:g} s, its timeout"
    if timeout < MAXIMUM_LOOP_TIMEOUT:
        message += f"; Execution_setLoopTimeout allows up to {MAXIMUM_LOOP_TIMEOUT / 1e9:g} s"
    return NnapiError(Result.MISSED_DEADLINE_TRANSIENT, message)


@dataclass(frozen=True)
class Options:
    """What the client asked of the compilation, and what its plans share."""

    relaxed: bool = False
    preference: Preference = Preference.FAST_SINGLE_ANSWER
    priority: Priority = Priority.MEDIUM
    cache_directory: str | None = None  # It need not exist.
    cache_token: bytes = b""
    control: Control = field(default_factory=Control)  # `prepare` checks its deadline as it goes.
    weights: WeightStore = field(default_factory=WeightStore)


Run = Callable[[Control | None], None]


class Plan(ABC):
    """A prepared partition. It is immutable: many threads bind and run it at once."""

    steps: Sequence[StepLabel]
    own_bytes = 0  # The memory that it holds, beyond what is in the store of weights.
    # Each input and output that may be one buffer, of which a run then writes only what changes.
    # A run that fails on its data has not changed that buffer.
    updates: Sequence[tuple[int, int]] = ()

    @abstractmethod
    def bind(self, sources: Sequence[Source | None], sinks: Sequence[Sink]) -> Run:
        """Tie the plan to its inputs and outputs, given in the order of the partition.

        The run may be called many times, one at a time, and reads the sources anew each time.
        It checks the deadline between steps, and raises NnapiError if it fails. Only the
        reference meets a source that is None, for an omitted input.
        """


class Device(ABC):
    name: str
    type: DeviceType
    version: str
    # For each operation that it may take, the types that the signature's T may have.
    operations: Mapping[Op, Collection[Type]]
    # Those of NNAPI's operations whose wide signatures it knows too, such as a hybrid layer's.
    wide_forms: Collection[Op] = ()
    has_control_flow = False  # Whether its plans can hold IF and WHILE.
    feature_level = FeatureLevel.L8
    # As on Android, a vendor's driver supports only the operations that it has itself, even where
    # the runtime would fold one or run its control flow.
    is_vendor_driver = False
    computes_in_half = False  # Whether it computes a relaxed model in float16.

    def cost(self, preference: Preference) -> float:
        """Its time, or its power if that is preferred, as a multiple of the CPU's."""
        return 1

    def refusal(self, node: Node) -> str | None:
        """Why this device cannot run a node, or None if it can.

        The answer for a PENDING node rests on its types, and is asked again for actual shapes.
        Under LiteRT's rules a tensor may be a scalar, be empty or have any rank.
        """
        if node.op not in self.operations:
            return f"it has no {node.op.name}"
        if not (node.wiring.form.signature.is_nnapi or node.op in self.wide_forms):
            return f"it has {node.op.name} only in NNAPI's form"
        t, types = node.wiring.form.t, self.operations[node.op]
        if t not in types:
            names = one_of(code.name for code in sorted(types))
            return f"it has {node.op.name} for {names}, not {t.name}"
        if node.state is State.PENDING:
            return None
        return self.limitation(node) if node.state is State.READY else node.state.value

    def limitation(self, node: Node) -> str | None:
        """What else keeps a READY node, whose operation and type are listed, off this device."""
        return None

    @abstractmethod
    def prepare(self, partition: Partition, options: Options) -> Plan:
        """NumPy's floating-point errors are ignored meanwhile."""

    def allocate(self, declared: OperandType) -> DeviceTensor | None:
        """A tensor of a fully known type in the device's own memory, if it has any."""
        return None

    def wait(self) -> None:  # noqa: B027  Most devices are always there.
        """Raise NnapiError if the device can no longer be used."""

    def close(self) -> None:  # noqa: B027
        """The process is exiting: end any work that the exit handlers of a driver would break."""

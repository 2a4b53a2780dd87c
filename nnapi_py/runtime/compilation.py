"""A model with the choices that it is compiled with."""

import time
from collections.abc import Sequence
from dataclasses import replace

from nnapi_py.devices.interface import Control, Device, Options
from nnapi_py.devices.registry import by_preference, default_devices
from nnapi_py.devices.weights import WeightStore
from nnapi_py.ir.enums import Preference, Priority
from nnapi_py.ir.errors import as_nnapi_error, bad_data, bad_state, count_of
from nnapi_py.ir.operand_type import OperandType, byte_size
from nnapi_py.runtime import capture, log
from nnapi_py.runtime.codes import check_index, decode
from nnapi_py.runtime.executable import DeviceChoice, Executable
from nnapi_py.runtime.model import Model
from nnapi_py.runtime.partitioning import Support

# A cache line. No device needs it, but vector loads are fastest with it.
_PREFERRED_BYTES = 64


def check_devices(devices: Sequence[Device]) -> None:
    if not devices:
        raise bad_data("the list of devices is empty; it needs at least one")
    for position, device in enumerate(devices):
        if device in devices[:position]:
            raise bad_data(f"device {position} is {device.name} again; list each device once")


def supported_operations(model: Model, devices: Sequence[Device]) -> list[bool]:
    """In the order in which the operations were added."""
    nodes = sorted(model.resolved.nodes, key=lambda node: node.index)
    check_devices(devices)
    support = Support(devices)
    return [support.obstacle(node) is None for node in nodes]


def _length(declared: OperandType) -> int:
    return 0 if declared.shape is None else byte_size(declared.code, declared.shape)


class Compilation:
    def __init__(
        self,
        model: Model,
        devices: Sequence[Device] | None = None,
        weights: WeightStore | None = None,
    ) -> None:
        """Compilations of models that have constants in common may share their `weights`."""
        if devices is not None:
            check_devices(devices)
        self._resolved = model.resolved
        graph = model.graph
        self.dialect = graph.dialect
        self.input_types, self.output_types = graph.input_types, graph.output_types
        # The lengths of buffers without padding, which are 0 where a shape is not fully known.
        self.input_lengths = list(map(_length, self.input_types))
        self.output_lengths = list(map(_length, self.output_types))
        self.optional_outputs = model.resolved.optional_outputs()
        self.output_names = [f"output {position}" for position in range(len(graph.outputs))]
        self.identity = object()
        self._chosen = devices
        self.weights = weights or WeightStore()
        self._options = Options(relaxed=graph.relaxed, weights=self.weights)
        self._timeout = 0
        self._warned: set[str] = set()
        self._closed = False
        self._executable: Executable | None = None
        self.recorder: capture.Recorder | None = None  # Until an execution takes it.

    @property
    def executable(self) -> Executable:
        if self._executable is None:
            problem = "failed" if self._closed else "is not finished; call Compilation_finish"
            raise bad_state(f"the compilation {problem}")
        return self._executable

    @property
    def succeeded(self) -> bool:
        return self._executable is not None

    def warn_once(self, subject: str, message: str) -> None:
        """Clients make an execution for every frame, with the same mistake in each."""
        if subject not in self._warned:
            self._warned.add(subject)
            log.warning(f"{subject} {message}")

    def require_one_device(self, feature: str) -> None:
        if self._chosen is None or len(self._chosen) != 1:
            given = count_of(len(self._chosen), "device") if self._chosen else "the default devices"
            raise bad_data(
                f"{feature} needs a compilation made by createForDevices for exactly one device; "
                f"this one is for {given}"
            )

    def set_preference(self, code: int) -> None:
        self.require_open()
        self._options = replace(
            self._options, preference=decode(Preference, code, "the preference")
        )

    def set_priority(self, code: int) -> None:
        self.require_open()
        self._options = replace(self._options, priority=decode(Priority, code, "the priority"))

    def set_caching(self, directory: str, token: bytes) -> None:
        self.require_open()
        self._options = replace(self._options, cache_directory=directory, cache_token=token)

    def set_timeout(self, nanoseconds: int) -> None:
        self.require_open()
        self.require_one_device("a timeout")
        self._timeout = nanoseconds

    def finish(self) -> None:
        self.require_open()
        self._closed = True
        control = Control(time.monotonic_ns() + self._timeout) if self._timeout else None
        devices = by_preference(self._chosen or default_devices(), self._options.preference)
        resolved, graph = self._resolved, self._resolved.graph
        del self._resolved  # This frees the folded constants that no plan reads.
        try:
            # The last device is the one most likely to say yes, which ends the question.
            if obstacle := Support(devices[::-1]).first_obstacle(resolved):
                raise bad_data(obstacle)
            choice = DeviceChoice(devices, self._options, recovers=self._chosen is None)
            self._executable = Executable(resolved, choice, control)
        except Exception as error:
            capture.refused(lambda: graph, "Compilation_finish", (), as_nnapi_error(error))
            raise
        self.recorder = capture.compiled(graph)

    def preferred_bytes(self, side: str, index: int) -> int:
        """Both the alignment and the padding that an input or output does best with."""
        graph = self.executable.graph
        check_index(index, len(graph.inputs if side == "input" else graph.outputs), side)
        return _PREFERRED_BYTES

    def require_open(self) -> None:
        if self._closed:
            raise bad_state(
                "Compilation_finish was called, so the compilation can no longer change"
            )

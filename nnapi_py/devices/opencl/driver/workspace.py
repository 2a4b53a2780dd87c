"""What one run needs to itself: a queue, kernel objects and buffers for its tensors."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import pyopencl as cl

from nnapi_py.devices.interface import Control, StepLabel
from nnapi_py.devices.opencl.driver.launcher import Launcher
from nnapi_py.devices.opencl.driver.session import Session
from nnapi_py.devices.opencl.driver.tensor import OpenCLTensor
from nnapi_py.devices.opencl.schedule import Allocation, DeviceTensor, Launch
from nnapi_py.devices.transfer import Sink, Source

UPLOAD = StepLabel("upload", ())
DOWNLOAD = StepLabel("download", ())


class Blueprint(NamedTuple):
    """What all workspaces of a plan have in common."""

    stages: Sequence[tuple[StepLabel, Sequence[Launch]]]
    inputs: Sequence[DeviceTensor]
    outputs: Sequence[DeviceTensor]
    constants: Mapping[Allocation, cl.Buffer]
    buffer_numbers: Mapping[Allocation, int]
    buffer_sizes: Sequence[int]
    group_size: int


@contextlib.contextmanager
def drained(queue: cl.CommandQueue) -> Iterator[None]:
    """Leave no kernel running behind an error, when the caller is free to use its memory again."""
    try:
        yield
    except BaseException:
        with contextlib.suppress(cl.Error):
            queue.finish()
        raise


def wait_for(events: Sequence[cl.Event]) -> None:
    """Unlike clFinish, this fails if any of the commands did."""
    if events:
        cl.wait_for_events(events)


class Workspace:
    def __init__(self, session: Session, blueprint: Blueprint) -> None:
        self._session = session
        self._blueprint = blueprint
        self._queues = {False: session.new_queue()}  # By whether they keep times, which costs.
        buffers = [session.new_buffer(size) for size in blueprint.buffer_sizes]
        self._buffers = {
            allocation: buffers[n] for allocation, n in blueprint.buffer_numbers.items()
        }
        self._buffers.update(blueprint.constants)
        self._launcher = Launcher(session, blueprint.group_size)

    def rehearse(self) -> None:
        """Have the driver do now what it would put off until the first run."""
        queue, enqueue = self._queues[False], self._launcher.enqueue
        launches = (launch for _, stage in self._blueprint.stages for launch in stage)
        with drained(queue):
            wait_for([enqueue(queue, launch, self._buffers, idle=True) for launch in launches])

    def run(
        self, sources: Sequence[Source], sinks: Sequence[Sink], control: Control | None
    ) -> None:
        timed = control is not None and control.measure
        if timed not in self._queues:
            self._queues[timed] = self._session.new_queue(timed)
        queue = self._queues[timed]
        with drained(queue):
            if control:
                control.check_deadline()
            inputs, uploads = self._upload(queue, sources, sinks)
            outputs = [
                _resident(sink) or self._own(queue, value)
                for value, sink in zip(self._blueprint.outputs, sinks, strict=True)
            ]
            stages = self._compute(queue, [*inputs, *outputs], control)
            downloads = _download(outputs, sinks)
        if control and timed:
            for step, events in [(UPLOAD, uploads), *stages, (DOWNLOAD, downloads)]:
                nanoseconds = sum(event.profile.end - event.profile.start for event in events)
                control.step_times.append((step, nanoseconds))

    def _own(self, queue: cl.CommandQueue, value: DeviceTensor) -> OpenCLTensor:
        return OpenCLTensor(
            self._session.health, queue, self._buffers[value.allocation], value.layout
        )

    def _upload(
        self, queue: cl.CommandQueue, sources: Sequence[Source], sinks: Sequence[Sink]
    ) -> tuple[list[OpenCLTensor], list[cl.Event]]:
        tensors, events = [], []
        for value, source in zip(self._blueprint.inputs, sources, strict=True):
            resident = _resident(source)
            if resident and not any(sink.storage is resident for sink in sinks):
                tensors.append(resident)
                continue
            tensors.append(tensor := self._own(queue, value))
            if resident:  # This run will overwrite it, and kernels do not work in place.
                events.append(cl.enqueue_copy(queue, tensor.buffer, resident.buffer))
            else:
                source.send_to(tensor)
                events.append(tensor.last_transfer)
        return tensors, events

    def _compute(
        self, queue: cl.CommandQueue, ends: Sequence[OpenCLTensor], control: Control | None
    ) -> list[tuple[StepLabel, list[cl.Event]]]:
        buffers, enqueue = self._buffers.copy(), self._launcher.enqueue
        values = (*self._blueprint.inputs, *self._blueprint.outputs)
        for value, tensor in zip(values, ends, strict=True):
            buffers[value.allocation] = tensor.buffer
        stages: list[tuple[StepLabel, list[cl.Event]]] = []
        for step, launches in self._blueprint.stages:
            if control and control.deadline is not None:
                # Queued work cannot be withdrawn, so stay only one step ahead of the device.
                if len(stages) > 1:
                    wait_for(stages[-2][1])
                control.check_deadline()
            stages.append((step, [enqueue(queue, launch, buffers) for launch in launches]))
        queue.finish()  # One wait, where that for the events may wake this thread for each.
        wait_for([event for _, events in stages for event in events])
        return stages


def _resident(end: Source | Sink) -> OpenCLTensor | None:
    return end.storage if isinstance(end.storage, OpenCLTensor) else None


def _download(outputs: Sequence[OpenCLTensor], sinks: Sequence[Sink]) -> list[cl.Event]:
    events = []
    for tensor, sink in zip(outputs, sinks, strict=True):
        if sink.storage is not tensor:
            sink.receive_from(tensor)
            events.append(tensor.last_transfer)
    return events

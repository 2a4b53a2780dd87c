"""A schedule with its programs built and its constants on the device."""

import functools
from collections.abc import Sequence
from typing import cast

import numpy as np
import pyopencl as cl

from nnapi_py.devices.interface import Control, Options, Plan, Run
from nnapi_py.devices.opencl.driver.faults import never_release_in_child
from nnapi_py.devices.opencl.driver.launcher import Launcher
from nnapi_py.devices.opencl.driver.session import Session
from nnapi_py.devices.opencl.driver.tensor import OpenCLTensor
from nnapi_py.devices.opencl.driver.workspace import (
    DOWNLOAD,
    UPLOAD,
    Blueprint,
    Workspace,
    drained,
    wait_for,
)
from nnapi_py.devices.opencl.host import driver_at_work
from nnapi_py.devices.opencl.schedule import Schedule, Slot, share_buffers
from nnapi_py.devices.transfer import Sink, Source


class OpenCLPlan(Plan):
    def __init__(self, session: Session, schedule: Schedule, options: Options) -> None:
        self.steps = [UPLOAD, *(step for step, _ in schedule.stages), DOWNLOAD]
        self._session = session
        launches = [launch for _, stage in schedule.stages for launch in stage]
        ends = [value.slot for value in (*schedule.inputs, *schedule.outputs)]
        numbers, sizes = share_buffers(launches, ends)
        kept = {slot for launch in launches for slot in launch.slots if slot.constant}
        session.check_room([*sizes, *(slot.byte_size for slot in kept)])
        for variant in dict.fromkeys(launch.variant for launch in (*schedule.setup, *launches)):
            options.control.check_deadline()
            with session.health.guard(f"build {variant.name}.cl"):
                session.programs.require(variant, options.cache_directory)
        options.control.check_deadline()
        with session.health.guard("prepare the model"), driver_at_work():
            self._blueprint = Blueprint(
                schedule.stages,
                schedule.inputs,
                schedule.outputs,
                _make_constants(session, schedule, kept),
                numbers,
                sizes,
                schedule.tuning.group_size,
            )
            self._idle = [Workspace(session, self._blueprint)]
            self._idle[0].rehearse()
        never_release_in_child(self)

    def bind(self, sources: Sequence[Source | None], sinks: Sequence[Sink]) -> Run:
        return functools.partial(self._run, cast(Sequence[Source], sources), sinks)

    def _run(
        self, sources: Sequence[Source], sinks: Sequence[Sink], control: Control | None
    ) -> None:
        with self._session.health.guard("run the model"):
            try:
                workspace = self._idle.pop()
            except IndexError:
                workspace = Workspace(self._session, self._blueprint)
            try:
                workspace.run(sources, sinks, control)
            finally:
                self._idle.append(workspace)


def _make_constants(session: Session, schedule: Schedule, kept: set[Slot]) -> dict[Slot, cl.Buffer]:
    """Upload the constants and run the launches that derive others from them."""
    queue = session.new_queue()
    slots = kept.union(*(launch.slots for launch in schedule.setup))
    buffers = {slot: session.new_buffer(slot.byte_size) for slot in slots}
    for value, array in schedule.uploads:
        if value.slot in buffers:
            tensor = OpenCLTensor(session.health, queue, buffers[value.slot], value.layout)
            tensor.write(array.reshape(-1).view(np.uint8))
    launcher = Launcher(session, schedule.tuning.group_size)
    with drained(queue):
        wait_for([launcher.enqueue(queue, launch, buffers) for launch in schedule.setup])
    return {slot: buffers[slot] for slot in kept}

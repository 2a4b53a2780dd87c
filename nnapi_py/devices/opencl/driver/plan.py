"""A schedule with its programs built and its constants on the device."""

import functools
from collections.abc import Sequence
from typing import cast

from nnapi_py.devices.interface import Control, Options, Plan, Run
from nnapi_py.devices.opencl.driver.constants import Constants
from nnapi_py.devices.opencl.driver.faults import never_release_in_child
from nnapi_py.devices.opencl.driver.session import Session
from nnapi_py.devices.opencl.driver.workspace import (
    DOWNLOAD,
    UPLOAD,
    Blueprint,
    Workspace,
)
from nnapi_py.devices.opencl.host import driver_at_work
from nnapi_py.devices.opencl.schedule import Schedule, share_buffers
from nnapi_py.devices.transfer import Sink, Source


class OpenCLPlan(Plan):
    def __init__(self, session: Session, schedule: Schedule, options: Options) -> None:
        self.steps = [UPLOAD, *(step for step, _ in schedule.stages), DOWNLOAD]
        self._session = session
        launches = [launch for _, stage in schedule.stages for launch in stage]
        ends = [value.allocation for value in (*schedule.inputs, *schedule.outputs)]
        numbers, sizes = share_buffers(launches, ends)
        self.own_bytes = sum(sizes)
        kept = {
            allocation
            for launch in launches
            for allocation in launch.allocations
            if allocation.constant
        }
        session.check_room([*sizes, *(allocation.byte_size for allocation in kept)])
        for variant in dict.fromkeys(launch.variant for launch in (*schedule.setup, *launches)):
            options.control.check_deadline()
            with session.health.guard(f"build {variant.name}.cl"):
                session.programs.require(variant, options.cache_directory)
        options.control.check_deadline()
        with session.health.guard("prepare the model"), driver_at_work():
            constants = Constants(session, schedule, options.weights)
            self._blueprint = Blueprint(
                schedule.stages,
                schedule.inputs,
                schedule.outputs,
                {allocation: constants.shared(allocation) for allocation in kept},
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

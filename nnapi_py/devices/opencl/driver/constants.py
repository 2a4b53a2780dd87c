"""Constants on the device. Each is uploaded or derived once, for all of a compilation's plans."""

from collections.abc import Hashable

import numpy as np
import pyopencl as cl

from nnapi_py.devices.opencl.driver.faults import never_release_in_child
from nnapi_py.devices.opencl.driver.launcher import Launcher
from nnapi_py.devices.opencl.driver.session import Session
from nnapi_py.devices.opencl.driver.tensor import OpenCLTensor
from nnapi_py.devices.opencl.driver.workspace import drained, wait_for
from nnapi_py.devices.opencl.schedule import Allocation, Schedule
from nnapi_py.devices.weights import WeightStore
from nnapi_py.ir.dtypes import ELEMENTS, Array


class _Stored:
    """A buffer in the store, which may outlive every plan."""

    def __init__(self, buffer: cl.Buffer) -> None:
        self.buffer = buffer
        never_release_in_child(self)


class Constants:
    def __init__(self, session: Session, schedule: Schedule, weights: WeightStore) -> None:
        self._session, self._weights = session, weights
        self._queue = session.new_queue()
        self._launcher = Launcher(session, schedule.tuning.group_size)
        self._uploads = {value.allocation: (value, array) for value, array in schedule.uploads}
        self._launches = {launch.allocations[-1]: launch for launch in schedule.setup}

    def shared(self, allocation: Allocation) -> cl.Buffer:
        sources, recipe = self._origin(allocation)
        layout = (self._session, recipe)
        return self._weights.get(sources, layout, lambda: _Stored(self._make(allocation))).buffer

    def _origin(self, allocation: Allocation) -> tuple[list[Array], Hashable]:
        """The arrays that it comes from, and all else that its contents depend on."""
        if allocation in self._uploads:
            value, array = self._uploads[allocation]
            return [array], (value.layout, value.type)
        variant, items, allocations, job, _ = self._launches[allocation]
        sources, recipes = zip(*map(self._origin, allocations[:-1]), strict=True)
        recipe = (variant, items, b"" if job is None else bytes(job), allocation.byte_size, recipes)
        return [array for arrays in sources for array in arrays], recipe

    def _make(self, allocation: Allocation) -> cl.Buffer:
        """What it is derived from is made anew, and not kept."""
        buffer = self._session.new_buffer(allocation.byte_size)
        if allocation in self._uploads:
            value, array = self._uploads[allocation]
            dense = np.asarray(array, ELEMENTS[value.type].dtype, order="C")
            tensor = OpenCLTensor(self._session.health, self._queue, buffer, value.layout)
            tensor.write(dense.reshape(-1).view(np.uint8))
            return buffer
        launch = self._launches[allocation]
        buffers = {each: self._make(each) for each in launch.allocations[:-1]} | {
            allocation: buffer
        }
        with drained(self._queue):
            wait_for([self._launcher.enqueue(self._queue, launch, buffers)])
        return buffer

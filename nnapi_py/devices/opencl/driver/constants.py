"""Constants on the device. Each is uploaded or derived once, for all of a compilation's plans."""

from collections.abc import Hashable

import numpy as np
import pyopencl as cl

from nnapi_py.devices.opencl.driver.faults import never_release_in_child
from nnapi_py.devices.opencl.driver.launcher import Launcher
from nnapi_py.devices.opencl.driver.session import Session
from nnapi_py.devices.opencl.driver.tensor import OpenCLTensor
from nnapi_py.devices.opencl.driver.workspace import drained, wait_for
from nnapi_py.devices.opencl.schedule import Schedule, Slot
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
        self._uploads = {value.slot: (value, array) for value, array in schedule.uploads}
        self._launches = {launch.slots[-1]: launch for launch in schedule.setup}

    def shared(self, slot: Slot) -> cl.Buffer:
        sources, recipe = self._origin(slot)
        layout = (self._session, recipe)
        return self._weights.get(sources, layout, lambda: _Stored(self._make(slot))).buffer

    def _origin(self, slot: Slot) -> tuple[list[Array], Hashable]:
        """The arrays that it comes from, and all else that its contents depend on."""
        if slot in self._uploads:
            value, array = self._uploads[slot]
            return [array], (value.layout, value.type)
        variant, items, slots, job, _ = self._launches[slot]
        sources, recipes = zip(*map(self._origin, slots[:-1]), strict=True)
        recipe = (variant, items, b"" if job is None else bytes(job), slot.byte_size, recipes)
        return [array for arrays in sources for array in arrays], recipe

    def _make(self, slot: Slot) -> cl.Buffer:
        """What it is derived from is made anew, and not kept."""
        buffer = self._session.new_buffer(slot.byte_size)
        if slot in self._uploads:
            value, array = self._uploads[slot]
            dense = np.asarray(array, ELEMENTS[value.type].dtype, order="C")
            tensor = OpenCLTensor(self._session.health, self._queue, buffer, value.layout)
            tensor.write(dense.reshape(-1).view(np.uint8))
            return buffer
        launch = self._launches[slot]
        buffers = {each: self._make(each) for each in launch.slots[:-1]} | {slot: buffer}
        with drained(self._queue):
            wait_for([self._launcher.enqueue(self._queue, launch, buffers)])
        return buffer

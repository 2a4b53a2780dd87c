"""A partition as a list of kernel launches on buffers that do not exist yet."""

from __future__ import annotations

import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from nnapi_py.devices.interface import Partition, StepLabel
from nnapi_py.devices.opencl.layout import MAX_ELEMENTS, Layout
from nnapi_py.devices.opencl.records import Record
from nnapi_py.devices.opencl.tuning import Tuning
from nnapi_py.ir.dtypes import ELEMENTS, Array, Shape
from nnapi_py.ir.enums import Result, Type
from nnapi_py.ir.errors import NnapiError, show_shape
from nnapi_py.operations.tensor import Tensor


@dataclass(eq=False)
class Allocation:
    """A place for a tensor. A constant one is filled once, and shared by all runs."""

    byte_size: int
    constant: bool = False


class DeviceTensor(NamedTuple):
    """A tensor in an allocation. Reshaping can give one allocation several layouts."""

    allocation: Allocation
    layout: Layout
    type: Type

    @property
    def opencl_type(self) -> str:
        return ELEMENTS[self.type].opencl_type

    @property
    def is_integer(self) -> bool:
        return ELEMENTS[self.type].dtype.kind != "f"


class Variant(NamedTuple):
    """kernels/NAME.cl, whose one kernel has that name too, and the macros to build it with."""

    name: str
    options: str


class Launch(NamedTuple):
    """A kernel takes the count of items, the allocations, of which the last is the output, the job
    and, if it reduces, local memory for its team.
    """

    variant: Variant
    items: int
    allocations: tuple[Allocation, ...]
    job: Record | None
    teamwork: bool  # Each item takes a whole work-group.


class Schedule:
    def __init__(self, partition: Partition, tuning: Tuning) -> None:
        self.tuning = tuning
        self.uploads: list[tuple[DeviceTensor, Array]] = []
        self.setup: list[Launch] = []  # Those that make constants from constants.
        self.stages: list[tuple[StepLabel, list[Launch]]] = []
        self._values: dict[int, DeviceTensor] = {}
        self.inputs = [self.value(tensor) for tensor in partition.inputs]
        self.outputs = [self.value(tensor) for tensor in partition.outputs]

    def begin(self, step: StepLabel) -> None:
        self.stages.append((step, []))

    def temporary(self, code: Type, shape: Shape, constant: bool = False) -> DeviceTensor:
        layout = Layout(shape, ELEMENTS[code].size, self.tuning.lanes)
        if layout.elements > MAX_ELEMENTS:
            raise NnapiError(
                Result.RESOURCE_EXHAUSTED_PERSISTENT,
                f"OpenCL needs a temporary of shape {show_shape(shape)}; the limit is "
                f"{MAX_ELEMENTS} elements",
            )
        return DeviceTensor(Allocation(layout.byte_size, constant), layout, code)

    def constant(self, code: Type, array: Array) -> DeviceTensor:
        value = self.temporary(code, array.shape, constant=True)
        self.uploads.append((value, array))
        return value

    def value(self, tensor: Tensor) -> DeviceTensor:
        """Where an operand lives. The tensor must be as stored, and not an NHWC view."""
        if tensor.index not in self._values:
            self._values[tensor.index] = (
                self.temporary(tensor.type, tensor.shape)
                if tensor.value is None
                else self.constant(tensor.type, tensor.value)
            )
        return self._values[tensor.index]

    def alias(self, tensor: Tensor, value: DeviceTensor) -> bool:
        """Let an operand be an existing value, unless it must have an allocation of its own."""
        return self._values.setdefault(tensor.index, value) is value

    def launch(
        self,
        kernel: str,
        items: int,
        values: Sequence[DeviceTensor],
        job: Record | None = None,
        macros: Mapping[str, object] | None = None,
        teamwork: bool = False,
    ) -> None:
        """IN and OUT are the types of the first and last values, unless `macros` has others."""
        first, last = values[0], values[-1]
        defined = {
            "LANES": self.tuning.lanes,
            "IN": first.opencl_type,
            "OUT": last.opencl_type,
            "INT_IN": int(first.is_integer),
            "INT_OUT": int(last.is_integer),
            "TEAMWORK": int(teamwork),
            **(macros or {}),
        }
        options = " ".join(f"-D {name}={value}" for name, value in defined.items())
        allocations = tuple(value.allocation for value in values)
        launch = Launch(Variant(kernel, options), items, allocations, job, teamwork)
        (self.setup if last.allocation.constant else self.stages[-1][1]).append(launch)


def share_buffers(
    launches: Sequence[Launch], ends: Sequence[Allocation]
) -> tuple[dict[Allocation, int], list[int]]:
    """Number the buffers of a run, reusing those of dead tensors. Gives their sizes too.

    Inputs and outputs, the `ends`, share with nothing. Constants get no number.
    """
    numbers = {allocation: number for number, allocation in enumerate(ends)}
    sizes = [allocation.byte_size for allocation in ends]
    last_use = {allocation: launch for launch in launches for allocation in launch.allocations}
    free: list[tuple[int, int]] = []  # Sizes and numbers, in order.
    for launch in launches:
        allocations = [
            allocation
            for allocation in dict.fromkeys(launch.allocations)
            if not allocation.constant
        ]
        for allocation in (allocation for allocation in allocations if allocation not in numbers):
            if not free:
                free.append((0, len(sizes)))
                sizes.append(0)
            # The tightest fit, or else the largest buffer, which then grows.
            _, number = free.pop(min(bisect.bisect(free, (allocation.byte_size,)), len(free) - 1))
            numbers[allocation], sizes[number] = number, max(sizes[number], allocation.byte_size)
        for allocation in allocations:
            if last_use[allocation] is launch and (number := numbers[allocation]) >= len(ends):
                bisect.insort(free, (sizes[number], number))
    return numbers, sizes

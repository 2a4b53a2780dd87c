"""The description from which the runtime allocates a tensor, on a device where it can."""

from nnapi_py.devices.interface import Device
from nnapi_py.ir.buffer import Buffer
from nnapi_py.ir.dtypes import ELEMENTS, Dims
from nnapi_py.ir.errors import bad_data, bad_state, op_failed, show_dims
from nnapi_py.ir.operand_type import (
    OperandType,
    byte_size,
    check_operand_type,
    dims_agree,
    merge_dims,
)
from nnapi_py.runtime.codes import check_index
from nnapi_py.runtime.compilation import Compilation
from nnapi_py.runtime.memory import MemoryRole, TensorMemory


class MemoryDesc:
    def __init__(self) -> None:
        self._roles: set[MemoryRole] = set()
        self._devices: set[Device | None] = set()  # None stands for the host.
        self._elements: OperandType | None = None  # Without dimensions.
        self._dims: Dims | None = None
        self._finished = False

    def add_role(
        self, compilation: Compilation, side: str, position: int, frequency: float
    ) -> None:
        self._require_open()
        if not compilation.succeeded:
            raise bad_data("the compilation is not finished, or it failed")
        executable = compilation.executable
        operands = executable.graph.inputs if side == "input" else executable.graph.outputs
        check_index(position, len(operands), side)
        role = MemoryRole(compilation.identity, side, position)
        if role in self._roles:
            raise bad_data(f"{side} {position} of this compilation is a role already")
        if not 0 < frequency <= 1:
            raise bad_data(f"the frequency is {frequency:g}; it must be above 0 and at most 1")
        declared = executable.graph.operands[operands[position]].type
        elements = declared.elements
        if self._elements not in (None, elements):
            raise bad_data(
                f"{side} {position} is {declared}, but the other roles are {self._type()}; type "
                "and quantisation must be the same"
            )
        self._dims = self._merge(declared.dims, elements)
        self._elements = elements
        self._roles.add(role)
        pipeline = executable.static
        self._devices |= pipeline.devices_using(operands[position]) if pipeline else {None}

    def set_dimensions(self, dims: Dims | None) -> None:
        self._require_open()
        self._dims = self._merge(dims, self._elements)

    def finish(self) -> None:
        self._require_open()
        if not self._roles:
            raise bad_data("the description has no role; add an input or output role first")
        self._finished = True

    def allocate(self) -> TensorMemory:
        if not self._finished:
            raise bad_state("the description is not finished; call MemoryDesc_finish")
        declared = self._type()
        if (shape := declared.shape) is None:
            raise op_failed(
                f"the roles and dimensions give {declared}; no device allocates memory whose "
                "shape is not fully known"
            )
        device = next(iter(self._devices)) if len(self._devices) == 1 else None
        resident = device.allocate(declared) if device else None
        storage = resident or Buffer.allocate(byte_size(declared.code, shape))
        return TensorMemory(declared, shape, frozenset(self._roles), storage)

    def _type(self) -> OperandType:
        assert self._elements is not None
        return self._elements._replace(dims=self._dims)

    def _merge(self, dims: Dims | None, elements: OperandType | None) -> Dims | None:
        if not dims_agree(self._dims, dims):
            raise bad_data(
                f"dimensions {show_dims(dims)} conflict with {show_dims(self._dims)}, which the "
                "description has so far"
            )
        merged = merge_dims(self._dims, dims)
        if elements is not None:
            if merged and not ELEMENTS[elements.code].is_tensor:
                raise bad_data(f"a role is the scalar {elements}; it cannot be {show_dims(merged)}")
            check_operand_type(elements._replace(dims=merged))
        return merged

    def _require_open(self) -> None:
        if self._finished:
            raise bad_state("the description is finished, and can no longer change")

"""Read the arrays and structs that C callers point to. Counts are checked before any read."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from nnapi_py.capi.boundary import ffi
from nnapi_py.ir.buffer import Buffer
from nnapi_py.ir.dtypes import Dims
from nnapi_py.ir.enums import Type
from nnapi_py.ir.errors import bad_data, unexpected_null
from nnapi_py.ir.limits import MAX_OPERANDS, MAX_TENSOR_BYTES
from nnapi_py.ir.operand_type import OperandType, check_rank, from_nnapi_dims
from nnapi_py.runtime.codes import decode

Pointer: TypeAlias = Any  # From cffi. It is false when it is NULL.


def require(pointer: Pointer | int, name: str) -> None:
    if not pointer:
        raise unexpected_null(name)


def read_list(pointer: Pointer, count: int, name: str) -> list[int]:
    require(pointer, name)
    if count > MAX_OPERANDS:
        raise bad_data(f"{name} has {count} entries; the limit is {MAX_OPERANDS}")
    values: list[int] = ffi.unpack(pointer, count)
    return values


def read_dims(pointer: Pointer, rank: int) -> Dims | None:
    check_rank(rank)
    return from_nnapi_dims(read_list(pointer, rank, "dimensions")) if rank else None


def read_operand_type(pointer: Pointer) -> OperandType:
    rank, dims = pointer.dimensionCount, pointer.dimensions
    if bool(rank) != bool(dims):
        raise bad_data(
            f"dimensionCount is {rank}, but dimensions is {'not ' if dims else ''}NULL; it must be "
            "NULL exactly when the count is 0"
        )
    code = decode(Type, pointer.type, "the operand type")
    return OperandType(code, read_dims(dims, rank), pointer.scale, pointer.zeroPoint)


def optional_buffer(address: int, length: int) -> Buffer | None:
    """NULL with a length of 0 stands for an omitted value."""
    if not address:
        if length:
            raise unexpected_null(f"the buffer of {length} bytes")
        return None
    if length > MAX_TENSOR_BYTES:
        raise bad_data(f"the length is {length} bytes; the limit is {MAX_TENSOR_BYTES}")
    return Buffer(address, length)


class LazyArray(Sequence[Any]):
    """A C array that is read only once its length has been accepted."""

    def __init__(self, pointer: Pointer, count: int) -> None:
        self._pointer = pointer
        self._count = count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return ffi.unpack(self._pointer, self._count)[index]

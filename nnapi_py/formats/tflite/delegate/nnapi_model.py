"""The NNAPI model of one partition, with the operand types that the delegate would choose."""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np

from nnapi_py.formats.tflite.delegate.operator import Operator, quantization
from nnapi_py.formats.tflite.records import FileTensor, Unsupported
from nnapi_py.ir.dtypes import ELEMENTS, Array, Shape
from nnapi_py.ir.enums import FeatureLevel, Op, Type
from nnapi_py.ir.errors import bad_data
from nnapi_py.ir.graph import Graph, Operand, Operation, Role
from nnapi_py.ir.operand_type import OperandType, check_operand_type, from_nnapi_dims
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.validation import validate, wire
from nnapi_py.runtime.constants import per_channel

SIGNED, UNSIGNED = Type.TENSOR_QUANT8_ASYMM_SIGNED, Type.TENSOR_QUANT8_ASYMM
SYMMETRIC, PER_CHANNEL = Type.TENSOR_QUANT8_SYMM, Type.TENSOR_QUANT8_SYMM_PER_CHANNEL
_CODES = {
    "bool": Type.TENSOR_BOOL8,
    "float16": Type.TENSOR_FLOAT16,
    "float32": Type.TENSOR_FLOAT32,
    "int16": Type.TENSOR_QUANT16_SYMM,
    "int32": Type.TENSOR_INT32,
    "uint8": UNSIGNED,
}
_SCALAR_CODES = {bool: Type.BOOL, int: Type.INT32, float: Type.FLOAT32}


class Index(int):
    """That of an operand. Any other number among an operation's inputs is a scalar's value."""


class NnapiModel:
    """`level` is the one that the delegate builds for, and `runtime` the phone's own."""

    def __init__(self, level: int, runtime: FeatureLevel) -> None:
        self.level = level
        self.runtime = runtime
        self.owners: list[Operator] = []  # For each operation.
        self.expanded: set[int] = set()  # The tensors that the delegate computes by itself.
        self._operands: list[Operand] = []
        self._operations: list[Operation] = []
        self._of_tensor: dict[int, Index] = {}

    @contextlib.contextmanager
    def adding(self, operator: Operator) -> Iterator[None]:
        """The operations that are added meanwhile belong to this operator."""
        try:
            yield
        finally:
            self.owners += [operator] * (len(self._operations) - len(self.owners))

    def tensor(
        self, operator: Operator, index: int, int8: Type, scalar_as_vector: bool = False
    ) -> Index:
        """A tensor keeps the type that its first use in the partition gave it."""
        if index not in self._of_tensor:
            tensor = operator.tensors[index]
            declared = operand_type(tensor, int8)
            if scalar_as_vector and not tensor.shape:
                declared = declared._replace(dims=(1,))
            if not operator.tensors.is_constant(index):
                self._of_tensor[index] = self.operand(declared)
            else:
                self._of_tensor[index] = self._file_constant(operator, index, declared)
        return self._of_tensor[index]

    def _file_constant(self, operator: Operator, index: int, declared: OperandType) -> Index:
        if declared.shape is None:
            name = operator.tensors[index].name
            raise bad_data(f"the constant {name!r} has no dimensions, and NNAPI needs them")
        if declared.code is Type.TENSOR_FLOAT16:
            declared = declared._replace(code=Type.TENSOR_FLOAT32)
        try:
            return self.constant(declared, operator.tensors.values(index))
        except Unsupported as error:
            raise bad_data(str(error)) from None

    def operand(self, declared: OperandType, role: Role = Role.TEMPORARY) -> Index:
        check_operand_type(declared)
        self._operands.append(Operand(declared, role))
        return Index(len(self._operands) - 1)

    def constant(self, declared: OperandType, values: Array | Shape | float = 0) -> Index:
        """Only the values that decide shapes matter here, so weights may be left as zeros."""
        index = self.operand(declared)
        array = np.asarray(values).astype(declared.dtype, copy=False)
        shape = declared.shape or ()
        array = array.reshape(shape) if array.ndim else np.broadcast_to(array, shape)
        self._operands[index] = Operand(declared, Role.CONSTANT, array)
        return index

    def make_constant(self, index: Index) -> None:
        declared = self.type_of(index)
        zeros = np.broadcast_to(np.zeros((), declared.dtype), declared.shape or ())
        self._operands[index] = Operand(declared, Role.CONSTANT, zeros)

    def integers(self, values: Shape) -> Index:
        if not values:
            return self.omitted(Type.TENSOR_INT32)
        return self.constant(OperandType(Type.TENSOR_INT32, (len(values),)), values)

    def omitted(self, code: Type = Type.TENSOR_FLOAT32) -> Index:
        scale = 1.0 if "QUANT" in code.name else 0.0
        return self.operand(OperandType(code, (None,), scale), Role.OMITTED)

    def type_of(self, index: Index) -> OperandType:
        return self._operands[index].type

    def like(self, index: Index, shape: Shape | None = None) -> Index:
        """A new temporary with the type of another operand, and its shape by default."""
        declared = self.type_of(index)
        dims = declared.dims if shape is None else from_nnapi_dims(shape)
        return self.operand(declared._replace(dims=dims))

    def add(self, op: Op, inputs: Sequence[float], outputs: Sequence[Index]) -> Index:
        """Raises NnapiError where `addOperation` would fail. Returns the first output."""
        reads = [n if isinstance(n, Index) else self._scalar(n) for n in inputs]
        wiring = wire(len(self._operations), op, self._tensors(reads), self._tensors(outputs))
        validate(wiring)
        self._operations.append(Operation(op, tuple(reads), tuple(outputs)))
        return outputs[0]

    def _tensors(self, indices: Sequence[Index]) -> list[Tensor]:
        return [Tensor.of(index, self._operands[index]) for index in indices]

    def _scalar(self, value: float) -> Index:
        return self.constant(OperandType(_SCALAR_CODES[type(value)]), value)

    def graph(self) -> Graph:
        read = {index for operation in self._operations for index in operation.inputs}
        written = {index for operation in self._operations for index in operation.outputs}
        operands = list(self._operands)
        inputs = [n for n in sorted(read - written) if operands[n].role is Role.TEMPORARY]
        outputs = sorted(written - read)
        for role, indices in ((Role.INPUT, inputs), (Role.OUTPUT, outputs)):
            for index in indices:
                operands[index] = operands[index]._replace(role=role)
        return Graph(tuple(operands), tuple(self._operations), tuple(inputs), tuple(outputs))


def operand_type(tensor: FileTensor, int8: Type) -> OperandType:
    """`int8` is the type that stands for int8 here. UNSIGNED shifts the zero point."""
    code = int8 if tensor.dtype == "int8" else _CODES.get(tensor.dtype)
    if code is None:
        raise bad_data(f"tensor {tensor.name!r} is {tensor.dtype}, which NNAPI does not have")
    dims = from_nnapi_dims(tensor.shape)
    if tensor.dtype == "int8" and (tensor.scales.size > 1 or code is PER_CHANNEL):
        declared = OperandType(PER_CHANNEL, dims)
        return per_channel(declared, tensor.quantized_axis, tensor.scales.tolist())
    if ELEMENTS[code].dtype.kind in "fb" or code is Type.TENSOR_BOOL8:
        return OperandType(code, dims)
    scale, zero_point = quantization(tensor)
    if tensor.dtype == "int8" and code is UNSIGNED:
        zero_point += 128
    is_byte = tensor.dtype in ("int8", "uint8")
    return OperandType(code, dims, scale or float(is_byte), zero_point)

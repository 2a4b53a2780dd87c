"""Change the elements of a value."""

from nnapi_py.builder.builder import Builder
from nnapi_py.builder.value import Value
from nnapi_py.ir.dtypes import QUANTIZED_TYPES
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.operand_type import OperandType
from nnapi_py.operations.signature import ALL_FLOATS, ALL_INTS, FLOATS

FLOAT32 = OperandType(Type.TENSOR_FLOAT32)


def to_float(builder: Builder, x: Value) -> Value:
    """The numbers that the elements stand for. Floats of any width stay as they are."""
    return x if x.type.code in ALL_FLOATS else converted_to(builder, x, FLOAT32)


def converted_to(builder: Builder, x: Value, elements: OperandType) -> Value:
    """The same numbers in other elements. The scale of a bias means nothing here."""
    if x.elements == elements or (x.type.code is elements.code and not x.quantized):
        return x
    if elements.code in QUANTIZED_TYPES:
        source = x if x.quantized or x.type.code in FLOATS else converted_to(builder, x, FLOAT32)
        return builder.add(Op.QUANTIZE, source, out=elements)
    if x.quantized:
        real = builder.add(Op.DEQUANTIZE, x, out=elements if elements.code in FLOATS else FLOAT32)
        return converted_to(builder, real, elements)
    numbers = {x.type.code, elements.code} <= ALL_FLOATS | ALL_INTS
    return builder.add(Op.CAST if numbers else Op.CONVERT, x, out=elements)


def relabelled(builder: Builder, x: Value, elements: OperandType) -> Value:
    """The same bytes, with another scale and zero point."""
    if x.elements == elements:
        return x
    if x.data is not None:
        return Value(elements._replace(dims=x.type.dims), x.data)
    return builder.add(Op.CAST if x.type.code is elements.code else Op.CONVERT, x, out=elements)

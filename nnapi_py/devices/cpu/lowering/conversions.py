"""Operations that change the type of the elements."""

from nnapi_py.devices.cpu.lowering.rules import lowers, lowers_movement
from nnapi_py.devices.cpu.lowering.values import HALF, Values, stored_element
from nnapi_py.devices.cpu.steps import any_type, elementwise
from nnapi_py.devices.cpu.steps.any_type import INDEX, Element, Numbers, parts_of
from nnapi_py.devices.cpu.steps.copying import copy, fill
from nnapi_py.devices.cpu.steps.numbers import NO_CLAMP
from nnapi_py.devices.cpu.units import Unit, unsigned_shift
from nnapi_py.devices.cpu.views import BYTE, FLOAT, View
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.quantization import as_blocks
from nnapi_py.operations.node import Node
from nnapi_py.operations.signature import ALL_NUMBERS, ALL_TENSORS, FLOATS, QUANT8, QUANT16
from nnapi_py.operations.tensor import Tensor
from nnapi_py_native.cpu import lib

_OF_ONE_SCALE = QUANT8 | QUANT16 | {Type.TENSOR_QUANT8_SYMM}


def _output_limitation(node: Node) -> str | None:
    declared = node.outputs[0].declared
    return "its output has several scales" if declared.blocks or declared.channel_scales else None


@lowers(Op.QUANTIZE, FLOATS | _OF_ONE_SCALE, unless=_output_limitation)
@lowers(Op.DEQUANTIZE, _OF_ONE_SCALE)
def change_quantization(values: Values, unit: Unit) -> View:
    tensor, output = unit.args["input"], unit.output
    if output.type is not Type.TENSOR_INT32:
        return values.quantized(values.dequantized(values[tensor], tensor), output)
    return any_type.convert(values.program, values.real(tensor), Element(INDEX, 0, output.scale))


@lowers(Op.DEQUANTIZE, frozenset({Type.TENSOR_QUANT8_SYMM_PER_CHANNEL}))
def dequantize_channels(values: Values, unit: Unit) -> View:
    program, tensor = values.program, unit.args["input"]
    scales = program.constant(as_blocks(tensor.declared, tensor.rank).scales)
    return elementwise.binary(
        program, lib.BINARY_MUL, (_as_floats(values, tensor), scales), NO_CLAMP
    )


def _as_floats(values: Values, tensor: Tensor) -> View:
    """The stored elements, which are floats, int32 or bytes."""
    view = values[tensor]
    if view.dtype == FLOAT:
        return view
    view = view._replace(dtype=BYTE) if view.dtype.kind == "b" else view
    return elementwise.convert(values.program, view, FLOAT, zero_point=unsigned_shift(tensor))


@lowers(Op.CAST, ALL_TENSORS | {Type.TENSOR_QUANT8_SYMM, Type.TENSOR_QUANT16_ASYMM})
@lowers(Op.CONVERT, ALL_TENSORS)
def cast(values: Values, unit: Unit) -> View:
    """CAST saturates, and makes 0 of a NaN. CONVERT wraps integers, and makes the most of a NaN."""
    program, tensor, output = values.program, unit.args["input"], unit.output
    view, wanted = values[tensor], output.dtype
    if tensor.dtype == wanted:
        return view
    if view.dtype in (FLOAT, INDEX) or view.dtype.itemsize == 1:
        if wanted in (FLOAT, HALF):
            return _as_floats(values, tensor)
        if unit.op is Op.CAST and (wanted == BYTE or (wanted == INDEX and view.dtype == FLOAT)):
            return elementwise.convert(program, _as_floats(values, tensor), wanted, truncate=True)
    parts = parts_of(view) if view.dtype.kind == "c" else (values.stored(tensor),)
    if wanted.kind == "c":
        return _as_complex(values, parts, output)
    truncates = parts[0].view.dtype.kind == "f" and wanted.kind in "iu"
    saturates_nan = truncates and unit.op is Op.CONVERT
    function = lib.FUNCTION_NAN_TO_INFINITY if saturates_nan else lib.FUNCTION_IDENTITY
    return any_type.apply(program, function, parts[:1], stored_element(output))


def _as_complex(values: Values, parts: tuple[Numbers, ...], output: Tensor) -> View:
    result = values.program.plain(parts[0].view.shape, output.dtype)
    if len(parts) == 1:
        fill(values.program, result, 0)
    for part, target in zip(parts, parts_of(result), strict=False):
        any_type.apply_into(values.program, lib.FUNCTION_IDENTITY, [part], target)
    return result


@lowers_movement(Op.BITCAST, ALL_NUMBERS)
def bitcast(values: Values, unit: Unit) -> View:
    program, output = values.program, unit.output
    source = values.as_given(unit.args["input"])
    result = program.plain((output.size,), output.dtype)
    size = (result.storage.size,)
    copy(program, *(View(v.storage, BYTE, size, (1,), v.offset) for v in (source, result)))
    return values.held(result)

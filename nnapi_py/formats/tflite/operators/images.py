"""Pools and resizes."""

from nnapi_py.builder import Value
from nnapi_py.formats.tflite.call import CUSTOM, Call, converts
from nnapi_py.formats.tflite.operators.layers import window
from nnapi_py.formats.tflite.records import Unsupported
from nnapi_py.ir.enums import Op, Padding, Type
from nnapi_py.ir.operand_type import OperandType


@converts("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")
def _pool(call: Call) -> Value:
    sizes = {
        "filter_width": call.option("filterWidth"),
        "filter_height": call.option("filterHeight"),
    }
    return call.finish(call.move(Op[call.name], call.input(), **sizes, **window(call)))


@converts("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def _resize(call: Call) -> Value:
    sizes = call.indices(1)
    height, width = call.builder.add_all(Op.UNPACK, sizes, out=[sizes.elements] * 2)
    return call.move(
        Op[call.name],
        call.input(),
        output_width=call.scalar(width),
        output_height=call.scalar(height),
        align_corners=call.option("alignCorners", False),
        half_pixel_centers=call.option("halfPixelCenters", False),
    )


def _mediapipe_window(call: Call) -> tuple[Padding, int, int]:
    """The options are the padding as in NNAPI, the strides, the filter and the activation."""
    padding, *strides, width, height, activation = call.custom_integers(6)
    if strides != [width, height] or activation:
        raise Unsupported("its strides must be the size of its filter, with no fused activation")
    return Padding(padding), width, height


@converts("MaxPoolingWithArgmax2D", table=CUSTOM)
def _pool_with_indices(call: Call) -> list[Value]:
    return call.builder.add_all(Op.MAX_POOL_WITH_ARGMAX, call.input(), *_mediapipe_window(call))


@converts("MaxUnpooling2D", table=CUSTOM)
def _unpool(call: Call) -> Value:
    """MediaPipe declares the indices as floats. TensorFlow Addons' integers mean another thing."""
    if call.source(1).dtype != "float32":
        raise Unsupported("only MediaPipe's form of it is supported, whose indices are float32")
    _, width, height = _mediapipe_window(call)
    indices = call.builder.add(Op.CAST, call.input(1), out=OperandType(Type.TENSOR_INT32))
    return call.add(Op.MAX_UNPOOL, call.input(), indices, width, height)

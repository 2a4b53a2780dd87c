"""What nnapi-cpu takes on, and what it leaves to other devices."""

import math

from nnapi_py.devices.cpu.cache import CacheFile
from nnapi_py.devices.cpu.compiler import compile_image
from nnapi_py.devices.cpu.lowering import RULES
from nnapi_py.devices.cpu.lowering.recurrent import LSTMS, RNNS
from nnapi_py.devices.cpu.plan import CpuPlan
from nnapi_py.devices.cpu.target import current_target
from nnapi_py.devices.interface import Device, Options, Partition, Plan
from nnapi_py.ir.dtypes import Shape
from nnapi_py.ir.enums import DeviceType, Op
from nnapi_py.operations.families.reductions import Reduction
from nnapi_py.operations.node import Node
from nnapi_py.operations.signature import Param
from nnapi_py.operations.window import Window
from nnapi_py.version import VERSION

MAX_RANK = 6
MAX_ELEMENTS = 2**28  # As floats they take 1 GiB, well within the kernels' 32-bit offsets.
_WIDEST_BLOCK = 16
_SCALES = (1e-30, 1e30)  # Their reciprocals, too, are normal floats.


class CpuDevice(Device):
    name = "nnapi-cpu"
    type = DeviceType.CPU
    version = VERSION
    has_control_flow = True
    operations = {op: rules.keys() for op, rules in RULES.items() if isinstance(op, Op)}  # noqa: RUF012
    wide_forms = (
        *(Op.CONV_2D, Op.DEPTHWISE_CONV_2D, Op.GROUPED_CONV_2D, Op.TRANSPOSE_CONV_2D),
        *(Op.FULLY_CONNECTED, Op.BATCH_MATMUL, Op.STRIDED_SLICE, Op.PAD_V2),
        *(Op.CAST, Op.QUANTIZE, Op.EMBEDDING_LOOKUP, Op.DETECTION_POSTPROCESSING),
        *(*LSTMS, *RNNS, Op.SVDF),
    )

    def limitation(self, node: Node) -> str | None:
        if (x := node.args.get("input")) and not x.shape and not _takes_scalars(node):
            return "its input is a scalar"
        for slot, tensor in node.wiring.operands():
            shape = None if isinstance(slot, Param) else tensor.known_shape
            if shape and not (len(shape) <= MAX_RANK and 0 < math.prod(shape) <= MAX_ELEMENTS):
                return f"a tensor needs 1 to {MAX_ELEMENTS} elements and rank {MAX_RANK} at most"
            if tensor.scale and tensor.quantized and not _SCALES[0] < tensor.scale < _SCALES[1]:
                return f"its scales must lie between {_SCALES[0]} and {_SCALES[1]}"
        if any(_blocked_size(shape) > MAX_ELEMENTS for shape in _image_shapes(node)):
            return f"with its padding, an image would have over {MAX_ELEMENTS} elements"
        limitation = RULES[node.op][node.wiring.form.t].limitation
        return limitation(node) if limitation else None

    def prepare(self, partition: Partition, options: Options) -> Plan:
        target = current_target()
        file = CacheFile.of(partition, target, options)
        image = file.load() if file else None
        if image is None:
            image = compile_image(partition, target, options.weights, options.control)
            if file:
                file.save(image)
        return CpuPlan(image, target, options.weights)


def _takes_scalars(node: Node) -> bool:
    reshapes = node.op in (Op.RESHAPE, Op.SQUEEZE, Op.EXPAND_DIMS, Op.BROADCAST_TO, Op.BITCAST)
    reduces = isinstance(node.params, Reduction)
    return reshapes or reduces or node.op is Op.SELECT or node.wiring.form.definition.elementwise


def _blocked_size(shape: Shape) -> int:
    return math.prod(shape[:-1]) * (shape[-1] + -shape[-1] % _WIDEST_BLOCK)


def _image_shapes(node: Node) -> list[Shape]:
    """Of the tensors that the node will hold in blocks."""
    if node.op in (Op.FULLY_CONNECTED, Op.BATCH_MATMUL):
        return [node.outputs[0].shape]
    if node.op in (Op.RESIZE_BILINEAR, Op.RESIZE_NEAREST_NEIGHBOR, Op.MAX_UNPOOL):
        return [node.args["input"].shape, node.args["output"].shape]
    if not isinstance(node.params, Window):
        return []
    batches, _, _, channels = node.args["input"].shape
    padded = (sweep.input + sweep.before + max(sweep.after, 0) for sweep in node.params)
    return [(batches, *padded, channels), node.args["output"].shape]

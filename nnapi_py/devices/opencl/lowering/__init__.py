"""Which operations the device takes, and the launches that each becomes."""

from collections.abc import Callable, Iterable

from nnapi_py.devices.interface import Partition, StepLabel
from nnapi_py.devices.opencl.layout import MAX_ELEMENTS, Layout
from nnapi_py.devices.opencl.lowering import elementwise, movement, reductions, windows
from nnapi_py.devices.opencl.records import WALK_AXES
from nnapi_py.devices.opencl.schedule import Schedule
from nnapi_py.devices.opencl.tuning import Tuning
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.errors import show_shape
from nnapi_py.operations.node import Node
from nnapi_py.operations.signature import BOOLS, INTS, QUANT8
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.window import Window

Lower = Callable[[Schedule, Node], None]

_FLOAT = frozenset({Type.TENSOR_FLOAT32})
_REALS = _FLOAT | QUANT8
_SYMMETRIC = frozenset({Type.TENSOR_QUANT8_SYMM, Type.TENSOR_QUANT8_SYMM_PER_CHANNEL})
_ORDERINGS = (Op.LESS, Op.LESS_EQUAL, Op.GREATER, Op.GREATER_EQUAL)
# Ratios and products of such scales neither overflow a float nor need denormals.
_LARGEST_SCALE = 1e18

_TABLE: list[tuple[Iterable[Op], frozenset[Type], Lower]] = [
    ([Op.CONV_2D], _REALS, windows.convolution),
    ([Op.DEPTHWISE_CONV_2D], _REALS, windows.depthwise),
    ([Op.FULLY_CONNECTED], _REALS, windows.fully_connected),
    ([Op.AVERAGE_POOL_2D, Op.MAX_POOL_2D], _REALS, windows.pool),
    ([Op.L2_POOL_2D], _FLOAT, windows.pool),
    ([Op.MEAN], _REALS, reductions.mean),
    ([Op.SOFTMAX], _REALS, reductions.softmax),
    ([Op.ADD, Op.SUB, Op.MUL, Op.PRELU], _REALS, elementwise.arithmetic),
    ([Op.RELU, Op.RELU1, Op.RELU6], _REALS, elementwise.clamp),
    ([Op.LOGISTIC, Op.TANH], _REALS, elementwise.function),
    ([Op.QUANTIZE], _FLOAT, elementwise.conversion),
    ([Op.DEQUANTIZE], QUANT8 | _SYMMETRIC, elementwise.conversion),
    ([Op.EQUAL, Op.NOT_EQUAL, *_ORDERINGS], _REALS | INTS | BOOLS, elementwise.comparison),
    ([Op.LOGICAL_AND, Op.LOGICAL_OR], BOOLS, elementwise.comparison),
    ([Op.LOGICAL_NOT], BOOLS, elementwise.function),
    ([Op.SELECT], _REALS | INTS, movement.select),
    ([Op.RESHAPE, Op.EXPAND_DIMS], _REALS | INTS, movement.reshape),
    ([Op.SQUEEZE], _REALS, movement.reshape),
    ([Op.CONCATENATION], _REALS, movement.concatenation),
    ([Op.PACK], _REALS | INTS, movement.pack),
    ([Op.PAD, Op.PAD_V2], _REALS, movement.pad),
]
OPERATIONS = {op: types for ops, types, _ in _TABLE for op in ops}
_LOWERINGS = {op: function for ops, _, function in _TABLE for op in ops}


def lower(partition: Partition, tuning: Tuning) -> Schedule:
    schedule = Schedule(partition, tuning)
    for node in partition.nodes:
        schedule.begin(StepLabel(node.op.name, (node.index,)))
        _LOWERINGS[node.op](schedule, node)
    return schedule


def limitation(node: Node, tuning: Tuning) -> str | None:
    tensors = [t for t in (*node.inputs, *node.outputs) if not t.omitted]
    for tensor in tensors:
        if problem := _tensor_limitation(tensor, tuning):
            return problem
    if node.tolerated and node.op in (Op.AVERAGE_POOL_2D, Op.MEAN) and node.outputs[0].quantized:
        # A mean often lies on a tie, which the kernels may round otherwise than Android does.
        return "it leaves a quantised mean that holds a mistake to the other devices"
    if isinstance(node.params, Window):
        for sweep in node.params:
            if sweep.before + sweep.input + sweep.after + 4 * sweep.stride > MAX_ELEMENTS:
                return "its padding or its stride is too large for 32-bit coordinates"
    if _LOWERINGS[node.op] in (elementwise.arithmetic, elementwise.comparison):
        shape = node.outputs[0].shape
        for tensor in (tensor for tensor in node.inputs if tensor.shape):
            rows = elementwise.broadcast_rows(Layout(tensor.shape, 1, tuning.lanes), shape)
            if len(rows.runs()) > WALK_AXES:
                return f"it cannot broadcast {show_shape(tensor.shape)} to {show_shape(shape)}"
    return None


def _tensor_limitation(tensor: Tensor, tuning: Tuning) -> str | None:
    if tensor.type is Type.TENSOR_FLOAT16:
        return "it has no TENSOR_FLOAT16"
    if not tensor.size:
        return "it takes no empty tensors"
    if Layout(tensor.shape, 1, tuning.lanes).elements > MAX_ELEMENTS:
        return f"with padded rows, {show_shape(tensor.shape)} has over {MAX_ELEMENTS} elements"
    if tensor.quantized and not tensor.declared.channel_scales:
        usable = 1 / _LARGEST_SCALE <= tensor.scale <= _LARGEST_SCALE
        return None if usable else f"a scale of {tensor.scale:g} is too far from 1 for float32"
    return None

"""Max pooling that tells where each maximum was, and the unpooling that puts it back there."""

from typing import Any

from nnapi_py.devices.cpu.lowering.rules import lowers_movement
from nnapi_py.devices.cpu.lowering.values import Values
from nnapi_py.devices.cpu.lowering.windows import window_of
from nnapi_py.devices.cpu.program import Kernel, Program, Work
from nnapi_py.devices.cpu.steps import layouts
from nnapi_py.devices.cpu.steps.any_type import INDEX
from nnapi_py.devices.cpu.steps.numbers import Window, WindowAxis
from nnapi_py.devices.cpu.units import Unit
from nnapi_py.devices.cpu.views import FLOAT, View
from nnapi_py.ir.enums import Op
from nnapi_py.operations.signature import FLOATS

POOL_WITH_INDICES = Kernel("pool_with_indices", "struct indexed_pool")
UNPOOL = Kernel("unpool", "struct indexed_pool")


def _job(
    program: Program, window: Window, image: View, pooled: View, indices: View
) -> tuple[dict[str, Any], Work]:
    images, rows, _, channels = pooled.shape
    fields = {
        "y": window[0],
        "x": window[1],
        "images": images,
        "channels": channels,
        "image_block_stride": image.block_stride,
        "pooled_block_stride": pooled.block_stride,
        "indices_block_stride": indices.block_stride,
    }
    blocks = program.target.blocks(channels)
    return fields, Work(blocks * images * rows, 3 * blocks * image.size / channels)


@lowers_movement(Op.MAX_POOL_WITH_ARGMAX, FLOATS)
def pool_with_indices(values: Values, unit: Unit) -> list[View]:
    program = values.program
    image = layouts.as_blocked(program, values.image(unit))
    pooled, indices = (program.blocked(unit.output.shape, dtype) for dtype in (FLOAT, INDEX))
    fields, work = _job(program, window_of(unit.params), image, pooled, indices)
    program.emit(POOL_WITH_INDICES, fields, work, input=image, output=pooled, second_output=indices)
    return [pooled, indices]


@lowers_movement(Op.MAX_UNPOOL, FLOATS)
def unpool(values: Values, unit: Unit) -> View:
    program, args = values.program, unit.args
    pooled, indices = (layouts.as_blocked(program, values[args[n]]) for n in ("input", "indices"))
    image = program.blocked(unit.output.shape, FLOAT)
    y, x = (
        WindowAxis(image.shape[axis], pooled.shape[axis], args[name])
        for axis, name in ((1, "filter_height"), (2, "filter_width"))
    )
    fields, work = _job(program, (y, x), image, pooled, indices)
    failure = unit.failure("indices", f"holds {{}}; it must be 0 to {y.size * x.size - 1}")
    program.emit(UNPOOL, fields, work, failure, input=pooled, second=indices, output=image)
    return image

"""Steps that treat each block of an image on its own: pools and resizes."""

from typing import Any

import numpy as np

from nnapi_py.devices.cpu.program import Kernel, Program, Work
from nnapi_py.devices.cpu.steps import layouts
from nnapi_py.devices.cpu.steps.numbers import Range, Window, WindowAxis
from nnapi_py.devices.cpu.views import BYTE, FLOAT, View
from nnapi_py.ir.dtypes import Array

POOL = Kernel("pool", "struct pool")
BILINEAR = Kernel("resize_bilinear", "struct resize")
NEAREST = Kernel("resize_nearest", "struct resize")

SAMPLE = np.dtype([("first", np.int32), ("second", np.int32), ("weight", np.float32)])

# The reference rounds an average's halves up, and vectors round them to even.
TIE_BREAKER = 2**-12
_FEWEST_BAND_ROWS = 8
_BAND_BYTES = 32 * 1024


def plane_fields(image: View, output: View, window: Window) -> dict[str, Any]:
    """A `struct planes` with one band."""
    assert image.blocking
    return {
        "y": window[0],
        "x": window[1],
        "blocks": -(-image.shape[3] // image.blocking.lanes),
        "band": window[0].output,
        "bands": 1,
        "quantized": image.dtype == BYTE,
        "input_block_stride": image.block_stride,
        "output_block_stride": output.block_stride,
    }


def emit_on_planes(
    program: Program,
    kernel: Kernel,
    image: View,
    window: Window,
    fields: dict[str, Any],
    cost: Work,
    **operands: View,
) -> View:
    """Allocate the output and emit the step. The cost's cycles are for one output vector."""
    (y, x), target = window, program.target
    image = layouts.as_blocked(program, image)
    output = program.blocked((image.shape[0], y.output, x.output, image.shape[3]), image.dtype)
    planes = plane_fields(image, output, window)
    # Threads take the same rows as in the GEMMs before and after, if there are enough rows.
    bands = -(-max(image.block_stride, output.block_stride) // _BAND_BYTES)
    bands = max(1, min(bands, y.output // _FEWEST_BAND_ROWS))
    if image.shape[0] % target.threads:
        bands += -bands % target.threads
    planes["band"] = -(-y.output // bands)
    planes["bands"] = -(-y.output // planes["band"])
    count = image.shape[0] * planes["blocks"]
    work = Work(count * planes["bands"], count * y.output * x.output * cost.cycles, cost.scratch)
    program.emit(kernel, {"planes": planes, **fields}, work, input=image, output=output, **operands)
    return output


def pool(program: Program, reduction: int, image: View, window: Window, clamp: Range) -> View:
    """Every window must hold some of the image."""
    y, x = window
    bias = 0 if image.dtype == FLOAT else TIE_BREAKER
    fields = {"reduction": reduction, "bias": bias, "range": clamp}
    cycles = min(y.size, y.input) * x.input / x.output + min(x.size, x.input)
    cost = Work(0, cycles, scratch=(2 * x.input + 1) * 4 * program.target.lanes)
    return emit_on_planes(program, POOL, image, window, fields, cost)


def resize(program: Program, kernel: Kernel, image: View, rows: Array, columns: Array) -> View:
    """The rows and the columns are arrays of SAMPLE."""
    window = (WindowAxis(image.shape[1], len(rows)), WindowAxis(image.shape[2], len(columns)))
    fields = {"rows": program.pointer(rows), "columns": program.pointer(columns)}
    cost = Work(0, 3, scratch=2 * len(columns) * 4 * program.target.lanes)
    return emit_on_planes(program, kernel, image, window, fields, cost)

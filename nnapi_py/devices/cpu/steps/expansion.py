"""Joins a GEMM to the depthwise convolution after it, if the image between them is large."""

from nnapi_py.devices.cpu.program import Kernel, Program, Step, Work
from nnapi_py.devices.cpu.steps.depthwise import DEPTHWISE
from nnapi_py.devices.cpu.steps.gemm import GEMM
from nnapi_py.devices.cpu.views import CACHE_LINE, aligned
from nnapi_py_native.cpu import ffi, lib

EXPANSION = Kernel("expansion", "struct expansion", label="gemm + depthwise")

_SMALLEST_IMAGE_BYTES = 512 * 1024
_SCRATCH_BYTES = 128 * 1024
_FEWEST_ROWS = 4


def _fit(gemm: Step, depthwise: Step) -> bool:
    if (gemm.kernel, depthwise.kernel) != (GEMM, DEPTHWISE):
        return False
    between, y = gemm.operands["output"], depthwise.parameters.planes.y
    return bool(
        between == depthwise.operands["input"]
        and between.storage.size >= _SMALLEST_IMAGE_BYTES
        and "second" not in gemm.operands
        and not gemm.parameters.output_batch_stride
        and y.dilation == 1
        and max(y.padding, (y.output - 1) * y.stride + y.size - y.padding - y.input) < y.size
    )


def as_expansion(program: Program, gemm: Step, depthwise: Step) -> Step | None:
    if not _fit(gemm, depthwise):
        return None
    between, threads = gemm.operands["output"], program.target.threads
    fields = {name: program.pointer(depthwise.operands[name]) for name in ("weights", "bias")}
    fields |= {"gemm": gemm.parameters[0], "depthwise": depthwise.parameters[0]}
    job = ffi.new(f"{EXPANSION.parameters} *", fields)
    planes, blocks = job.depthwise.planes, job.gemm.panel_blocks
    y, row_bytes = planes.y, between.strides[1]
    job.rows = max(_FEWEST_ROWS, _SCRATCH_BYTES // (blocks * row_bytes * y.stride) & ~1)
    held = min(y.input, (job.rows - 1) * y.stride + y.size)
    planes.input_block_stride = aligned(held * row_bytes) | CACHE_LINE
    planes.band = -(-y.output // threads)
    planes.bands = -(-y.output // planes.band)
    work = Work(
        between.shape[0] * planes.bands * job.gemm.panels,
        gemm.work.cycles + depthwise.work.cycles,
        blocks * planes.input_block_stride + 2 * lib.SCRATCH_GUARD,
    )
    operands = gemm.operands | {"output": depthwise.operands["output"]}
    return Step(EXPANSION, job, work, operands, gemm.covers + depthwise.covers)

"""Joins a product to the depthwise convolution after it, if the image between them is large."""

from nnapi_py.devices.cpu.program import CACHE_LINE, Instruction, Kernel, Program, Work, aligned
from nnapi_py.devices.cpu.steps.depthwise import DEPTHWISE
from nnapi_py.devices.cpu.steps.gemm import GEMM
from nnapi_py_native.cpu import ffi, lib

EXPANSION = Kernel("gemm + depthwise", lib.KERNEL_EXPANSION, "struct expansion *")

_SMALLEST_IMAGE_BYTES = 512 * 1024
_SCRATCH_BYTES = 128 * 1024
_FEWEST_ROWS = 4


def _fit(product: Instruction, depthwise: Instruction) -> bool:
    if (product.kernel, depthwise.kernel) != (GEMM, DEPTHWISE):
        return False
    between, y = product.operands["output"], depthwise.parameters.planes.y
    return bool(
        between == depthwise.operands["input"]
        and between.storage.size >= _SMALLEST_IMAGE_BYTES
        and "second" not in product.operands
        and not product.parameters.output_batch_stride
        and y.dilation == 1
        and max(y.padding, (y.output - 1) * y.stride + y.size - y.padding - y.input) < y.size
    )


def as_expansion(
    program: Program, product: Instruction, depthwise: Instruction
) -> Instruction | None:
    if not _fit(product, depthwise):
        return None
    between, threads = product.operands["output"], program.target.threads
    constants = {name: depthwise.operands[name].storage for name in ("weights", "bias")}
    program.kept += constants.values()
    fields = {name: ffi.cast("char *", storage.offset) for name, storage in constants.items()}
    fields |= {"product": product.parameters[0], "depthwise": depthwise.parameters[0]}
    job = ffi.new(EXPANSION.parameters, fields)
    planes, blocks = job.depthwise.planes, job.product.panel_blocks
    y, row_bytes = planes.y, between.strides[1]
    job.rows = max(_FEWEST_ROWS, _SCRATCH_BYTES // (blocks * row_bytes * y.stride) & ~1)
    held = min(y.input, (job.rows - 1) * y.stride + y.size)
    planes.input_block_stride = aligned(held * row_bytes) | CACHE_LINE
    planes.band = -(-y.output // threads)
    planes.bands = -(-y.output // planes.band)
    work = Work(
        between.shape[0] * planes.bands * job.product.panels,
        product.work.cycles + depthwise.work.cycles,
        blocks * planes.input_block_stride + 2 * lib.SCRATCH_GUARD,
    )
    operands = product.operands | {"output": depthwise.operands["output"]}
    return Instruction(EXPANSION, job, work, operands, product.covers + depthwise.covers)

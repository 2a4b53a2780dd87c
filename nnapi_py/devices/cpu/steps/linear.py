"""Float layers with constant weights of any width, in exact arithmetic or with a rounded input.

A product of rows gives plain rows, so the reshapes and transposes of a transformer cost nothing.
"""

from typing import Any, NamedTuple

from nnapi_py.devices.cpu.program import Kernel, Program, Work
from nnapi_py.devices.cpu.steps import layouts, rounding
from nnapi_py.devices.cpu.steps.gemm import grid, pixel_offsets
from nnapi_py.devices.cpu.steps.matrix import Matrix, Packed, pack
from nnapi_py.devices.cpu.steps.numbers import Range, Window
from nnapi_py.devices.cpu.target import Target
from nnapi_py.devices.cpu.views import FLOAT, View
from nnapi_py_native.cpu import lib

LINEAR = Kernel("linear", "struct linear", exact=True, label="gemm")
HYBRID_GEMM = Kernel("hybrid_gemm", "struct linear", exact=True)

_CHUNK_BYTES = 192 * 1024  # Of the input, which stays in the second cache while the panels pass.
_SHARED_WEIGHTS = 2 * 1024 * 1024  # Larger ones are divided among the threads.
_FEWEST_TILES = 4  # For each thread.
_WEIGHT_BYTES_PER_CYCLE = 12


class Layer(NamedTuple):
    matrix: Matrix
    bias: View  # With room for whole vectors.
    clamp: Range
    addend: View | None = None  # Of the result's shape. Its rows must be whole vectors.


def multiply(program: Program, rows: View, layer: Layer) -> View:
    """[row, term] to [row, channel], in exact float arithmetic."""
    rows, matrix = as_rows(program, rows), layer.matrix
    packed = pack(program, matrix, integers=False)
    widens = rows.shape[0] > 1 and matrix.format != lib.WEIGHTS_F32
    vectors = matrix.terms * packed.fields["panel_blocks"] if widens else 0
    scratch = vectors * FLOAT.itemsize * program.target.lanes
    return _multiply_rows(program, LINEAR, rows, layer, packed, {}, scratch)


def multiply_rounded(program: Program, rows: View, layer: Layer, symmetric: bool) -> View:
    """The same, with each row rounded to 256 levels first."""
    (count, terms), matrix = rows.shape, layer.matrix
    images = layouts.reshaped(program, rows, (count, 1, 1, terms))
    if not matrix.suits_integers(program.target):
        images = rounding.round_to_floats(program, images, symmetric)
        return multiply(program, layouts.reshaped(program, images, rows.shape), layer)
    int4_groups = matrix.groups if matrix.format == lib.WEIGHTS_INT4 else 0
    levels, roundings = rounding.round_rows(program, images, symmetric, int4_groups)
    levels = layouts.reshaped(program, levels, (count, levels.shape[3]))
    fields = {
        "run_offsets": _offsets(program, matrix.groups, levels.strides[0] // matrix.groups),
        "rounding_row_stride": roundings.strides[0],
    }
    packed = pack(program, matrix, integers=True)
    unpacks = int4_groups and program.target.dot_rows == 2  # See unpack_panel in the kernel.
    scratch = 2 * packed.fields["block_bytes"] * packed.fields["panel_blocks"] if unpacks else 0
    return _multiply_rows(
        program, HYBRID_GEMM, levels, layer, packed, fields, scratch, third=roundings
    )


def convolve_rounded(
    program: Program, image: View, window: Window, layer: Layer, symmetric: bool
) -> View:
    """The matrix is int8 with one group, and suits integers. The result is blocked."""
    (y, x), target, channels = window, program.target, layer.matrix.channels
    levels, roundings = rounding.round_images(program, image, window, symmetric)
    across = x.size if x.dilation > 1 else 1  # Neighbouring pixels are one run.
    runs = grid((y.size, across), (levels.strides[1] * y.dilation, levels.strides[2] * x.dilation))
    output = program.blocked((image.shape[0], y.output, x.output, channels), FLOAT)
    fields = {
        "row_offsets": program.pointer(pixel_offsets(levels.sliced(0, 0, 1), window)),
        "run_offsets": program.pointer(runs),
        "rows": y.output * x.output,
        "channels": target.blocks(channels) * target.lanes,
        "input_batch_stride": levels.strides[0],
        "rounding_batch_stride": roundings.strides[0],
    }
    operands = {"input": levels, "third": roundings, "output": output}
    if layer.addend:
        operands["second"] = layouts.as_blocked(program, layer.addend)
    for name, view in (("output", output), ("addend", operands.get("second"))):
        if view:
            view.storage.root.exact = False
            fields[f"{name}_batch_stride"] = view.strides[0]
            fields[f"{name}_row_stride"] = FLOAT.itemsize * target.lanes
            fields[f"{name}_block_stride"] = view.block_stride
    packed = pack(program, layer.matrix, integers=True, runs=len(runs))
    _emit(program, HYBRID_GEMM, layer, packed, fields, operands, image.shape[0])
    return output


def as_rows(program: Program, view: View) -> View:
    """Plain, with neighbouring elements along the last axis."""
    view = view.unblocked()
    usable = not view.blocking and (view.strides[-1] == view.dtype.itemsize or view.shape[-1] == 1)
    return view if usable else layouts.as_plain(program, view)


def _offsets(program: Program, count: int, stride: int) -> Any:
    key = ("offsets", count, stride if count > 1 else 0)
    return program.once(key, lambda: program.pointer(grid((count,), (stride,))))


def _multiply_rows(
    program: Program,
    kernel: Kernel,
    rows: View,
    layer: Layer,
    packed: Packed,
    fields: dict[str, Any],
    scratch: int = 0,
    **operands: View,
) -> View:
    count, channels = rows.shape[0], layer.matrix.channels
    output, vector = program.plain((count, channels), FLOAT), FLOAT.itemsize * program.target.lanes
    fields = fields | {
        "row_offsets": _offsets(program, count, rows.strides[0]),
        "rows": count,
        "channels": channels,
        "output_row_stride": output.strides[0],
        "output_block_stride": vector,
    }
    if layer.addend:
        operands["second"] = addend = as_rows(program, layer.addend)
        fields |= {"addend_row_stride": addend.strides[0], "addend_block_stride": vector}
    operands |= {"input": rows, "output": output}
    _emit(program, kernel, layer, packed, fields, operands, scratch=scratch)
    return output


def _emit(
    program: Program,
    kernel: Kernel,
    layer: Layer,
    packed: Packed,
    fields: dict[str, Any],
    operands: dict[str, View],
    batches: int = 1,
    scratch: int = 0,
) -> None:
    target, source, rows = program.target, operands["input"], fields["rows"]
    weight_bytes, panels = packed.weights.storage.size, packed.fields["panels"]
    input_bytes = source.size * source.dtype.itemsize // batches
    chunk = _chunk(target, rows, input_bytes, weight_bytes, batches * panels)
    chunks = -(-rows // chunk)
    fields = {**packed.fields, **fields, "chunk": chunk, "chunks": chunks, "range": layer.clamp}
    if packed.sums:
        fields["weight_sums"] = program.pointer(packed.sums)
    steps = layer.matrix.terms / (target.dot_depth if kernel is HYBRID_GEMM else 1)
    arithmetic = batches * rows * target.blocks(layer.matrix.channels) * (steps / 2 + 2)
    work = Work(
        batches * chunks * panels, arithmetic + weight_bytes / _WEIGHT_BYTES_PER_CYCLE, scratch
    )
    program.emit(kernel, fields, work, weights=packed.weights, bias=layer.bias, **operands)


def _chunk(target: Target, rows: int, input_bytes: int, weight_bytes: int, panels: int) -> int:
    """The rows of a task. Threads keep to their own if they can, as results are slow to pass."""
    chunks, tile = -(-input_bytes // _CHUNK_BYTES), target.tile_pixels
    by_rows = weight_bytes < _SHARED_WEIGHTS or panels < 2 * target.threads
    if by_rows and rows >= _FEWEST_TILES * tile * target.threads:
        chunks += -chunks % target.threads
    chunk = -(-rows // chunks)
    return max(chunk + chunk % 2, _FEWEST_TILES * tile)

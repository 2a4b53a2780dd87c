"""Convolutions and pools. FULLY_CONNECTED is a 1x1 convolution of a single row of pixels."""

import contextlib
from collections.abc import Iterator

import numpy as np

from nnapi_py.devices.opencl import records
from nnapi_py.devices.opencl.layout import divide_up
from nnapi_py.devices.opencl.lowering.coding import decoding, encoding
from nnapi_py.devices.opencl.lowering.movement import copy, gathered, reinterpreted
from nnapi_py.devices.opencl.schedule import DeviceTensor, Schedule
from nnapi_py.devices.opencl.tuning import Tuning
from nnapi_py.ir.enums import Type
from nnapi_py.operations.accumulation import output_multipliers
from nnapi_py.operations.node import Node
from nnapi_py.operations.tensor import NCHW_FROM_NHWC, Tensor
from nnapi_py.operations.window import Sweep, Window

_NHWC_FROM_NCHW = np.argsort(NCHW_FROM_NHWC).tolist()
_DEPTHWISE_PIXELS = 4
_RUN_TERMS = 160  # A plain float32 sum of this many loses under 1e-5.


@contextlib.contextmanager
def _images(schedule: Schedule, node: Node) -> Iterator[tuple[DeviceTensor, DeviceTensor]]:
    """The input and the output with their channels last. NCHW costs a copy on either side."""
    source, target = schedule.value(node.inputs[0]), schedule.value(node.outputs[0])
    if not node.nchw:
        yield source, target
        return
    walk = source.layout.walk().along(_NHWC_FROM_NCHW)
    result = schedule.temporary(target.type, node.args["output"].shape)
    yield gathered(schedule, source, walk, walk.sizes), result
    copy(schedule, result, target, result.layout.walk().along(NCHW_FROM_NHWC))


def _slides(window: Window) -> list[records.Record]:
    return [
        records.Slide(s.input, s.output, s.filter, s.stride, s.dilation, s.before) for s in window
    ]


def _runs(window: Window, depth: int = 1) -> dict[str, int]:
    """The macro that makes a kernel add up a long sum in runs."""
    terms = window.height.filter * window.width.filter * depth
    return {"RUN_TERMS": _RUN_TERMS if terms > _RUN_TERMS else 0}


def _bias_and_multipliers(schedule: Schedule, node: Node, filter: Tensor) -> list[DeviceTensor]:
    input, bias, output = (node.args[name] for name in ("input", "bias", "output"))
    biases = schedule.value(bias)
    if not input.quantized:
        return [biases, biases]  # Float kernels read no multipliers.
    multipliers = np.broadcast_to(output_multipliers(input, filter, output), bias.shape)
    return [biases, schedule.constant(Type.TENSOR_FLOAT32, multipliers)]


def convolution(schedule: Schedule, node: Node) -> None:
    with _images(schedule, node) as (source, result):
        _multiply(schedule, node, node.params, source, node.args["filter"], result)


def fully_connected(schedule: Schedule, node: Node) -> None:
    weights, result = node.args["weights"], schedule.value(node.args["output"])
    rows = result.layout.rows
    source, shape = schedule.value(node.args["input"]), (rows, weights.shape[1])
    source = reinterpreted(source, shape) or gathered(schedule, source, source.layout.walk(), shape)
    window = Window(*(Sweep(size, size, 1, 1, 1, 0, 0) for size in (1, rows)))
    _multiply(schedule, node, window, source, weights, result)


def _tile_vectors(tuning: Tuning, vectors: int) -> int:
    """The best width that wastes no more than a tenth of the work on channels that don't exist."""
    return next(w for w in tuning.tile_vectors if divide_up(vectors, w) * w <= vectors * 1.1)


def _multiply(
    schedule: Schedule,
    node: Node,
    window: Window,
    source: DeviceTensor,
    filter: Tensor,
    result: DeviceTensor,
) -> None:
    tuning, pixels = schedule.tuning, result.layout.rows
    vectors = result.layout.pitch // tuning.lanes
    tile_vectors = _tile_vectors(tuning, vectors)
    tile_pixels = tuning.tile_pixels if pixels > 2 else 1
    panels = divide_up(vectors, tile_vectors)
    weights, packing = _pack_filter(schedule, filter, panels, tile_vectors * tuning.lanes)
    job = records.Convolution(
        *_slides(window),
        pixels=pixels,
        depth=source.layout.columns,
        in_pitch=source.layout.pitch,
        out_pitch=result.layout.pitch,
        panels=panels,
        panel_stride=packing.panel_stride,
        term_stride=packing.term_stride,
        in_zero=node.args["input"].zero_point,
        encoding=encoding(node.args["output"], node.args["activation"]),
    )
    values = [source, weights, *_bias_and_multipliers(schedule, node, filter), result]
    macros = {"PIXELS": tile_pixels, "VECTORS": tile_vectors, "WEIGHT": weights.opencl_type}
    macros |= _runs(window, source.layout.columns)
    schedule.launch("convolution", panels * divide_up(pixels, tile_pixels), values, job, macros)


def _pack_filter(
    schedule: Schedule, filter: Tensor, panels: int, width: int
) -> tuple[DeviceTensor, records.Record]:
    """A constant filter is packed once. One that is an input is packed on every run."""
    given, channels = schedule.value(filter), filter.shape[0]
    terms = filter.size // channels
    code = Type.TENSOR_QUANT16_SYMM if filter.quantized else Type.TENSOR_FLOAT32
    packed = schedule.temporary(code, (terms, panels * width), given.allocation.constant)
    interleaved = schedule.tuning.lockstep
    job = records.Packing(
        channels=channels,
        terms=terms,
        depth=given.layout.columns,
        in_pitch=given.layout.pitch,
        panel_width=width,
        panel_stride=width if interleaved else terms * width,
        term_stride=panels * width if interleaved else width,
        zero=filter.zero_point,
    )
    schedule.launch("pack_filter", packed.layout.elements, [given, packed], job)
    return packed, job


def depthwise(schedule: Schedule, node: Node) -> None:
    args = node.args
    filter, weights = args["filter"], schedule.value(args["filter"])
    with _images(schedule, node) as (source, result):
        batches, height, width, depth = result.layout.shape
        if args["depth_multiplier"] > 1:
            walk = source.layout.walk().repeat_each(args["depth_multiplier"])
            source = gathered(schedule, source, walk, (*source.layout.shape[:3], depth))
        job = records.Depthwise(
            *_slides(node.params),
            pitch=result.layout.pitch,
            in_zero=args["input"].zero_point,
            filter_zero=filter.zero_point,
            encoding=encoding(args["output"], args["activation"]),
        )
        tiles = batches * height * divide_up(width, _DEPTHWISE_PIXELS)
        values = [source, weights, *_bias_and_multipliers(schedule, node, filter), result]
        macros = {"PIXELS": _DEPTHWISE_PIXELS, "WEIGHT": weights.opencl_type, **_runs(node.params)}
        items = tiles * divide_up(depth, result.layout.lanes)
        schedule.launch("depthwise", items, values, job, macros)


def pool(schedule: Schedule, node: Node) -> None:
    with _images(schedule, node) as (source, result):
        job = records.Pool(
            *_slides(node.params),
            pitch=result.layout.pitch,
            decoding=decoding(node.args["input"]),
            encoding=encoding(node.args["output"], node.args["activation"]),
        )
        macros = {"FORMULA": node.op.name, **_runs(node.params)}
        schedule.launch("pool", result.layout.vectors, [source, result], job, macros)

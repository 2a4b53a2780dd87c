"""Turns a PAD of an image's rows and columns with zeros into a convolution's own padding."""

from collections.abc import Collection
from dataclasses import replace

from nnapi_py.devices.cpu.units import Unit, Uses
from nnapi_py.ir.enums import Op
from nnapi_py.operations.families.padding import Widths
from nnapi_py.operations.window import Sweep, Window

_CONVOLUTIONS = (Op.CONV_2D, Op.DEPTHWISE_CONV_2D, Op.GROUPED_CONV_2D)


def fuse_padding(units: list[Unit], outputs: Collection[int]) -> list[Unit]:
    writers = Uses(units, outputs).writers
    return [
        _fused(unit, writers.get(unit.args["input"].index)) if unit.op in _CONVOLUTIONS else unit
        for unit in units
    ]


def zero_padding(pad: Unit | None, nchw: bool) -> Widths | None:
    """If the unit pads a variable image with zeros, its widths in the order NHWC."""
    if pad is None or pad.op not in (Op.PAD, Op.PAD_V2) or not pad.reads:
        return None
    widths = pad.params.widths
    if pad.params.value != pad.output.zero_point or len(widths) != 4:
        return None
    return (widths[0], *widths[2:], widths[1]) if nchw else tuple(widths)


def _fused(unit: Unit, pad: Unit | None) -> Unit:
    widths = zero_padding(pad, unit.node.nchw)
    if pad is None or widths is None or any(widths[0] + widths[3]):
        return unit
    image = pad.args["input"]
    others = tuple(index for index in unit.reads if index != pad.output.index)
    if len(others) != len(unit.reads) - 1:  # The image is its own filter.
        return unit
    return replace(
        unit,
        args=unit.args | {"input": image.as_nhwc() if unit.node.nchw else image},
        params=Window(*map(_widened, unit.params, widths[1:3])),
        reads=(image.index, *others),
        covers=pad.covers + unit.covers,
    )


def _widened(sweep: Sweep, widths: tuple[int, int]) -> Sweep:
    before, after = widths
    return sweep._replace(
        input=sweep.input - before - after, before=sweep.before + before, after=sweep.after + after
    )

"""Lets a float32 convolution add the other branch of a residual block as it stores its result."""

from collections.abc import Collection
from dataclasses import replace

from nnapi_py.devices.cpu.passes.padding import zero_padding
from nnapi_py.devices.cpu.steps.numbers import NO_CLAMP
from nnapi_py.devices.cpu.units import Unit, Uses
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.tensor import Tensor


def fuse_additions(units: list[Unit], outputs: Collection[int]) -> list[Unit]:
    uses = Uses(units, outputs)
    return [_fused(unit, uses) if unit.op is Op.ADD else unit for unit in units]


def _fused(add: Unit, uses: Uses) -> Unit:
    terms: tuple[Tensor, Tensor] = (add.args["input"], add.args["other"])
    if add.output.type is not Type.TENSOR_FLOAT32:  # Others round the sum before the addition.
        return add
    if len(add.reads) < 2 or terms[0].shape != terms[1].shape:
        return add
    for result, addend in (terms, terms[::-1]):
        conv = uses.private_writer(result)
        if conv and conv.op is Op.CONV_2D and conv.clamp == NO_CLAMP and len(conv.reads) == 1:
            if conv.args["input"].value is not None:
                continue
            term, skipped = _without_added_channels(addend, uses, conv.node.nchw)
            return replace(
                conv,
                reads=(*conv.reads, term.index),
                outputs=add.outputs,
                covers=conv.covers + skipped + add.covers,
                clamp=add.clamp,
                addend=term,
            )
    return add


def _without_added_channels(
    addend: Tensor, uses: Uses, nchw: bool
) -> tuple[Tensor, tuple[int, ...]]:
    """Some networks widen the branch with channels of zeros, which there is no need to add."""
    pad = uses.writers.get(addend.index)
    widths = zero_padding(pad, nchw)
    if pad is None or widths is None or any((*widths[0], *widths[1], *widths[2], widths[3][0])):
        return addend, ()
    return pad.args["input"], pad.covers

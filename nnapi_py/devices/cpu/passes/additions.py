"""Lets a float32 layer add the other branch of a residual block as it stores its result."""

from collections.abc import Collection
from dataclasses import replace

from nnapi_py.devices.cpu.lowering.matrices import gives_plain_rows
from nnapi_py.devices.cpu.passes.padding import zero_padding
from nnapi_py.devices.cpu.steps.numbers import NO_CLAMP
from nnapi_py.devices.cpu.units import Unit, Uses
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.tensor import Tensor

_WIDEST_VECTOR = 16


def fuse_additions(units: list[Unit], outputs: Collection[int]) -> list[Unit]:
    uses = Uses(units, outputs)
    return [_fused(unit, uses) if unit.op is Op.ADD else unit for unit in units]


def _fused(add: Unit, uses: Uses) -> Unit:
    terms: tuple[Tensor, Tensor] = (add.args["input"], add.args["other"])
    if add.output.type is not Type.TENSOR_FLOAT32:  # Others round the sum before the addition.
        return add
    if len(add.reads) < 2 or not terms[0].size == terms[1].size == add.output.size:
        return add
    for result, addend in (terms, terms[::-1]):
        layer = uses.private_writer(result)
        if not (layer and layer.clamp == NO_CLAMP and _takes_addend(layer, addend)):
            continue
        term, skipped = addend, tuple[int, ...]()
        if layer.op is Op.CONV_2D and not layer.args.get("input_quantization"):
            term, skipped = _without_added_channels(addend, uses, layer.node.nchw)
        return replace(
            layer,
            reads=(*layer.reads, term.index),
            outputs=add.outputs,
            covers=layer.covers + skipped + add.covers,
            clamp=add.clamp,
            addend=term,
        )
    return add


def _takes_addend(layer: Unit, addend: Tensor) -> bool:
    if layer.op not in (Op.CONV_2D, Op.FULLY_CONNECTED) or len(layer.reads) != 1:
        return False
    if layer.args["input"].value is not None:
        return False
    if layer.op is Op.CONV_2D:
        return layer.output.shape == addend.shape
    weights = layer.args["weights"]
    return gives_plain_rows(layer, weights, 0) and weights.shape[0] % _WIDEST_VECTOR == 0


def _without_added_channels(
    addend: Tensor, uses: Uses, nchw: bool
) -> tuple[Tensor, tuple[int, ...]]:
    """Some networks widen the branch with channels of zeros, which there is no need to add."""
    pad = uses.writers.get(addend.index)
    widths = zero_padding(pad, nchw)
    if pad is None or widths is None or any((*widths[0], *widths[1], *widths[2], widths[3][0])):
        return addend, ()
    return pad.args["input"], pad.covers

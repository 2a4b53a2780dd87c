"""Run one node with its NumPy kernel. Callers silence NumPy, with `np.errstate`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import Result
from nnapi_py.ir.errors import NnapiError, op_failed
from nnapi_py.ir.quantization import is_packed
from nnapi_py.operations.checks import OperandError
from nnapi_py.operations.definition import Hook
from nnapi_py.operations.node import Node, State, arguments, resolve, shape_outputs
from nnapi_py.operations.piecewise import PIECE_ELEMENTS, Piece, broadcast_part, piecewise
from nnapi_py.operations.signature import Data, ImageData
from nnapi_py.operations.tensor import NCHW_FROM_NHWC, Tensor
from nnapi_py.operations.wiring import Wiring

Announce = Callable[[Sequence[Tensor]], None]


def evaluate(
    node: Node, values: Mapping[int, Array | None], announce: Announce = lambda outputs: None
) -> list[Array]:
    """Compute the outputs. `values` holds inputs by operand index; constants need not be in it.

    `announce` is told the outputs' shapes as soon as they are known, so that it can refuse a
    result that would not fit before it is computed.
    """
    wiring = node.wiring._replace(inputs=[_as_now(tensor, values) for tensor in node.inputs])
    if node.state is State.READY:
        args = arguments(wiring)
    else:
        node = _resolve_or_raise(wiring)
        args = node.args
    try:
        return _run(node, args, announce)
    except OperandError as error:
        raise wiring.explain(error, Result.OP_FAILED) from None


def foresee(
    nodes: Iterable[Node],
    values: Mapping[int, Array | None],
    shaped: Iterable[Tensor],
    announce: Announce,
) -> set[int]:
    """Carry shapes through nodes without running them, and raise what would stop one of them.

    `shaped` are outputs that have no value yet. Gives the operands whose shapes are known now.
    """
    known = {tensor.index: tensor for tensor in shaped}
    for node in nodes:
        if node.state is not State.READY:
            inputs = [known.get(t.index) or _as_now(t, values) for t in node.inputs]
            node = _resolve_or_raise(node.wiring._replace(inputs=inputs))
        if node.state is State.READY:
            announce(node.outputs)
            known |= {tensor.index: tensor for tensor in node.outputs}
    return set(known)


def _as_now(tensor: Tensor, values: Mapping[int, Array | None]) -> Tensor:
    return tensor.holding(values[tensor.index]) if tensor.index in values else tensor


def _resolve_or_raise(wiring: Wiring) -> Node:
    node = resolve(wiring)
    if node.error:
        # Raising the node's own error would tie it and this frame into a cycle.
        raise NnapiError(node.error.code, str(node.error))
    return node


def _run(node: Node, args: Mapping[str, Any], announce: Announce) -> list[Array]:
    ready, kernel = node.state is State.READY, node.wiring.form.definition.run
    if kernel is None:
        raise op_failed(f"{node} has no kernel of its own")
    if ready:
        announce(node.outputs)
        if not any(output.size for output in node.outputs):
            return [np.empty(output.shape, output.dtype) for output in node.outputs]
        if node.outputs[0].size > PIECE_ELEMENTS and _has_pieces(node):
            return [_run_in_pieces(node, kernel, args)]
    returned = kernel(args, node.params)
    results = list(map(np.asarray, returned if isinstance(returned, list) else [returned]))
    outputs = node.outputs
    if not ready:
        outputs = shape_outputs(node, [result.shape for result in results])
        announce(outputs)
    stored = []
    for slot, output, result in zip(node.wiring.form.outputs, outputs, results, strict=True):
        planar = node.nchw and isinstance(slot, ImageData)
        array = output.store(result.transpose(NCHW_FROM_NHWC) if planar else result)
        if not array.ndim:  # Under Android's rules, a tensor without axes has the shape [1].
            array = array.reshape(output.shape)
        assert array.shape == output.shape, f"{node} gave {array.shape}, not {output.shape}"
        stored.append(array)
    return stored


def _has_pieces(node: Node) -> bool:
    """A piece of a tensor would cut through its bytes, its blocks or the scales of a result."""
    types = [tensor.declared for tensor in (*node.inputs, *node.outputs)]
    whole = types[-1].channel_scales or any(each.blocks or is_packed(each) for each in types)
    return node.wiring.form.definition.elementwise and not whole


def _run_in_pieces(node: Node, kernel: Hook, args: Mapping[str, Any]) -> Array:
    names = [slot.name for slot in node.wiring.form.inputs if isinstance(slot, Data)]

    def compute(piece: Piece) -> Array:
        parts = {name: broadcast_part(args[name], piece) for name in names}
        return np.asarray(kernel({**args, **parts}, node.params))

    return piecewise(node.outputs[0], compute)

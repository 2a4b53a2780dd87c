"""One operation, resolved as far as its known operands allow: parameters and output shapes."""

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from typing import Any

from nnapi_py.ir.dtypes import ELEMENTS, Shape
from nnapi_py.ir.enums import Op, Result
from nnapi_py.ir.errors import NnapiError, one_of, show_dims, show_shape
from nnapi_py.ir.graph import Dialect
from nnapi_py.ir.limits import MAX_RANK, MAX_TENSOR_BYTES
from nnapi_py.ir.operand_type import byte_size, dims_agree, merge_dims
from nnapi_py.operations.checks import OperandError, require, require_elements
from nnapi_py.operations.signature import Data, ImageData, Param, Scalar, Slot, Submodel
from nnapi_py.operations.tensor import NCHW_FROM_NHWC, Tensor
from nnapi_py.operations.unknown_size import SizeUnknownError, as_dims, as_shape
from nnapi_py.operations.wiring import Wiring, check_quantization, check_rank


class State(Enum):
    READY = "its parameters and shapes are known"
    FOLDED = "it was computed once, from constants"
    PENDING = "it waits for the shapes of the model's inputs"
    SHAPE_ARITHMETIC = "it will be computed once, from the shapes of the model's inputs"
    DYNAMIC = "its parameters or shapes depend on data"
    BROKEN = "it will fail"


class Node:
    """Devices read `args`, `params` and `nchw`, never an operand by its position.

    `args` holds inputs and outputs by slot name, with images as NHWC whatever `nchw` says.
    `inputs` and `outputs` hold them by position, with their shapes as stored. Unless the state is
    READY there are no `params`, and `args` has None for scalars that are not constant.
    """

    __slots__ = (
        "args",
        "error",
        "nchw",
        "params",
        "partial_params",
        "state",
        "tolerated",
        "wiring",
    )

    def __init__(self, wiring: Wiring) -> None:
        self.wiring = wiring
        self.state = State.DYNAMIC
        self.args: dict[str, Any] = {}
        self.params: Any = None
        self.partial_params: Any = None  # Of a PENDING node. They may hold UNKNOWN.
        self.nchw = False
        self.error: NnapiError | None = None  # Why it is BROKEN.
        self.tolerated: tuple[str, ...] = ()  # A warning for each mistake that was let through.

    def tolerate(self, operand: str | Tensor, problem: str, outcome: str) -> None:
        """A mistake that Android lets through. Only a lenient wiring does so too."""
        if not self.wiring.lenient:
            raise OperandError(operand, problem)
        where = "in onert" if self.op.is_onert else "on Android"
        self.tolerated += (f"{self.wiring.describe(operand, problem)}; as {where}, {outcome}",)

    @property
    def index(self) -> int:
        return self.wiring.index

    @property
    def covers(self) -> tuple[int, ...]:
        """The operations of the graph whose work it does."""
        return self.wiring.parts or (self.wiring.index,)

    @property
    def op(self) -> Op:
        return self.wiring.form.definition.op

    @property
    def inputs(self) -> Sequence[Tensor]:
        return self.wiring.inputs

    @property
    def outputs(self) -> Sequence[Tensor]:
        return self.wiring.outputs

    def __str__(self) -> str:
        return str(self.wiring)


def resolve(wiring: Wiring) -> Node:
    """A mistake makes the node BROKEN instead of raising: Android reports it only at compute."""
    node = Node(wiring)
    try:
        _resolve(node)
    except OperandError as error:
        node.state, node.error = State.BROKEN, wiring.explain(error, Result.OP_FAILED)
    return node


def _resolve(node: Node) -> None:
    wiring, definition = node.wiring, node.wiring.form.definition
    for slot, tensor in wiring.operands():
        check_rank(tensor, slot.rank, wiring.dialect)
        check_rank(tensor, slot.run_rank, wiring.dialect)
        check_quantization(wiring, slot, tensor)
    inputs = list(zip(wiring.form.inputs, wiring.inputs, strict=True))
    for slot, tensor in inputs:
        _check_presence(wiring, slot, tensor)
    node.args = arguments(wiring)
    node.nchw = bool(node.args.get("nchw"))
    if definition.check:
        definition.check(node.args)

    given = [(slot, tensor) for slot, tensor in inputs if not tensor.omitted]
    if definition.run is None or any(
        tensor.value is None for slot, tensor in given if isinstance(slot, Scalar | Param)
    ):
        return
    if any(tensor.known_shape is None for _, tensor in given):
        # An optional input without a shape may yet be omitted by the execution.
        if all(t.known_shape is not None or (t.dims and not slot.omissible) for slot, t in given):
            with suppress(SizeUnknownError):
                _infer_known_sizes(node)
        node.state = State.PENDING if definition.shape else State.DYNAMIC
        return
    node.params, shapes = _decode_and_shape(node, node.args)
    if shapes is not None:
        node.wiring = wiring._replace(outputs=shape_outputs(node, shapes))
        node.args, node.state = arguments(node.wiring), State.READY


def _decode_and_shape(node: Node, args: Mapping[str, Any]) -> tuple[Any, list[Shape] | None]:
    definition = node.wiring.form.definition
    params = definition.decode({**args, "tolerate": node.tolerate}) if definition.decode else None
    shapes = definition.shape(args, params) if definition.shape else None
    return params, [shapes] if isinstance(shapes, tuple) else shapes


def _infer_known_sizes(node: Node) -> None:
    """Find the outputs' sizes, and the mistakes, that do not depend on the unknown sizes."""
    inputs = [
        tensor.shaped(as_shape(tensor.dims))
        if tensor.known_shape is None and tensor.dims and not tensor.omitted
        else tensor
        for tensor in node.inputs
    ]
    node.partial_params, shapes = _decode_and_shape(
        node, arguments(node.wiring._replace(inputs=inputs))
    )
    if shapes is None:
        return
    outputs = []
    for tensor, shape in _as_stored(node, shapes):
        if not dims_agree(tensor.declared.dims, as_dims(shape)):
            raise _misdeclared(tensor, shape)
        outputs.append(tensor.with_dims(merge_dims(tensor.declared.dims, as_dims(shape))))
    node.wiring = node.wiring._replace(outputs=outputs)


def _check_presence(wiring: Wiring, slot: Slot, tensor: Tensor) -> None:
    form, needs_elements = wiring.form, wiring.dialect is Dialect.ANDROID
    if tensor.omitted:
        optional = slot.omissible or any(slot in group for group in form.signature.optional)
        require(optional, tensor, "is omitted; it needs a value")
    elif needs_elements and not form.definition.zero_sized and isinstance(slot, Data | Param):
        require_elements(tensor)


def arguments(wiring: Wiring) -> dict[str, Any]:
    """The operands by slot name, in the form that each kind of slot promises."""
    nchw = any(slot.name == "nchw" and tensor.value for slot, tensor in wiring.operands())
    values = [_argument(slot, tensor, nchw) for slot, tensor in wiring.operands()]
    absent = {slot.name: slot.default for group in wiring.form.signature.optional for slot in group}
    return absent | wiring.by_name(values) | {"dialect": wiring.dialect}


def _argument(slot: Slot, tensor: Tensor, nchw: bool) -> Any:
    if tensor.omitted:
        return slot.default
    if isinstance(slot, Scalar):
        if tensor.value is None:
            return None
        if tensor.value.size != 1:  # Only onert's operations take a tensor here.
            raise OperandError(tensor, f"has {tensor.value.size} elements; it must have 1")
        return _scalar(slot, tensor.value.item())
    if isinstance(slot, ImageData):
        check_rank(tensor, 4)
        return tensor.as_nhwc() if nchw else tensor
    return tensor.model if isinstance(slot, Submodel) else tensor


def _scalar(slot: Slot, value: Any) -> Any:
    if slot.minimum is not None and not value >= slot.minimum:
        rule = f"at least {slot.minimum:g}" if math.isfinite(slot.minimum) else "a number"
        given = f"{value:.7g}" if isinstance(value, float) else value
        raise OperandError(slot.name, f"is {given}; it must be {rule}")
    if slot.choices is None:
        return value
    try:
        return slot.choices(value)
    except ValueError:
        choices = one_of(f"{choice.value} ({choice.name})" for choice in slot.choices)
        raise OperandError(slot.name, f"is {value}; it must be {choices}") from None


def shape_outputs(node: Node, shapes: Sequence[Shape]) -> list[Tensor]:
    """Give the outputs the shapes that the kernel computes, if their declarations allow."""
    outputs = []
    for tensor, computed in _as_stored(node, shapes):
        shape = tuple(map(int, computed))
        _check_output_shape(tensor, shape)
        outputs.append(tensor.shaped(shape))
    return outputs


def _as_stored(node: Node, shapes: Sequence[Shape]) -> Iterator[tuple[Tensor, Shape]]:
    """Each output with its shape, which the hooks give as NHWC, in the layout that it has."""
    for slot, tensor, shape in zip(node.wiring.form.outputs, node.outputs, shapes, strict=True):
        if node.nchw and isinstance(slot, ImageData):
            shape = tuple(shape[axis] for axis in NCHW_FROM_NHWC)
        elif (
            not shape and node.wiring.dialect is Dialect.ANDROID and ELEMENTS[tensor.type].is_tensor
        ):
            shape = (1,)  # NNAPI has no tensor of rank 0.
        yield tensor, shape


def _misdeclared(tensor: Tensor, shape: Shape) -> OperandError:
    declared = show_dims(tensor.declared.dims)
    return OperandError(
        tensor, f"is declared as {declared}, but the operation gives {show_shape(shape)}"
    )


def _check_output_shape(tensor: Tensor, shape: Shape) -> None:
    if not tensor.declared.admits(shape):
        raise _misdeclared(tensor, shape)
    # As on Android, the sizes after a 0 do not count, but NumPy must be able to multiply them out.
    size = byte_size(tensor.type, shape[: shape.index(0)] if 0 in shape else shape)
    unbounded = 0 in shape and 8 * math.prod(filter(None, shape)) > sys.maxsize
    if size > MAX_TENSOR_BYTES or unbounded or len(shape) > MAX_RANK:
        raise OperandError(
            tensor,
            f"would have shape {show_shape(shape)}; the limits are {MAX_TENSOR_BYTES} bytes and "
            f"rank {MAX_RANK}",
        )

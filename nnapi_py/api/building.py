"""Build a model from arrays, enums and keyword parameters."""

from __future__ import annotations

import operator
import reprlib
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Enum
from typing import Any

import numpy as np
import numpy.typing as npt

from nnapi_py import builder
from nnapi_py.api.errors import reports_out_of_memory
from nnapi_py.api.model import Model
from nnapi_py.builder.value import usual_type
from nnapi_py.formats.model_file import ModelFile, Port
from nnapi_py.ir.dtypes import ELEMENTS, Array, Dims, as_float32
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.errors import bad_data, count_of, one_of, show_dims
from nnapi_py.ir.operand_type import OperandType, check_operand_type
from nnapi_py.operations.validation import definition_of
from nnapi_py.runtime import constants, settings
from nnapi_py.settings import FEATURE_LEVEL

_SCALAR_TYPES = {
    ELEMENTS[code].dtype: code
    for code in (Type.FLOAT32, Type.FLOAT16, Type.INT32, Type.UINT32, Type.BOOL)
}


class Value:
    """An input, a constant or the result of an operation. A `Builder` makes one."""

    def __init__(self, _value: builder.Value) -> None:
        self._value = _value

    @property
    def dtype(self) -> np.dtype[Any]:
        return ELEMENTS[self._value.type.code].dtype

    @property
    def shape(self) -> tuple[int | None, ...] | None:
        """None is an unknown size, or an unknown rank."""
        return Port("", self._value.type).dims

    @property
    def scale(self) -> float:
        return self._value.type.scale

    @property
    def zero_point(self) -> int:
        return self._value.type.zero_point

    def __repr__(self) -> str:
        return f"<Value {self._value.type}>"


@dataclass(frozen=True)
class Out:
    """What cannot be inferred of an operation's output, such as its quantisation."""

    dtype: npt.DTypeLike | Type | None = None
    _: KW_ONLY
    shape: Sequence[int | None] | None = None
    scale: float | None = None
    zero_point: int | None = None


class Builder:
    """Builds one model. A call that is refused leaves it as it was."""

    def __init__(self) -> None:
        settings.check()
        self._builder = builder.Builder(level=FEATURE_LEVEL.read())
        self._input_names: list[str] = []

    @reports_out_of_memory
    def input(
        self,
        dtype: npt.DTypeLike | Type,
        shape: Sequence[int | None] | None,
        *,
        name: str | None = None,
        scale: npt.ArrayLike = 0.0,
        zero_point: int = 0,
        axis: int = 0,
    ) -> Value:
        """Add the next input. None is an unknown size or rank, and the shape () is a scalar."""
        name = f"input_{len(self._input_names)}" if name is None else name
        if name in self._input_names:
            raise bad_data(f"the model has an input named {name!r} already")
        dims = _dims(shape)
        code = _scalar_code(dtype) if shape is not None and dims is None else _tensor_code(dtype)
        value = self._builder.input(_operand_type(code, dims, scale, zero_point, axis))
        self._input_names.append(name)
        return Value(value)

    @reports_out_of_memory
    def constant(
        self,
        array: npt.ArrayLike,
        dtype: npt.DTypeLike | Type | None = None,
        *,
        scale: npt.ArrayLike = 0.0,
        zero_point: int = 0,
        axis: int = 0,
    ) -> Value:
        """Make a constant from a copy of the stored elements; only a quantised one needs this.

        With one scale for each index along `axis`, it is quantised per channel.
        """
        data = _copy(array)
        code = usual_type(data).code if dtype is None else _tensor_code(dtype)
        data = np.atleast_1d(data) if ELEMENTS[code].is_tensor else data
        declared = _operand_type(code, data.shape or None, scale, zero_point, axis)
        return Value(self._builder.constant(data, declared))

    @reports_out_of_memory
    def add(self, op: Op, /, *operands: object, out: Out | None = None, **named: object) -> Value:
        """Add an operation that has one output. Operands come by position or by name."""
        op, positional, keywords = _call(op, operands, named)
        return Value(self._builder.add(op, *positional, out=_outs(out), **keywords))

    @reports_out_of_memory
    def add_all(
        self, op: Op, /, *operands: object, out: Out | Sequence[Out] | None = None, **named: object
    ) -> tuple[Value, ...]:
        """Add an operation that has any number of outputs, and return them all."""
        op, positional, keywords = _call(op, operands, named)
        return tuple(map(Value, self._builder.add_all(op, *positional, out=_outs(out), **keywords)))

    @reports_out_of_memory
    def finish(
        self, *outputs: Value, names: Sequence[str] | None = None, relaxed: bool = False
    ) -> Model:
        """End the model with these outputs. `relaxed` lets float32 be computed as float16."""
        if not outputs or not all(isinstance(output, Value) for output in outputs):
            raise bad_data("a model needs at least one output; give them one by one, each a Value")
        if names is not None and (isinstance(names, str) or len(names) != len(outputs)):
            raise bad_data(f"names is {names!r}; it must list {count_of(len(outputs), 'name')}")
        graph = self._builder.finish([_operand(output) for output in outputs], relaxed)
        return Model(ModelFile.of(graph, self._input_names, names))


def _operand_type(
    code: Type, dims: Dims | None, scale: npt.ArrayLike, zero_point: int, axis: int
) -> OperandType:
    scales = np.asarray(scale, np.float64)
    if not scales.ndim:
        declared = OperandType(code, dims, as_float32(float(scales)), operator.index(zero_point))
        check_operand_type(declared)
        return declared
    if ELEMENTS[code].dtype != np.int8:
        raise bad_data(f"the dtype is {ELEMENTS[code].dtype}; scales for each channel need int8")
    if not dims or not -len(dims) <= axis < len(dims) or scales.shape != (dims[axis],):
        raise bad_data(
            f"the shape is {show_dims(dims)}, with {count_of(scales.size, 'scale')}; it needs one "
            f"for each index along axis {axis}"
        )
    declared = OperandType(Type.TENSOR_QUANT8_SYMM_PER_CHANNEL, dims, 0.0, zero_point)
    check_operand_type(declared)
    return constants.per_channel(declared, axis % len(dims), scales.tolist())


def _dims(shape: Sequence[int | None] | None) -> Dims | None:
    if shape is None:
        return None
    if not np.iterable(shape) or not all(map(_is_size, shape)):
        raise bad_data(
            f"the shape is {shape!r}; it must be a sequence of sizes, each 1 or more, or None if "
            "it is unknown"
        )
    return tuple(size and int(size) for size in shape) or None


def _is_size(size: object) -> bool:
    return size is None or (isinstance(size, int | np.integer) and int(size) >= 1)


def _tensor_code(dtype: npt.DTypeLike | Type) -> Type:
    return dtype if isinstance(dtype, Type) else builder.tensor_type(dtype).code


def _scalar_code(dtype: npt.DTypeLike | Type) -> Type:
    code = dtype if isinstance(dtype, Type) else _SCALAR_TYPES.get(np.dtype(dtype))
    if code is None or ELEMENTS[code].is_tensor:
        raise bad_data(
            f"the shape () makes a scalar, which must be {one_of(_SCALAR_TYPES)}; for a tensor "
            "of one element, use the shape (1,)"
        )
    return code


def _outs(out: Out | Sequence[Out] | None) -> builder.Out | list[builder.Out] | None:
    if out is None:
        return None
    return list(map(_out, out)) if isinstance(out, list | tuple) else _out(out)


def _out(out: object) -> builder.Out:
    if not isinstance(out, Out):
        raise bad_data(f"out is {out!r}; it must be an Out, such as Out(np.int32)")
    code = None if out.dtype is None else _tensor_code(out.dtype)
    return builder.Out(code, out.scale, out.zero_point, _dims(out.shape))


def _call(
    op: Op, operands: Sequence[object], named: dict[str, object]
) -> tuple[Op, list[Any], dict[str, Any]]:
    if not isinstance(op, Op):
        raise bad_data(f"the operation is {op!r}; it must be a member of Op, such as Op.ADD")
    keywords = {name: _operand(_choice(op, name, each)) for name, each in named.items()}
    return op, list(map(_operand, operands)), keywords


def _operand(given: object) -> Any:
    """What the shared builder takes for it. Arrays are copied, so the caller may reuse them."""
    if isinstance(given, Value):
        return given._value
    if isinstance(given, Model):
        return given._file.graph
    if isinstance(given, list | tuple):
        if any(isinstance(each, Value | np.ndarray) for each in given):
            return list(map(_operand, given))
        return _copy(given)
    return _copy(given) if hasattr(given, "__array__") and not np.isscalar(given) else given


def _copy(given: Any) -> Array:
    try:
        return np.array(given)
    except ValueError as error:
        raise bad_data(f"{reprlib.repr(given)} is not an array: {error}") from None


def _choice(op: Op, name: str, given: object) -> object:
    """A choice may be given by its name, so the enums that few operations use stay private."""
    if not isinstance(given, str | Enum):
        return given
    forms = (signature.input_forms()[-1] for signature in definition_of(op).signatures)
    choices = next((s.choices for form in forms for s in form if s.name == name), None)
    if choices is None:
        return given
    key = given.name if isinstance(given, Enum) else given.upper()
    if key not in choices.__members__:
        allowed = one_of(repr(choice.name.lower()) for choice in choices)
        raise bad_data(f"{op.name}: {name} is {given!r}; it must be {allowed}")
    return choices[key]

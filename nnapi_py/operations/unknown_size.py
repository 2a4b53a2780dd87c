"""A stand-in for a size that is known only at compute.

Shape inference and its checks run on it as on a number, so they find all that does not depend on
it: the other sizes of the outputs, and mistakes that no value of it could mend.
"""

from typing import Any, NoReturn

from nnapi_py.ir.dtypes import Dims, Shape


class SizeUnknownError(Exception):
    """The code has to branch on a size that is not known yet, so inference stops there."""


class _UnknownSize:
    """Arithmetic and comparisons give it again. Only asking whether it is true raises."""

    def _stay_unknown(self, *others: object) -> Any:
        return self

    def _refuse(self) -> NoReturn:
        raise SizeUnknownError

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = _stay_unknown
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __and__ = __rand__ = _stay_unknown
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _stay_unknown
    __bool__ = __index__ = __float__ = __hash__ = _refuse

    def __repr__(self) -> str:
        return "?"

    def __format__(self, spec: str) -> str:
        return "?"


UNKNOWN: Any = _UnknownSize()


def is_known(size: int) -> bool:
    return size is not UNKNOWN


def differ(first: int, second: int) -> bool:
    """Whether two sizes are known to differ."""
    return first is not UNKNOWN and second is not UNKNOWN and first != second


def not_below(size: int, least: int) -> int:
    return size if size is UNKNOWN else max(size, least)


def is_empty(shape: Shape) -> bool:
    """Whether a size is known to be 0."""
    return any(size is not UNKNOWN and size == 0 for size in shape)


def as_dims(shape: Shape) -> Dims:
    return tuple(None if size is UNKNOWN else int(size) for size in shape)


def as_shape(dims: Dims) -> Shape:
    return tuple(UNKNOWN if size is None else size for size in dims)

"""A stand-in for a size that is known only at compute, so that the other sizes can be checked."""

from typing import Any, NoReturn

from nnapi_py.ir.dtypes import Shape


class SizeUnknownError(Exception):
    """The answer depends on a size that is not known yet."""


class _UnknownSize:
    """It can be passed on, computed with and shown. Any question about it raises.

    So a mistake that a check finds before then is one whatever the size turns out to be.
    """

    def _stay_unknown(self, other: object) -> "_UnknownSize":
        return self

    def _refuse(self, *others: object) -> NoReturn:
        raise SizeUnknownError

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _stay_unknown
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _stay_unknown
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __bool__ = __index__ = __hash__ = _refuse

    def __repr__(self) -> str:
        return "?"

    def __format__(self, spec: str) -> str:
        return "?"


UNKNOWN: Any = _UnknownSize()


def differ(first: int, second: int) -> bool:
    """Whether two sizes are known to differ."""
    return first is not UNKNOWN and second is not UNKNOWN and first != second


def is_empty(shape: Shape) -> bool:
    """Whether a size is known to be 0."""
    return any(size is not UNKNOWN and size == 0 for size in shape)


def as_dims(shape: Shape) -> Shape:
    """As an operand declares it, with 0 for each unknown size."""
    return tuple(0 if size is UNKNOWN else size for size in shape)

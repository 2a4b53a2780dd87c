"""Turn a number that a client gave into a member of an enum."""

import contextlib
from collections.abc import Sequence
from enum import IntEnum
from typing import TypeVar

from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.errors import bad_data, one_of

Code = TypeVar("Code", bound=IntEnum)
_FIRST_OEM_CODE = 10000
_MOST_TO_LIST = 6


def decode(kind: type[Code], number: int, meaning: str) -> Code:
    """A bare number can name only what NNAPI has."""
    with contextlib.suppress(ValueError):
        code = kind(number)
        if code is number or not isinstance(code, Op | Type) or code.is_nnapi:
            return code
        if isinstance(code, Op) and code.is_onert:
            raise bad_data(f"{meaning} is {number} ({code.name}); call addOperationEx for that")
    codes = [code for code in kind if code < _FIRST_OEM_CODE]
    if len(codes) <= _MOST_TO_LIST:
        allowed = one_of(f"{code.value} ({code.name})" for code in codes)
    else:
        allowed = _span(codes)
    raise bad_data(f"{meaning} is {number}; it must be {allowed}")


def decode_onert(number: int, meaning: str) -> Op:
    codes = [op for op in Op if op.is_onert]
    if not codes[0] <= number <= codes[-1]:
        raise bad_data(f"{meaning} is {number}; it must be {_span(codes)}")
    return Op(number)


def _span(codes: Sequence[IntEnum]) -> str:
    return f"{codes[0].value} ({codes[0].name}) to {codes[-1].value} ({codes[-1].name})"


def check_index(index: int, count: int, noun: str) -> None:
    if not 0 <= index < count:
        allowed = f"its {noun}s are 0 to {count - 1}" if count else f"it has no {noun}s"
        raise bad_data(f"the model has no {noun} {index}; {allowed}")

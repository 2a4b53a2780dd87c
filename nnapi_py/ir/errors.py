"""The exception that carries a result code, and the wording that messages share."""

import errno
import re
from collections.abc import Iterable

from nnapi_py.ir.enums import Result


class NnapiError(Exception):
    """A refusal or a failure. `code` is what the C function returns for it."""

    def __init__(self, code: Result, message: str) -> None:
        super().__init__(code, message)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[1])


def bad_data(message: str) -> NnapiError:
    return NnapiError(Result.BAD_DATA, message)


def bad_state(message: str) -> NnapiError:
    return NnapiError(Result.BAD_STATE, message)


def op_failed(message: str) -> NnapiError:
    return NnapiError(Result.OP_FAILED, message)


def unexpected_null(name: str) -> NnapiError:
    return NnapiError(Result.UNEXPECTED_NULL, f"{name} is NULL")


class NamingOperand:
    """Puts "operand N: " before the message of a refusal."""

    def __init__(self, index: int) -> None:
        self._index = index

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, NnapiError):
            raise NnapiError(error.code, f"operand {self._index}: {error}") from None


def is_out_of_memory(error: BaseException) -> bool:
    """A failed mmap raises OSError, not MemoryError."""
    return isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM


def as_nnapi_error(error: BaseException) -> NnapiError:
    """The code and the message that a C caller gets for any exception."""
    if isinstance(error, NnapiError):
        return error
    if is_out_of_memory(error):
        return NnapiError(Result.OUT_OF_MEMORY, str(error) or "out of memory")
    return op_failed(f"internal error: {error!r}")


def unnumbered(error: Exception) -> str:
    """Its message, without the number of an operation in a graph that nobody will see."""
    return re.sub(r"^operation \d+ \((\w+)[^)]*\): ", r"as \1, ", str(error))


def show_shape(shape: Iterable[int]) -> str:
    """[1,3,2]."""
    return f"[{','.join(map(str, shape))}]"


def show_dims(dims: Iterable[int | None] | None) -> str:
    """[?,3,2]: dimensions, of which some may be unknown."""
    if dims is None:
        return "[...]"
    return f"[{','.join('?' if size is None else str(size) for size in dims)}]"


def one_of(choices: Iterable[object]) -> str:
    """A, B or C."""
    *first, last = map(str, choices)
    return f"{', '.join(first)} or {last}" if first else last


def count_of(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"

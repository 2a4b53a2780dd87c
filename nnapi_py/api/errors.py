"""The errors of the Python API are those of the C functions."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from nnapi_py.ir.errors import as_nnapi_error, is_out_of_memory

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")


def reports_out_of_memory(call: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """Turn a lack of memory into an NnapiError with the code OUT_OF_MEMORY."""

    @functools.wraps(call)
    def reporting(*arguments: Parameters.args, **named: Parameters.kwargs) -> Returned:
        try:
            return call(*arguments, **named)
        except (MemoryError, OSError) as error:
            if not is_out_of_memory(error):
                raise
            # The traceback would keep alive the arrays of the work that failed.
            raise as_nnapi_error(error.with_traceback(None)) from None

    return reporting

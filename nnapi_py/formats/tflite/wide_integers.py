"""Integers that the graph holds in fewer bits than the file asks for.

A result that does not fit must fail, rather than be wrong. NNAPI has no assertion, but GATHER fails
on an index that is out of range.
"""

from collections.abc import Callable

from nnapi_py.formats.tflite import views
from nnapi_py.formats.tflite.algebra import absolute, add, divide, minimum
from nnapi_py.formats.tflite.call import Call
from nnapi_py.formats.tflite.elements import INT32, converted_to
from nnapi_py.formats.tflite.records import Unsupported
from nnapi_py.formats.tflite.term import Term

_WIDER_THAN_INT32 = ("int64", "uint32", "uint64")
_LARGEST_SAFE_INT32 = 2**31 - 2**10  # Leaves room for the rounding of a float32 estimate.
_LARGEST_EXACT_FLOAT = 2**24


def checked_for_overflow(call: Call, result: Term, estimate: Callable[[], Term]) -> Term:
    """`estimate` computes the same result in floats, which do not wrap round."""
    if call.target().dtype not in _WIDER_THAN_INT32 or result.elements != INT32:
        return result
    return _guarded(call, result, estimate(), _LARGEST_SAFE_INT32, "int32")


def whole_by_way_of_floats(call: Call, result: Term) -> Term:
    """The int32 result of an operation that NNAPI has only for floats."""
    return _guarded(call, converted_to(result, INT32), result, _LARGEST_EXACT_FLOAT, "float32")


def _guarded(call: Call, result: Term, estimate: Term, limit: int, held_as: str) -> Term:
    problem = f"{call.target().dtype} {call.name} is computed in {held_as}"
    excess = converted_to(minimum(divide(absolute(estimate), limit), 1.0), INT32)
    if excess.data is not None:
        if excess.data.any():
            raise Unsupported(f"{problem}, and its result reaches {limit}")
        return result
    call.note(f"{problem}; if a result reaches {limit}, the run fails in the GATHER after it")
    return add(result, views.gather(call.scope.constant([0]), excess, 0))

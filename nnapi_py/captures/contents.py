"""What a capture holds. `archive` reads and writes it."""

from collections.abc import Sequence
from typing import NamedTuple

from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.enums import Result
from nnapi_py.ir.graph import Graph

SUFFIX = ".nnapi"


class Refusal(NamedTuple):
    call: str  # Such as Model_addOperation, or Execution_compute for a failed first execution.
    code: Result
    message: str


class Capture(NamedTuple):
    """The graph has not been validated: that of a refused model is as far as the client got."""

    graph: Graph
    inputs: Sequence[Array | None] | None = None  # Of the first execution. None is omitted.
    outputs: Sequence[Array] | None = None
    refusal: Refusal | None = None

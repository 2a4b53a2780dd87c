"""Steps that read or write rows at places which other tensors hold."""

import math
from typing import Any, NamedTuple

import numpy as np

from nnapi_py.devices.cpu.program import Kernel, Program, Work
from nnapi_py.devices.cpu.steps import layouts
from nnapi_py.devices.cpu.steps.any_type import INDEX, Numbers, strided
from nnapi_py.devices.cpu.steps.copying import describe_copy
from nnapi_py.devices.cpu.steps.loops import nested_loops
from nnapi_py.devices.cpu.views import BYTE, FLOAT, View
from nnapi_py.ir.dtypes import Shape

GATHER = Kernel("gather", "struct gather", exact=True)
EMBEDDING = Kernel("embedding", "struct embedding", exact=True)
SCATTER = Kernel("scatter", "struct scatter", exact=True)
MOVING_BLOCK = Kernel("moving_block", "struct moving_block", exact=True, label="update")
KEY_SEARCH = Kernel("key_search", "struct key_search", exact=True)
REVERSAL = Kernel("reversal", "struct reversal", exact=True)

_SCATTERED_COLUMNS = 512  # Of one task.


class Places(NamedTuple):
    """Vectors of indices into axes of these sizes, and the message for one that is out of range."""

    indices: View
    sizes: Shape
    failure: str = ""

    @property
    def vectors(self) -> int:
        return self.indices.size // len(self.sizes)

    def fields(self, batches: int = 1) -> dict[str, Any]:
        return {"count": self.vectors // batches, "depth": len(self.sizes), "sizes": self.sizes}


def gather(
    program: Program, source: View, places: Places, batches: int = 1, slabs: int = 1
) -> View:
    """From [batch][slab][row][element] to [batch][slab][place][element], as one axis."""
    source, rows = layouts.as_dense(program, source), math.prod(places.sizes)
    width, tasks = source.size // (batches * slabs * rows), slabs * places.vectors
    result, row_bytes = program.plain((tasks * width,), source.dtype), width * source.dtype.itemsize
    fields = {
        "places": places.fields(batches),
        "slabs": slabs,
        "rows": rows,
        "row_bytes": row_bytes,
    }
    operands = {"input": source, "second": layouts.as_dense(program, places.indices)}
    work = Work(tasks, tasks * (4 + row_bytes / 32))
    program.emit(GATHER, fields, work, places.failure, output=result, **operands)
    return result


def embed(program: Program, table: View, places: Places, width: int, **fields: Any) -> View:
    """Rows of a dense quantised table, as floats. The fields are those of `struct embedding`."""
    result = program.plain((places.vectors, width), FLOAT)
    fields |= {"places": places.fields(), "width": width}
    operands = {"input": table, "second": layouts.as_dense(program, places.indices)}
    work = Work(places.vectors, 2 * result.size)
    program.emit(EMBEDDING, fields, work, places.failure, output=result, **operands)
    return result


def scatter(
    program: Program,
    function: int,
    rows: Numbers,
    places: Places,
    result: Numbers,
    drops_negative: bool = False,
) -> None:
    """Combine each row into its place in the result, which is dense and has been filled."""
    rows = rows.seen_as(layouts.as_dense(program, rows.view))
    width = rows.view.size // places.vectors
    fields = {
        "places": places.fields(),
        "input": rows.element.encoding,
        "output": result.element.encoding,
        "function": function,
        "domain": rows.element.domain,
        "drops_negative": drops_negative,
        "width": width,
        "task_width": _SCATTERED_COLUMNS,
        "input_bytes": rows.view.dtype.itemsize,
        "output_bytes": result.view.dtype.itemsize,
    }
    operands = {"input": rows.view, "second": layouts.as_dense(program, places.indices)}
    work = Work(-(-width // _SCATTERED_COLUMNS), 8 * rows.view.size + 100 * places.vectors)
    program.emit(SCATTER, fields, work, places.failure, output=result.view, **operands)


def update(program: Program, block: View, starts: View, whole: View) -> None:
    """Overwrite a part of a plain tensor. The starts are moved until the block fits."""
    block, starts = strided(program, block), layouts.as_dense(program, starts)
    first = whole._replace(shape=block.shape)
    copying, work = describe_copy(block, first, nested_loops(first, block))
    fields = {
        "copy": copying,
        "rank": len(whole.shape),
        "last_starts": np.subtract(whole.shape, block.shape).tolist(),
        "strides": whole.strides,
    }
    program.emit(MOVING_BLOCK, fields, work, input=block, second=starts, output=whole)


def find_keys(program: Program, lookups: View, keys: View, failure: str) -> tuple[View, View]:
    """The place of each among the keys, and whether it is there. The keys must be sorted."""
    places, hits = program.plain(lookups.shape, INDEX), program.plain(lookups.shape, BYTE)
    operands = {
        "input": layouts.as_dense(program, lookups),
        "second": layouts.as_dense(program, keys),
        "output": places,
        "second_output": hits,
    }
    work = Work(1, keys.size + 8 * lookups.size * np.log2(keys.size + 1))
    program.emit(
        KEY_SEARCH, {"lookups": lookups.size, "keys": keys.size}, work, failure, **operands
    )
    return places, hits


def reversed_steps(program: Program, lengths: View, steps: int, failure: str) -> View:
    """For each length, the numbers up to `steps`, with that many of them reversed."""
    result, lengths = (
        program.plain((lengths.size, steps), INDEX),
        layouts.as_dense(program, lengths),
    )
    work = Work(lengths.size, result.size)
    program.emit(REVERSAL, {"steps": steps}, work, failure, input=lengths, output=result)
    return result

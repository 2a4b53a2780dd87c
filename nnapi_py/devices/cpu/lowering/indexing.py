"""Operations that gather or scatter. An index that is out of range fails the run."""

import math

import numpy as np

from nnapi_py.devices.cpu.lowering.rules import lowers, lowers_movement
from nnapi_py.devices.cpu.lowering.values import BOOL, Values, real_element, stored_element
from nnapi_py.devices.cpu.steps import any_type, indexing, layouts
from nnapi_py.devices.cpu.steps.any_type import INDEX, Element, Numbers
from nnapi_py.devices.cpu.steps.copying import copy, fill
from nnapi_py.devices.cpu.steps.indexing import Places
from nnapi_py.devices.cpu.units import Unit
from nnapi_py.devices.cpu.views import FLOAT, DType, View, put
from nnapi_py.ir.dtypes import Shape
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.errors import show_shape
from nnapi_py.ir.quantization import as_blocks, is_packed
from nnapi_py.operations.combining import Combiner
from nnapi_py.operations.node import Node
from nnapi_py.operations.signature import ALL_NUMBERS, ALL_TENSORS, BOOLS
from nnapi_py.operations.tensor import Tensor
from nnapi_py_native.cpu import lib

_LONGEST_FLOAT_SUM = 160  # In float32, this many terms lose under 1e-5.
COMBINERS = {
    Combiner.SUM: lib.FUNCTION_ADD,
    Combiner.PROD: lib.FUNCTION_MUL,
    Combiner.MAX: lib.FUNCTION_MAX,
    Combiner.MIN: lib.FUNCTION_MIN,
}


def _places(values: Values, unit: Unit, sizes: Shape) -> Places:
    last = [size - 1 for size in sizes]
    rule = f"0 to {last[0]}" if len(last) == 1 else f"0 to {show_shape(last)}, by its axis"
    failure = unit.failure("indices", f"holds {{}}; it must be {rule}")
    return Places(values[unit.args["indices"]], sizes, failure)


def _gather(values: Values, tensor: Tensor, places: Places, *outer: int) -> View:
    """A constant is read where it lies, however narrow: a table may be most of a model."""
    source = values[tensor] if tensor.value is None else values.as_given(tensor)
    return values.held(indexing.gather(values.program, source, places, *outer))


@lowers_movement([Op.GATHER, Op.BATCH_GATHER], ALL_TENSORS)
def gather(values: Values, unit: Unit) -> View:
    tensor = unit.args["input"]
    axis, shared = unit.params if unit.op is Op.BATCH_GATHER else (unit.params.axis, 0)
    batches, slabs = math.prod(tensor.shape[:shared]), math.prod(tensor.shape[shared:axis])
    return _gather(values, tensor, _places(values, unit, (tensor.shape[axis],)), batches, slabs)


@lowers_movement(Op.GATHER_ND, ALL_TENSORS)
def gather_nd(values: Values, unit: Unit) -> View:
    tensor, depth = unit.args["input"], unit.args["indices"].shape[-1]
    return _gather(values, tensor, _places(values, unit, tensor.shape[:depth]))


def _block_shape(table: Tensor) -> tuple[int, int] | None:
    """The rows and the neighbouring elements that share a scale, if they form such a block."""
    counts = as_blocks(table.declared, table.rank).scales.shape
    finest = max((axis for axis, count in enumerate(counts) if count > 1), default=0)
    if counts[1:finest] != table.shape[1:finest]:
        return None
    return table.shape[0] // counts[0], math.prod(table.shape[1:]) // math.prod(counts[1:])


def _table_limitation(node: Node) -> str | None:
    table = node.args["values"]
    if table.quantized and not node.outputs[0].quantized and _block_shape(table) is None:
        return "the elements that share a scale are not neighbours in a row"
    return None


@lowers(Op.EMBEDDING_LOOKUP, ALL_TENSORS, unless=_table_limitation)
def embedding_lookup(values: Values, unit: Unit) -> View:
    program, table = values.program, unit.args["values"]
    places = _places(values, unit, table.shape[:1])
    if unit.output.quantized or not table.quantized:
        return _gather(values, table, places)
    blocks, block_shape = as_blocks(table.declared, table.rank), _block_shape(table)
    assert block_shape
    fields = dict(zip(("block_rows", "block_width"), block_shape, strict=True))
    sources = [table.declared.blocks.scales] if table.declared.blocks else []

    def as_floats(name: str) -> View:
        numbers = np.broadcast_to(getattr(blocks, name), blocks.scales.shape)
        key = (name, table.declared._replace(blocks=None))
        return program.packed(sources, key, lambda: program.constant(numbers.astype(FLOAT)))

    for name in ("scales", "zero_points")[: 1 + (blocks.zero_points is not None)]:
        fields[name] = program.pointer(as_floats(name))
    return indexing.embed(
        program,
        values.as_given(table),
        places,
        table.size // table.shape[0],
        encoding=Element(table.dtype).encoding,
        nibbles=is_packed(table.declared),
        **fields,
    )


@lowers_movement(
    Op.HASHTABLE_LOOKUP,
    frozenset({Type.TENSOR_FLOAT32, Type.TENSOR_INT32, Type.TENSOR_QUANT8_ASYMM}),
)
def hashtable_lookup(values: Values, unit: Unit) -> list[View]:
    program, (lookups, keys) = values.program, (values[unit.args[n]] for n in ("lookups", "keys"))
    failure = unit.failure("keys", "holds {} after a larger key; it must be in ascending order")
    places, hits = indexing.find_keys(program, lookups, keys, failure)
    found = _gather(values, unit.args["values"], Places(places, keys.shape))
    found = layouts.reshaped(program, found, (hits.size, found.size // hits.size))
    zero = program.constant(np.zeros(1, found.dtype))
    return [
        any_type.choose(program, layouts.reshaped(program, hits, (hits.size, 1)), found, zero),
        hits,
    ]


@lowers_movement(Op.REVERSE_SEQUENCE, ALL_TENSORS)
def reverse_sequence(values: Values, unit: Unit) -> View:
    program, view = values.program, values[unit.args["input"]]
    order = [*unit.params, *(axis for axis in range(len(view.shape)) if axis not in unit.params)]
    view = view.transposed(order)
    batches, steps = view.shape[:2]
    failure = unit.failure("lengths", f"holds {{}}; it must be 0 to {steps}")
    sources = indexing.reversed_steps(program, values[unit.args["lengths"]], steps, failure)
    result = indexing.gather(program, view, Places(sources, (steps,)), batches)
    return layouts.reshaped(program, result, view.shape).transposed(np.argsort(order).tolist())


@lowers_movement(Op.ONE_HOT, ALL_TENSORS)
def one_hot(values: Values, unit: Unit) -> View:
    program, shape, axis = values.program, unit.output.shape, unit.params.axis
    indices = layouts.reshaped(program, values[unit.args["indices"]], put(shape, axis, 1))
    row = np.arange(shape[axis], dtype=INDEX).reshape(put((1,) * len(shape), axis, shape[axis]))
    operands = [Numbers(indices), Numbers(program.constant(row))]
    hot = any_type.apply(program, lib.FUNCTION_EQUAL, operands, Element(BOOL))
    on, off = (layouts.reshaped(program, values[unit.args[name]], (1,)) for name in ("on", "off"))
    return any_type.choose(program, hot, on, off)


@lowers_movement(Op.DYNAMIC_UPDATE_SLICE, ALL_TENSORS)
def update_slice(values: Values, unit: Unit) -> View:
    """The copy comes first, so that `updates.py` can drop it."""
    program, old = values.program, values[unit.args["input"]]
    result = program.plain(old.shape, old.dtype)
    block, starts = values[unit.args["update"]], values[unit.args["start"]]
    copy(program, old, result)
    indexing.update(program, block, starts, result)
    return result


def _sum_type(dtype: DType, places: Places) -> DType:
    """All the rows may go to one place."""
    is_long = dtype == FLOAT and places.vectors > _LONGEST_FLOAT_SUM
    return np.dtype(np.float64) if is_long else dtype


@lowers(Op.SCATTER_ND, ALL_NUMBERS | BOOLS)
def scatter_nd(values: Values, unit: Unit) -> View:
    program, element = values.program, stored_element(unit.output)
    places = _places(values, unit, unit.output.shape[: unit.args["indices"].shape[-1]])
    result = program.plain(unit.output.shape, _sum_type(element.dtype, places))
    fill(program, result, element.offset)
    updates = values.stored(unit.args["updates"])
    indexing.scatter(program, lib.FUNCTION_ADD, updates, places, Numbers(result, element.offset))
    if result.dtype != element.dtype:
        return any_type.convert(program, Numbers(result), element)
    return result


@lowers(Op.SEGMENT_REDUCE, ALL_NUMBERS)
def segment_reduce(values: Values, unit: Unit) -> View:
    program, output, combiner = values.program, unit.output, unit.args["combiner"]
    failure = unit.failure("segments", f"holds {{}}; it must be less than {output.shape[0]}")
    places = Places(values[unit.args["segments"]], output.shape[:1], failure)
    element = real_element(output)
    held = FLOAT if output.quantized else element.dtype
    held = _sum_type(held, places) if combiner is Combiner.SUM else held
    result = program.plain(output.shape, held)
    fill(program, result, combiner.start(result.dtype))
    rows = values.real(unit.args["input"])
    indexing.scatter(program, COMBINERS[combiner], rows, places, Numbers(result), True)
    if held != element.dtype:
        return any_type.convert(program, Numbers(result), element)
    return result

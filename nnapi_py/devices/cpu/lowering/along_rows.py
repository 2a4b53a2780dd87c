"""Reductions, running sums, sorting and normalisation, where no vector kernel has them."""

import numpy as np

from nnapi_py.devices.cpu.lowering.indexing import COMBINERS
from nnapi_py.devices.cpu.lowering.rules import REALS, lowers, lowers_movement, lowers_other_types
from nnapi_py.devices.cpu.lowering.values import Values, real_element, stored_element
from nnapi_py.devices.cpu.steps import any_type, indexing
from nnapi_py.devices.cpu.steps.any_type import Element, Numbers, as_table, from_table, number
from nnapi_py.devices.cpu.steps.copying import fill
from nnapi_py.devices.cpu.steps.indexing import Places
from nnapi_py.devices.cpu.units import Unit
from nnapi_py.devices.cpu.views import View
from nnapi_py.ir.enums import Op
from nnapi_py.ir.graph import Dialect
from nnapi_py.operations.combining import Combiner
from nnapi_py.operations.families.normalization import SMALLEST_NORM
from nnapi_py.operations.signature import ALL_NUMBERS, ALL_REALS, BOOLS, FLOATS
from nnapi_py_native.cpu import lib

_CHOICES = {
    **dict.fromkeys([Op.REDUCE_MAX, Op.REDUCE_ANY], Combiner.MAX),
    **dict.fromkeys([Op.REDUCE_MIN, Op.REDUCE_ALL], Combiner.MIN),
}


@lowers_other_types([Op.REDUCE_MAX, Op.REDUCE_MIN], ALL_NUMBERS)
@lowers([Op.REDUCE_ANY, Op.REDUCE_ALL], BOOLS)
def extreme(values: Values, unit: Unit) -> View:
    table = as_table(values.program, values.stored(unit.args["input"]), unit.params.axes)
    function = COMBINERS[_CHOICES[unit.node.op]]
    return any_type.reduce(values.program, function, table, stored_element(unit.output))


@lowers_other_types([Op.REDUCE_SUM, Op.REDUCE_PROD], ALL_NUMBERS)
def total(values: Values, unit: Unit) -> View:
    table = as_table(values.program, values.real(unit.args["input"]), unit.params.axes)
    function = lib.FUNCTION_ADD if unit.op is Op.REDUCE_SUM else lib.FUNCTION_MUL
    return any_type.reduce(values.program, function, table, real_element(unit.output))


@lowers_other_types(Op.MEAN, ALL_NUMBERS)
def mean(values: Values, unit: Unit) -> View:
    """Integers round towards 0, but quantised ones to the nearest, with halves up."""
    program, output = values.program, unit.output
    table = as_table(program, values.stored(unit.args["input"]), unit.params.axes)
    count, wide = table.view.shape[1], np.float64 if output.dtype.kind == "f" else np.int64
    sums = Numbers(any_type.reduce(program, lib.FUNCTION_ADD, table, Element(np.dtype(wide))))
    if output.quantized:
        terms = [sums, number(program, count // 2, wide)]
        sums = Numbers(any_type.apply(program, lib.FUNCTION_ADD, terms, sums.element))
    function = lib.FUNCTION_FLOOR_DIV if output.quantized else lib.FUNCTION_DIV
    operands = [sums, number(program, count, wide)]
    return any_type.apply(program, function, operands, stored_element(output))


@lowers(Op.CUMSUM, ALL_NUMBERS)
def cumulative_sum(values: Values, unit: Unit) -> View:
    program, element, axes = values.program, real_element(unit.output), [unit.params.axis]
    table = as_table(program, values.real(unit.args["input"]), axes)
    terms, length = table.view, table.view.shape[1]
    result = sums = program.plain(terms.shape, element.dtype)
    if unit.args["reverse"]:
        terms, sums = (view.sliced(1, length - 1, length, -1) for view in (terms, sums))
    if unit.args["exclusive"]:
        fill(program, sums.sliced(1, 0, 1), element.offset)
        terms, sums = terms.sliced(1, 0, length - 1), sums.sliced(1, 1, length - 1)
    if terms.size:
        any_type.scan(program, lib.FUNCTION_ADD, table.seen_as(terms), Numbers(sums, *element[1:]))
    return from_table(program, result, unit.output.shape, axes)


@lowers_other_types([Op.ARGMAX, Op.ARGMIN], ALL_NUMBERS | BOOLS)
def arg_extreme(values: Values, unit: Unit) -> View:
    table = as_table(values.program, values.stored(unit.args["input"]), [unit.params.axis])
    return any_type.rank(values.program, table, 1, smallest_is_best=unit.op is Op.ARGMIN)


@lowers_movement(Op.TOPK_V2, ALL_NUMBERS)
def top_k(values: Values, unit: Unit) -> list[View]:
    program, tensor = values.program, unit.args["input"]
    table = as_table(program, values.stored(tensor), [tensor.rank - 1])
    android = unit.args["dialect"] is Dialect.ANDROID
    places = any_type.rank(program, table, unit.args["k"], last_wins_ties=android)
    rows, length = table.view.shape
    return [indexing.gather(program, table.view, Places(places, (length,)), rows), places]


def _normalized(values: Values, unit: Unit, x: Numbers, *axes: int, **settings: float) -> View:
    program = values.program
    table = as_table(program, x, axes)
    result = any_type.normalize(program, table, real_element(unit.output), **settings)
    return from_table(program, result, x.view.shape, axes)


@lowers_other_types([Op.SOFTMAX, Op.LOG_SOFTMAX], ALL_REALS)
def softmax(values: Values, unit: Unit) -> View:
    x, normalizer = values.real(unit.args["input"]), getattr(lib, f"NORMALIZER_{unit.op.name}")
    return _normalized(values, unit, x, unit.params, normalizer=normalizer, beta=unit.args["beta"])


@lowers(Op.L2_NORMALIZATION, REALS)
def l2_normalization(values: Values, unit: Unit) -> View:
    x = values.real(unit.args["input"])._replace(scale=0)  # It cancels out.
    settings = {"normalizer": lib.NORMALIZER_L2, "epsilon": SMALLEST_NORM}
    return _normalized(values, unit, x, unit.params, **settings)


@lowers(Op.LOCAL_RESPONSE_NORMALIZATION, FLOATS)
def local_response(values: Values, unit: Unit) -> View:
    x, settings = (
        values.real(unit.args["input"]),
        {n: unit.args[n] for n in ("bias", "alpha", "beta")},
    )
    settings["radius"] = min(unit.args["radius"], x.view.shape[unit.params])
    normalizer = lib.NORMALIZER_LOCAL_RESPONSE
    return _normalized(values, unit, x, unit.params, normalizer=normalizer, **settings)


@lowers(Op.INSTANCE_NORMALIZATION, FLOATS)
def instance_normalization(values: Values, unit: Unit) -> View:
    x, settings = (
        Numbers(values.image(unit)),
        {n: unit.args[n] for n in ("gamma", "beta", "epsilon")},
    )
    return _normalized(values, unit, x, 1, 2, normalizer=lib.NORMALIZER_INSTANCE, **settings)

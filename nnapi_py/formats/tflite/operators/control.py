"""Operators that run other subgraphs, and variables."""

import functools
from collections.abc import Sequence

from nnapi_py.formats.tflite import views
from nnapi_py.formats.tflite.call import Call, converts
from nnapi_py.formats.tflite.elements import converted_to
from nnapi_py.formats.tflite.records import UNKNOWN, Blocked, Unsupported
from nnapi_py.formats.tflite.term import Scope, Term
from nnapi_py.ir.dtypes import Shape
from nnapi_py.ir.enums import Op
from nnapi_py.ir.graph import Graph


def _inline(call: Call, option: str, inputs: Sequence[Term]) -> list[Term]:
    return call.frame.child(call.option(option), call.scope).run(inputs)


def _convert_apart(call: Call, option: str, like: Sequence[Term]) -> tuple[Scope, list[Term]]:
    """Convert a subgraph into a model of its own, for inputs like these."""
    scope = Scope(call.scope.budget)
    inputs = [scope.input(term.elements, term.shape) for term in like]
    return scope, call.frame.child(call.option(option), scope).run(inputs)


def _require_clear(call: Call) -> None:
    """After an obstacle, the subgraphs hold stand-ins, and can no longer make models."""
    if call.frame.progress.obstacles:
        raise Blocked


def _finish(scope: Scope, results: Sequence[Term], like: Sequence[Term]) -> Graph:
    pairs = zip(results, like, strict=True)
    return scope.builder.finish([converted_to(term, other.elements).value for term, other in pairs])


def _common_shape(first: Term, second: Term) -> Shape:
    if first.rank != second.rank:
        raise Unsupported("a tensor that it passes on changes its rank")
    return tuple(a if a == b else UNKNOWN for a, b in zip(first.shape, second.shape, strict=True))


@converts("IF")
def _if(call: Call) -> list[Term]:
    condition, *values = call.inputs()
    options = ("thenSubgraphIndex", "elseSubgraphIndex")
    if condition.data is not None:
        return _inline(call, options[not condition.data.item()], values)
    (then_scope, first), (else_scope, second) = (_convert_apart(call, o, values) for o in options)
    _require_clear(call)
    models = _finish(then_scope, first, first), _finish(else_scope, second, first)
    shapes: list[Shape | None] = list(map(_common_shape, first, second))
    flag = views.reshape(condition, (1,))
    return call.scope.apply_all(Op.IF, flag, *models, values, results=shapes)


@converts("WHILE")
def _while(call: Call) -> list[Term]:
    values = carried = call.inputs()
    while True:
        scope, results = _convert_apart(call, "bodySubgraphIndex", carried)
        shapes = [_common_shape(*pair) for pair in zip(carried, results, strict=True)]
        if shapes == [term.shape for term in carried]:
            break
        # A size that the body changes is unknown from the start.
        carried = [term._replace(shape=shape) for term, shape in zip(carried, shapes, strict=True)]
    test_scope, (verdict,) = _convert_apart(call, "condSubgraphIndex", carried)
    _require_clear(call)
    body = _finish(scope, results, carried)
    condition = test_scope.builder.finish([views.reshape(verdict, (1,)).value])
    return call.scope.apply_all(Op.WHILE, condition, body, values, results=list(shapes))


@converts("STABLEHLO_COMPOSITE")
def _composite(call: Call) -> list[Term]:
    """A named group of operators, which the file also spells out."""
    return _inline(call, "decompositionSubgraphIndex", call.inputs())


@converts("STABLEHLO_REDUCE_WINDOW")
def _reduce_window(call: Call) -> Term:
    """A pool at any rank. Its body joins two scalars, and serves for whole tensors as well."""

    def join(first: Term, second: Term) -> Term:
        return _inline(call, "bodySubgraphIndex", [first, second])[0]

    def numbers(option: str, default: list[int]) -> list[int]:
        return list(map(int, call.option(option, ()))) or default

    x, neutral = call.inputs()
    ones, margins = [1] * x.rank, numbers("padding", [0, 0] * x.rank)
    if numbers("baseDilations", ones) != ones:
        raise Unsupported("it dilates its input")
    x = views.pad(x, list(zip(margins[::2], margins[1::2], strict=True)), neutral)
    windows = (numbers(f"window{name}", ones) for name in ("Dimensions", "Strides", "Dilations"))
    for axis, (size, stride, gap) in enumerate(zip(*windows, strict=True)):
        last = (size - 1) * gap
        if (length := x.size_of(axis) - last) < 1:
            raise Unsupported("its window is larger than its input")
        starts = range(0, last + 1, gap)
        x = functools.reduce(join, [views.cut_axis(x, axis, n, n + length, stride) for n in starts])
    return x


@converts("CALL_ONCE")
def _call_once(call: Call) -> list[Term]:
    return _inline(call, "initSubgraphIndex", [])


@converts("VAR_HANDLE")
def _variable_handle(call: Call) -> list[Term]:
    call.frame.handles[call.operator.outputs[0]] = (
        call.option("container"),
        call.option("sharedName"),
    )
    call.frame.progress.note_state()
    return []


def _variable(call: Call) -> object:
    if call.index(0) not in call.frame.handles:
        raise Unsupported("its variable comes from another subgraph")
    return call.frame.handles[call.index(0)]


@converts("ASSIGN_VARIABLE")
def _assign_variable(call: Call) -> list[Term]:
    if call.scope is not call.frame.progress.main:
        raise Unsupported("it writes a variable inside a branch or a loop")
    call.frame.progress.variables[_variable(call)] = call.input(1)
    return []


@converts("READ_VARIABLE")
def _read_variable(call: Call) -> Term:
    term = call.frame.progress.variables.get(_variable(call))
    if term is None or term.scope is not call.scope:
        raise Unsupported("its variable is not set earlier in the same subgraph")
    return term

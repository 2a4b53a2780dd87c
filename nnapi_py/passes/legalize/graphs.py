"""Walk a graph, take apart what NNAPI lacks, and narrow the rest to NNAPI's ranks and types."""

import contextlib
from typing import Any, NamedTuple

import numpy as np

from nnapi_py.builder import Builder, Out
from nnapi_py.builder.conversion import FLOAT32
from nnapi_py.ir.dtypes import Dims
from nnapi_py.ir.enums import FeatureLevel, Op, Type
from nnapi_py.ir.errors import NnapiError, bad_data, count_of, unnumbered
from nnapi_py.ir.graph import Dialect, Graph
from nnapi_py.ir.operand_type import OperandType
from nnapi_py.operations.node import Node, State
from nnapi_py.operations.resolution import InputShapes, resolve_graph
from nnapi_py.operations.signature import Scalar
from nnapi_py.operations.tensor import Tensor
from nnapi_py.passes.decompose import decompose
from nnapi_py.passes.decompositions.quantized import computes_on_steps, through_floats
from nnapi_py.passes.legalize import ranks
from nnapi_py.passes.legalize.elements import converted_to, held_as, pointwise, to_float
from nnapi_py.passes.legalize.operations import Narrowing
from nnapi_py.passes.legalize.term import Term, constant_term, input_term, stored_dims
from nnapi_py.passes.parts import DECOMPOSITIONS, INT32, Inexpressible, Rule, dims_of

_FOLDED_ELEMENTS = 2**28
_INT16 = Type.TENSOR_QUANT16_SYMM
_INT16_BOUNDS = (-(2**15), 2**15 - 1)
_INTEGER_LSTMS = (Op.QUANTIZED_LSTM, Op.QUANTIZED_SEQUENCE_LSTM)
_CONVERSIONS = (Op.CAST, Op.QUANTIZE, Op.DEQUANTIZE)
_SHOWN = 10

Terms = dict[int, Term]  # By operand index.


class Legalized(NamedTuple):
    """The graph's inputs and outputs hold the same numbers, perhaps in another type and rank."""

    graph: Graph
    notes: tuple[str, ...]  # Where its results may differ.


def legalize(
    graph: Graph, input_shapes: InputShapes | None = None, level: FeatureLevel = FeatureLevel.L8
) -> Legalized:
    """Without `input_shapes`, unknown sizes stay open. It is an error if NNAPI cannot do it."""
    legalizer = _Legalizer(level)
    input_shapes = None if input_shapes is None or None in input_shapes else input_shapes
    try:
        with np.errstate(all="ignore"):
            legal = legalizer.graph(graph, input_shapes, is_main=True)
    except (Inexpressible, NnapiError, _Blocked) as error:
        legalizer.obstacles = legalizer.obstacles or [str(error)]
    if obstacles := legalizer.obstacles:
        more = [f"and {len(obstacles) - _SHOWN} more"] if len(obstacles) > _SHOWN else []
        heading = f"NNAPI cannot express {count_of(len(obstacles), 'operation')}:"
        raise bad_data("\n  ".join([heading, *obstacles[:_SHOWN], *more]))
    return Legalized(legal, tuple(legalizer.notes))


class _Legalizer:
    def __init__(self, level: FeatureLevel) -> None:
        self._level = level
        self.notes: dict[str, None] = {}
        self.obstacles: list[str] = []
        self._graphs: dict[object, Graph] = {}

    def _note(self, text: str) -> None:
        self.notes[text] = None

    def graph(self, graph: Graph, shapes: InputShapes | None, is_main: bool = False) -> Graph:
        key = (graph, None if shapes is None else tuple(shapes))
        if key not in self._graphs:
            self._graphs[key] = self._convert(graph, shapes, is_main)
        return self._graphs[key]

    def _convert(self, graph: Graph, shapes: InputShapes | None, is_main: bool) -> Graph:
        resolved = resolve_graph(graph, shapes)
        builder = Builder(Dialect.ANDROID, _FOLDED_ELEMENTS, self._level)
        cells = {t.index for n in resolved.nodes if n.op in _INTEGER_LSTMS for t in n.inputs}
        terms: Terms = {}
        for tensor in map(resolved.tensors.__getitem__, graph.inputs):
            name, dims = graph.names.get(tensor.index, ""), dims_of(tensor.dims)
            if tensor.index in cells:
                terms[tensor.index] = input_term(builder, tensor.declared.elements, dims, name)
            elif tensor.type is _INT16 and is_main:
                steps = to_float(input_term(builder, INT32, dims, name))
                centered = pointwise(Op.SUB, steps, tensor.zero_point)
                terms[tensor.index] = pointwise(Op.MUL, centered, tensor.scale)
            else:
                terms[tensor.index] = input_term(builder, self._held(tensor), dims, name)
        for node in resolved.nodes:
            builder.origin = node.wiring.origin
            try:
                self._node(builder, node, terms)
                _keep_names(graph, node, terms)
            except (Inexpressible, NnapiError) as error:
                self.obstacles.append(f"{node}: {unnumbered(error)}")
                self._stand_in(builder, node, terms)
            except _Blocked:
                pass
        if self.obstacles:
            raise _Blocked
        tensors = [resolved.tensors[index] for index in graph.outputs]
        outputs = [self._term(builder, tensor, terms) for tensor in tensors]
        outputs = list(map(_stored_output, outputs, tensors)) if is_main else outputs
        return builder.finish([term.value for term in outputs], graph.relaxed)

    def _stand_in(self, builder: Builder, node: Node, terms: Terms) -> None:
        """So that the operations after one that is in the way can be tried too."""
        for tensor in node.outputs:
            with contextlib.suppress(Inexpressible, NnapiError):
                elements, dims = held_as(tensor.declared), dims_of(tensor.dims)
                terms[tensor.index] = input_term(builder, elements, dims, "")

    def _held(self, tensor: Tensor) -> OperandType:
        if tensor.type is _INT16:
            self._note("quantised int16 is computed in float32, and rounded only at the outputs")
        elif tensor.type is Type.TENSOR_FLOAT64:
            self._note("float64 is computed in float32")
        return held_as(tensor.declared)

    def _term(self, builder: Builder, tensor: Tensor, terms: Terms, as_is: bool = False) -> Term:
        if tensor.index in terms:
            return terms[tensor.index]
        if tensor.value is None:
            raise _Blocked
        elements = tensor.declared.elements if as_is else self._held(tensor)
        numbers = tensor.real if elements == FLOAT32 else tensor.data
        term = constant_term(builder, numbers, elements)
        if not as_is:
            terms[tensor.index] = term
        return term

    def _node(self, builder: Builder, node: Node, terms: Terms) -> None:
        if node.error:
            raise node.error
        if node.state is State.FOLDED:
            return
        results = self._results(builder, node, terms)
        for tensor, term in zip(node.outputs, results, strict=True):
            if term.code is not _INT16:
                term = converted_to(term, self._held(tensor))
            if tensor.type is _INT16 and term.code is not _INT16:
                low, high = ((end - tensor.zero_point) * tensor.scale for end in _INT16_BOUNDS)
                term = pointwise(Op.MINIMUM, pointwise(Op.MAXIMUM, term, low), high)
            terms[tensor.index] = term

    def _results(self, builder: Builder, node: Node, terms: Terms) -> list[Term]:
        form = node.wiring.form
        if node.op in (Op.IF, Op.WHILE):
            return self._control_flow(builder, node, terms)
        to_int32 = node.op is Op.QUANTIZE and node.outputs[0].type is Type.TENSOR_INT32
        plain_conversion = node.op in _CONVERSIONS and not to_int32
        if not (plain_conversion or (node.op.is_nnapi and form.signature.is_nnapi)):
            if node.op not in DECOMPOSITIONS:
                raise Inexpressible("NNAPI has no such operation")
            return self._parts(builder, node, terms, DECOMPOSITIONS[node.op].rule)
        if computes_on_steps(node) and not form.is_nnapi:
            return self._parts(builder, node, terms, through_floats)
        try:
            return Narrowing(node, self._arguments(builder, node, terms), self._note).results()
        except NnapiError:
            if not computes_on_steps(node):
                raise
        # Android has rules for scales that a file need not follow.
        return self._parts(builder, node, terms, through_floats)

    def _arguments(self, builder: Builder, node: Node, terms: Terms) -> dict[str, Any]:
        def argument(scalar: bool, tensor: Tensor) -> Any:
            if tensor.omitted:
                return None
            if scalar and tensor.value is not None:
                return tensor.value.item()
            return self._term(builder, tensor, terms, as_is=node.op in _INTEGER_LSTMS)

        slots = node.wiring.form.inputs
        values = map(argument, (isinstance(slot, Scalar) for slot in slots), node.inputs)
        named = node.wiring.by_name([*values, *node.outputs])
        return {slot.name: named[slot.name] for slot in slots}

    def _parts(self, builder: Builder, node: Node, terms: Terms, rule: Rule) -> list[Term]:
        resolved, inputs = decompose(node, rule, self._note)
        given = [self._term(builder, tensor, terms) for tensor in inputs]
        inner = dict(zip(resolved.graph.inputs, given, strict=True))
        for part in resolved.nodes:
            self._node(builder, part, inner)
        return [inner[index] for index in resolved.graph.outputs]

    def _control_flow(self, builder: Builder, node: Node, terms: Terms) -> list[Term]:
        tensors = node.args.get("values") or []
        values = [self._term(builder, tensor, terms) for tensor in tensors]
        dims: list[Dims] = [dims_of(tensor.dims) for tensor in node.outputs]
        shapes = [tensor.known_shape for tensor in tensors]
        fixed = None not in shapes and (node.op is Op.IF or dims == shapes[: len(dims)])
        known_shapes = shapes if fixed else None
        models = [self.graph(t.model, known_shapes) for t in node.inputs if t.model is not None]
        operands: list[Any] = [*models, [term.value for term in values]]
        if node.op is Op.IF:
            condition = self._term(builder, node.args["condition"], terms)
            operands.insert(0, ranks.reshape(condition, (1,)).value)
        outs = [Out(dims=stored_dims(each)) for each in dims]
        results = builder.add_all(node.op, *operands, out=outs)
        return [Term(builder, *pair) for pair in zip(results, dims, strict=True)]


class _Blocked(Exception):
    """An operation needs another one, which is in the way."""


def _keep_names(graph: Graph, node: Node, terms: Terms) -> None:
    for tensor in (*node.inputs, *node.outputs):
        if term := terms.get(tensor.index):
            term.value.name = term.value.name or graph.names.get(tensor.index, "")


def _stored_output(term: Term, tensor: Tensor) -> Term:
    if 0 in term.dims:
        raise Inexpressible("an output is always empty")
    if tensor.type is not _INT16 or term.code is _INT16:
        return term
    steps = pointwise(Op.ADD, pointwise(Op.DIV, term, tensor.scale), tensor.zero_point + 0.5)
    return converted_to(pointwise(Op.FLOOR, steps), INT32)

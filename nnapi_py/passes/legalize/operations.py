"""An operation that NNAPI has, on ranks or types that it may lack."""

import math
from collections.abc import Callable
from typing import Any

from nnapi_py.builder import Out
from nnapi_py.ir.dtypes import Dims
from nnapi_py.ir.enums import Op, Type
from nnapi_py.operations.node import Node, State
from nnapi_py.operations.signature import ALL_INTS, Many
from nnapi_py.passes.legalize import ranks
from nnapi_py.passes.legalize.elements import (
    converted_to,
    held_as,
    moved,
    pointwise,
    rescaled,
    to_float,
)
from nnapi_py.passes.legalize.term import (
    NNAPI_RANK,
    Term,
    apply,
    constant_term,
    stored_dims,
    takes,
    unwrapped,
)
from nnapi_py.passes.parts import INT32, Inexpressible, dims_of, known, product

_RESHAPES = (Op.RESHAPE, Op.SQUEEZE, Op.EXPAND_DIMS)
_SELECTIONS = (Op.SLICE, Op.STRIDED_SLICE, Op.REVERSE)
_MOVES = (
    *(*_RESHAPES, *_SELECTIONS, Op.BATCH_TO_SPACE_ND, Op.CONCATENATION, Op.DEPTH_TO_SPACE),
    *(Op.EMBEDDING_LOOKUP, Op.GATHER, Op.MIRROR_PAD, Op.PACK, Op.PAD, Op.PAD_V2, Op.SELECT),
    *(Op.SPACE_TO_BATCH_ND, Op.SPACE_TO_DEPTH, Op.TILE, Op.TRANSPOSE),
)
_REQUANTIZING_MOVES = (Op.CONCATENATION, Op.SELECT)
_REDUCTIONS = tuple(op for op in Op if op is Op.MEAN or (op.is_nnapi and "REDUCE_" in op.name))
_GROWING = (Op.ADD, Op.SUB, Op.MUL, Op.NEG, Op.ABS)
_LARGEST_SAFE_INT32 = 2**31 - 2**10  # Leaves room for the rounding of a float32 estimate.
_LARGEST_EXACT_FLOAT = 2**24


class Narrowing:
    """`args` is that of the node, with a Term in place of each input tensor."""

    def __init__(self, node: Node, args: dict[str, Any], note: Callable[[str], None]) -> None:
        self._node, self._op = node, node.op
        self._args = args
        self._note = note
        slots = node.wiring.form.inputs
        # The operands whose type is the signature's T.
        self._data = list({s.name: None for s in slots if s.types is None and args[s.name]})
        self._many = any(isinstance(slot, Many) for slot in slots)

    def results(self) -> list[Term]:
        op, args = self._op, self._args
        if op in (Op.QUANTIZE, Op.DEQUANTIZE):
            return [args["input"]]  # Every result is converted to its elements.
        if op is Op.CAST:
            return [self._cast()]
        if op is Op.SPLIT and (
            args["input"].rank > NNAPI_RANK or not takes(op, args["input"].code)
        ):
            return self._split()
        if len(self._node.outputs) > 1 or op is Op.SPLIT or not self._data:
            return self._as_it_is()
        terms = args[self._data[0]] if self._many else [args[name] for name in self._data]
        if op in _MOVES:
            return [self._move([term for term in terms if 0 not in term.dims] or terms)]
        if terms[0].code is Type.TENSOR_INT32:
            return [self._on_integers(terms)]
        return [self._compute(*terms)]

    @property
    def _dims(self) -> Dims:
        return dims_of(self._node.outputs[0].dims)

    @property
    def _params(self) -> Any:
        node = self._node
        if node.state is State.READY or node.params is not None:
            return node.params
        if node.partial_params is None or node.op in _SELECTIONS:
            raise Inexpressible(f"above rank {NNAPI_RANK}, its sizes and parameters must be known")
        return node.partial_params

    def _with(self, terms: tuple[Term, ...]) -> dict[str, Any]:
        replaced = [list(terms)] if self._many else terms
        return self._args | dict(zip(self._data, replaced, strict=True))

    def _fits(self, terms: tuple[Term, ...]) -> bool:
        ranks_of = [*(term.rank for term in terms), len(self._dims)]
        scalars = 0 in ranks_of[:-1] or any(0 in t.dims for t in self._node.inputs if t.dims)
        gathers_one = self._op is Op.GATHER and not self._args["indices"].rank
        return max(ranks_of) <= NNAPI_RANK and not (scalars or gathers_one)

    def _as_it_is(self) -> list[Term]:
        node, args = self._node, self._args
        builder = next(term.builder for term in args.values() if isinstance(term, Term))
        dims = [dims_of(tensor.dims) for tensor in node.outputs]
        keeps_int16 = node.op is Op.QUANTIZED_LSTM
        types = [t.declared.elements if keeps_int16 else held_as(t.declared) for t in node.outputs]
        if node.op is Op.TOPK_V2:
            self._note("of equal elements, TOPK_V2 takes the last first")
        outs = [Out.of(t._replace(dims=stored_dims(d))) for t, d in zip(types, dims, strict=True)]
        named = {name: unwrapped(each) for name, each in args.items()}
        values = builder.add_all(node.op, **named, out=outs)
        return [Term(builder, *pair) for pair in zip(values, dims, strict=True)]

    def _cast(self) -> Term:
        x, own, wanted = self._args["input"], self._node.inputs[0], self._node.outputs[0]
        if own.type is wanted.type:
            return rescaled(x, own.declared, wanted.declared) if own.quantized else x
        result = pointwise(Op.CAST, x, out=held_as(wanted.declared))
        if own.dtype.kind == "f" and self._is_wider_than_int32():
            return self._guarded(result, x, _LARGEST_SAFE_INT32, "int32")
        return result

    def _split(self) -> list[Term]:
        x, axis = self._args["input"], self._params.axis
        size = known(self._dims)[axis]
        starts = range(0, known(x.dims)[axis], size)
        return [ranks.along(x, axis, Op.SLICE, [0, start, 0], [-1, size, -1]) for start in starts]

    def _move(self, terms: list[Term]) -> Term:
        op, output = self._op, self._node.outputs[0]
        if op in _RESHAPES and stored_dims(self._dims).count(None) < 2:
            result = ranks.reshape(terms[0], self._dims)
        elif self._fits(tuple(terms)) or op is Op.SELECT:
            joins = op in _REQUANTIZING_MOVES and takes(op, terms[0].code)
            out = held_as(output.declared) if joins else None
            result = moved(
                op, lambda *t: apply(op, **self._with(t), out=out, dims=self._dims), terms
            )
        elif op is Op.GATHER and not self._args["indices"].rank and terms[0].rank <= NNAPI_RANK:
            result = moved(op, self._gather_one, terms)
        else:
            result = ranks.reshape(self._move_at_any_rank(terms), self._dims)
        if op in _REQUANTIZING_MOVES or not output.quantized:
            return result
        own = self._node.args[self._data[0]]
        return rescaled(result, (own[0] if self._many else own).declared, output.declared)

    def _gather_one(self, x: Term) -> Term:
        """The scalar index is stored as [1], which leaves an axis to drop."""
        axis = self._args["axis"]
        row = apply(Op.GATHER, x, axis, self._args["indices"])
        return moved(
            Op.SQUEEZE, lambda term: apply(Op.SQUEEZE, term, [axis], dims=self._dims), [row]
        )

    def _move_at_any_rank(self, terms: list[Term]) -> Term:
        op, x = self._op, terms[0]
        params: Any = None if op in (Op.CONCATENATION, Op.PACK) else self._params
        if op is Op.TRANSPOSE:
            return ranks.transpose(x, params.axes)
        if op is Op.TILE:
            return ranks.tile(x, params)
        if op in (Op.GATHER, Op.EMBEDDING_LOOKUP):
            indices = ranks.reshape(self._args["indices"], [product(self._args["indices"].dims)])
            return ranks.along(x, params.axis if params else 0, Op.GATHER, 1, indices)
        if op in (Op.CONCATENATION, Op.PACK):
            outer = math.prod(known(self._dims)[: self._args["axis"]])
            rows = [
                ranks.reshape(term, (outer, math.prod(known(term.dims)) // outer)) for term in terms
            ]
            join = Op.CONCATENATION
            out = held_as(self._node.outputs[0].declared) if takes(join, x.code) else None
            return moved(join, lambda *parts: apply(join, list(parts), 1, out=out), rows)
        if op in _SELECTIONS:
            for axis, (start, step, size) in enumerate(zip(*params, strict=True)):
                if size != x.dims[axis] or step != 1:
                    end = start + size * step
                    vectors = [0, start, 0], [0, end, 0], [1, step, 1]
                    x = ranks.along(x, axis, Op.STRIDED_SLICE, *vectors, 5, 7 if end < 0 else 5)
            return x
        extra = [self._args[name] for name in ("value", "mode") if name in self._args]
        for axis, widths in enumerate(params.widths):
            if any(widths):
                x = ranks.along(x, axis, op, [[0, 0], list(widths), [0, 0]], *extra)
        return x

    def _compute(self, *terms: Term, floats: bool = False) -> Term:
        """With `floats`, the result has the type of the terms."""
        op, args, x = self._op, self._with(terms), terms[0]
        out = None if floats else held_as(self._node.outputs[0].declared)
        if self._node.wiring.form.definition.elementwise and len(terms) == 2:
            named = {name: each for name, each in args.items() if name not in self._data}
            return ranks.binary(op, x, terms[1], self._dims, out, **named)
        if op is Op.FULLY_CONNECTED and x.rank < 2:
            args["input"] = ranks.reshape(x, (1, product(x.dims)))
        elif op is Op.BATCH_MATMUL and x.rank > NNAPI_RANK:
            for name in self._data:
                args[name] = args[name]._replace(dims=stored_dims(args[name].dims))
        elif op is Op.TRANSPOSE_CONV_2D and "padding" in args and self._node.state is State.READY:
            # To Android, the output's shape only decides the padding.
            del args["padding"], args["output_shape"]
            height, width = self._node.params
            args |= {"padding_top": height.before, "padding_bottom": height.after}
            args |= {"padding_left": width.before, "padding_right": width.after}
        elif op in _REDUCTIONS and not self._fits(terms):
            keep = 1 if op is Op.MEAN else True
            kept = ranks.reduce(x, self._params.axes, lambda t: apply(op, t, [1], keep))
            return ranks.reshape(kept, self._dims)
        elif op in (Op.ARGMAX, Op.ARGMIN) and not self._fits(terms):
            return ranks.reshape(apply(op, ranks.around(x, self._params.axis), 1), self._dims)
        return apply(op, **args, out=out, dims=self._dims)

    def _on_integers(self, terms: list[Term]) -> Term:
        op = self._op
        if takes(op, Type.TENSOR_INT32):
            result = self._compute(*terms)
            if op not in _GROWING or not self._is_wider_than_int32():
                return result
            estimate = self._compute(*map(to_float, terms), floats=True)
            return self._guarded(result, estimate, _LARGEST_SAFE_INT32, "int32")
        reals = list(map(to_float, terms))
        real = estimate = self._compute(*reals, floats=True)
        if op in (Op.REDUCE_SUM, Op.MEAN):  # Large terms lose digits even if they cancel out.
            estimate = self._compute(*(pointwise(Op.ABS, term) for term in reals), floats=True)
        if op is Op.MEAN:  # The quotient may fall just short of a whole number.
            count = math.prod(known(terms[0].dims)) // math.prod(known(self._dims))
            estimate = pointwise(Op.MUL, estimate, count)
            total = pointwise(Op.FLOOR, pointwise(Op.ADD, pointwise(Op.MUL, real, count), 0.5))
            real = pointwise(Op.DIV, total, count)
        elif op is Op.POW:
            real = pointwise(Op.FLOOR, pointwise(Op.ADD, real, 0.5))
        return self._guarded(converted_to(real, INT32), estimate, _LARGEST_EXACT_FLOAT, "float32")

    def _is_wider_than_int32(self) -> bool:
        output = self._node.outputs[0]
        return output.type in ALL_INTS and output.dtype.name in ("int64", "uint32", "uint64")

    def _guarded(self, result: Term, estimate: Term, limit: int, computed_in: str) -> Term:
        """NNAPI has no assertion, but GATHER fails on an index that is out of range."""
        problem = f"{self._node.outputs[0].dtype} {self._op.name} is computed in {computed_in}"
        self._note(f"{problem}; if it reaches {limit}, the run fails in the GATHER after it")
        share = pointwise(Op.DIV, pointwise(Op.ABS, estimate), limit)
        excess = converted_to(pointwise(Op.MINIMUM, share, 1.0), INT32)
        zero = constant_term(result.builder, [0], INT32)
        return pointwise(Op.ADD, result, apply(Op.GATHER, zero, 0, excess, dims=excess.dims))

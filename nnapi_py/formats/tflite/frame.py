"""Walk the operators of a subgraph, and collect every one that is in the way."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import nnapi_py.formats.tflite.operators  # noqa: F401  Fills the tables of converters.
from nnapi_py.formats.tflite import weights
from nnapi_py.formats.tflite.algebra import clamp
from nnapi_py.formats.tflite.call import BUILTIN, CUSTOM, Call
from nnapi_py.formats.tflite.elements import FLOAT32, converted_to, to_float
from nnapi_py.formats.tflite.records import (
    UNKNOWN,
    Blocked,
    Damaged,
    File,
    FileOperator,
    Unsupported,
)
from nnapi_py.formats.tflite.term import NNAPI_RANK, Budget, Scope, Term
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.errors import NnapiError, count_of
from nnapi_py.ir.limits import MAX_NESTING

_STATE_NOTE = "the model keeps state between runs; here each run starts from its initial state"
_INT16_BOUNDS = (-(2**15), 2**15 - 1)
# What a converter meets when a damaged operator has too few operands, or senseless ones.
_MALFORMED = (ArithmeticError, LookupError, TypeError, ValueError)


class Place(NamedTuple):
    subgraph: int
    operator: int


class Progress:
    """What all the subgraphs of one import share."""

    def __init__(self, file: File) -> None:
        self.file = file
        self.budget = Budget(file.size)
        self.notes: dict[str, None] = {}
        self.obstacles: dict[Place, str] = {}
        self.main = Scope(self.budget)
        self.variables: dict[object, Term] = {}

    def note_state(self) -> None:
        self.notes[_STATE_NOTE] = None


def missing_converter(operator: FileOperator) -> str | None:
    if operator.name in (CUSTOM if operator.custom else BUILTIN):
        return None
    return "it is a custom operator" if operator.custom else "NNAPI has no such operation"


def _unnumbered(error: NnapiError, operator: FileOperator) -> str:
    """The numbers of a graph that is never finished would only keep equal causes apart."""
    cause = re.sub(r"^operation \d+ \((\w+)\): ", r"as \1, ", str(error))
    return cause.removeprefix(f"as {operator.name}, ")


class Frame:
    """One subgraph, being converted into one scope."""

    def __init__(self, progress: Progress, scope: Scope, path: tuple[int, ...]) -> None:
        if not 0 <= path[-1] < len(progress.file.subgraphs):
            raise Unsupported(f"it refers to subgraph {path[-1]}, which is missing")
        if path[-1] in path[:-1] or len(path) > MAX_NESTING:
            raise Unsupported("its subgraphs contain themselves, or nest too deeply")
        self.progress = progress
        self.scope = scope
        self.subgraph = progress.file.subgraphs[path[-1]]
        self.tensors = self.subgraph.tensors
        self.handles: dict[int, object] = {}  # The variable that each resource tensor names.
        self._path = path
        self._terms: dict[int, Term] = {}
        self._reals: dict[int, Term] = {}
        self._computed = {*self.subgraph.inputs}
        self._computed.update(i for operator in self.subgraph.operators for i in operator.outputs)
        progress.budget.spend(operations=1 + len(self.subgraph.operators))

    def child(self, subgraph: int, scope: Scope) -> "Frame":
        return Frame(self.progress, scope, (*self._path, subgraph))

    def is_constant(self, index: int) -> bool:
        tensor = self.tensors[index]
        filled = tensor.content is not None or tensor.sparsity is not None or not tensor.size
        return filled and index not in self._computed

    def stored_values(self, index: int) -> Array:
        tensor = self.tensors[index]
        # Dense data is there in the file, or else it is refused as missing.
        present = 0 if tensor.content is None else tensor.content.size
        self.scope.budget.spend(size=4 * tensor.size if tensor.sparsity else 2 * present)
        return weights.stored_values(tensor)

    def term(self, index: int) -> Term:
        if index not in self._terms:
            self._terms[index] = self._load(index)
        return self._terms[index]

    def real(self, index: int) -> Term:
        """A tensor as floats. Quantised weights become constant floats."""
        if index not in self._reals:
            tensor = self.tensors[index]
            if self.is_constant(index) and weights.is_quantized(tensor):
                self.scope.budget.spend(size=4 * tensor.size)
                self._reals[index] = self.scope.constant(weights.real_values(tensor))
            else:
                self._reals[index] = to_float(self.term(index))
        return self._reals[index]

    def _load(self, index: int) -> Term:
        tensor = self.tensors[index]
        elements = weights.element_type(tensor)
        if tensor.variable:
            self.progress.note_state()
            return self.scope.filled(tensor.shape, elements.zero_point, elements)
        if not self.is_constant(index):
            raise Damaged(f"tensor {tensor.name!r} has no data, and no earlier operator writes it")
        values = self.stored_values(index)
        if elements == FLOAT32 or (elements.channel_scales and values.ndim > NNAPI_RANK):
            return self.scope.constant(weights.real_values(tensor))
        try:
            return self.scope.constant(values, elements)
        except NnapiError as error:
            raise Unsupported(f"{tensor.dtype} tensor {tensor.name!r}: {error}") from None

    def run(self, inputs: Sequence[Term]) -> list[Term]:
        if len(inputs) != len(self.subgraph.inputs):
            expected = count_of(len(self.subgraph.inputs), "input")
            raise Unsupported(f"subgraph {self._path[-1]} takes {expected}, not {len(inputs)}")
        for index, term in zip(self.subgraph.inputs, inputs, strict=True):
            self._keep(index, term)
        guessed: set[int] = set()  # An operator that fails on a guessed size is not to blame.
        for position, operator in enumerate(self.subgraph.operators):
            if on_guesses := not guessed.isdisjoint(operator.inputs):
                guessed.update(operator.outputs)
            try:
                self._convert(operator)
            except (Blocked, Unsupported) as error:
                if isinstance(error, Unsupported) and not on_guesses:
                    self.progress.obstacles[Place(self._path[-1], position)] = str(error)
                for index in operator.outputs:
                    self._terms[index] = self._stand_in(index)
                    if UNKNOWN in self.tensors[index].signature[1:]:
                        guessed.add(index)
        return list(map(self.term, self.subgraph.outputs))

    def _convert(self, operator: FileOperator) -> None:
        if problem := missing_converter(operator):
            raise Unsupported(problem)
        try:
            results = (CUSTOM if operator.custom else BUILTIN)[operator.name](Call(self, operator))
            terms = [results] if isinstance(results, Term) else results
            for index, term in zip(operator.outputs, terms, strict=False):
                self._keep(index, self._saturated(index, term))
        except NnapiError as error:
            raise Unsupported(_unnumbered(error, operator)) from None
        except _MALFORMED as error:
            raise Unsupported(f"its operands or options make no sense ({error!r})") from None

    def _saturated(self, index: int, term: Term) -> Term:
        """Floats that stand for quantised int16 must stop where that does."""
        tensor = self.tensors[index]
        if not weights.is_held_as_real(tensor):
            return term
        scale, zero_point = weights.scale_and_zero_point(tensor)
        return clamp(to_float(term), *((bound - zero_point) * scale for bound in _INT16_BOUNDS))

    def _keep(self, index: int, term: Term) -> None:
        """Give a result the elements that the file declares, and any sizes that only it knows."""
        tensor = self.tensors[index]
        elements = weights.element_type(tensor)
        # Old converters give no scale to the result of an operator that only moves elements.
        unspecified = term.code is elements.code and not weights.is_quantized(tensor)
        if not (unspecified or elements.channel_scales):
            term = converted_to(term, elements)
        if len(tensor.signature) == term.rank and index not in self.subgraph.inputs:
            pairs = zip(term.shape, tensor.signature, strict=True)
            term = term._replace(shape=tuple(b if a == UNKNOWN else a for a, b in pairs))
        self._terms[index] = term
        self._reals.pop(index, None)

    def _stand_in(self, index: int) -> Term:
        """For a tensor that could not be made, so that the operators after it can be tried."""
        tensor = self.tensors[index]
        try:
            return self.scope.input(weights.element_type(tensor), tensor.shape)
        except (Unsupported, NnapiError):
            return self.scope.input(FLOAT32, tuple(size or UNKNOWN for size in tensor.shape))

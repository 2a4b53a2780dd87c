"""Einstein summation: products of tensors whose axes are matched by letters."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nnapi_py.ir.dtypes import Array, Shape
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.errors import count_of, show_shape
from nnapi_py.operations.checks import broadcast_shapes, require
from nnapi_py.operations.definition import operation
from nnapi_py.operations.signature import FLOATS, Data, Many, Param, Signature
from nnapi_py.operations.tensor import Tensor
from nnapi_py.operations.unknown_size import differ, is_known

_MOST_LABELS = 32  # The most that NumPy takes in one product.
_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")

Labels = tuple[int, ...]  # A number for each axis. Axes with the same number are matched.


class Contraction(NamedTuple):
    inputs: tuple[Labels, ...]
    output: Labels
    sizes: Shape  # By label.

    def needed_after(self, position: int) -> set[int]:
        """The labels that cannot be summed over yet, once this input has been multiplied in."""
        return set(self.output).union(*self.inputs[position + 1 :])


def read_text(characters: Tensor) -> str:
    """Bytes that hold a string, with or without C's final 0."""
    return characters.data.tobytes().rstrip(b"\0").decode("latin-1")


def _names(term: str, dots: int) -> list[str]:
    """A name for each axis. Those under "..." count from the last, since they broadcast."""
    before, _, after = term.partition("...")
    return [*before, *(f".{place}" for place in range(dots, 0, -1)), *after]


def _letters(term: str) -> str:
    return term.replace("...", "")


def _parse(equation: Tensor, values: Sequence[Tensor]) -> tuple[list[list[str]], list[str]]:
    """The names of the axes of each input, and of the output."""
    text = read_text(equation)

    def demand(condition: object, problem: str) -> None:
        require(condition, equation, f"is {text[:80]!a}; {problem}")

    left, arrow, result = text.replace(" ", "").partition("->")
    terms = left.split(",")
    demand(all(map(_TERM.fullmatch, (*terms, result))), "it must have the form 'ik,kj->ij'")
    demand(len(terms) == len(values), f"it must describe {count_of(len(values), 'tensor')}")
    dots = [value.rank - len(_letters(term)) for term, value in zip(terms, values, strict=True)]
    for term, value, spare in zip(terms, values, dots, strict=True):
        fits = spare == 0 or (spare > 0 and "..." in term)
        demand(fits, f"'{term}' does not fit the shape {show_shape(value.shape)}")
    uses = Counter(_letters("".join(terms)))
    if not arrow:
        result = "..." + "".join(sorted(letter for letter, count in uses.items() if count == 1))
    kept = _letters(result)
    demand(len(set(kept) & set(uses)) == len(kept), "its result must have distinct, known letters")
    demand("..." in result or not max(dots), "its result must keep the axes under '...'")
    demand(len(uses) + max(dots) <= _MOST_LABELS, f"the limit is {_MOST_LABELS} different axes")
    return list(map(_names, terms, dots)), _names(result, max(dots))


@operation(Op.EINSUM)
class Einsum:
    """Multiply tensors and sum over axes, as an equation such as ik,kj->ij says in ASCII."""

    signatures = (
        Signature(
            FLOATS, [Many("values"), Param("equation", Type.TENSOR_QUANT8_ASYMM)], [Data("output")]
        ),
    )

    @staticmethod
    def decode(values: list[Tensor], equation: Tensor) -> Contraction:
        inputs, output = _parse(equation, values)
        sizes: dict[str, int] = {}
        for names, value in zip(inputs, values, strict=True):
            for name, size in zip(names, value.shape, strict=True):
                earlier = sizes.setdefault(name, size)
                if not name.isalpha():
                    (sizes[name],) = broadcast_shapes((earlier,), (size,), blamed=value)
                    continue
                problem = f"has size {size} on axis '{name}'; an earlier '{name}' has {earlier}"
                require(not differ(earlier, size), value, problem)
                sizes[name] = earlier if is_known(earlier) else size

        def labels(names: Iterable[str]) -> Labels:
            return tuple(map(list(sizes).index, names))

        return Contraction(tuple(map(labels, inputs)), labels(output), tuple(sizes.values()))

    @staticmethod
    def shape(params: Contraction) -> Shape:
        return tuple(params.sizes[label] for label in params.output)

    @staticmethod
    def run(values: list[Tensor], params: Contraction) -> Array:
        """One factor at a time, since all at once would loop over every label together."""
        product: Array = np.ones(())
        held: list[int] = []
        for position, (value, labels) in enumerate(zip(values, params.inputs, strict=True)):
            kept = sorted({*held, *labels} & params.needed_after(position))
            operands: list[Any] = [product, held, value.data.astype(np.float64), labels, kept]
            product, held = np.einsum(*operands), kept
        return np.transpose(product, [held.index(label) for label in params.output])

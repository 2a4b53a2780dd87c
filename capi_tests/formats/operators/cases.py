"""Random files of one operator. A generator draws the types, shapes and options of one."""

import zlib
from typing import NamedTuple

import numpy as np

from benchmarks.tflite_writer import Net

CALLS = 2
GENERATORS = {}

# A type is a dtype, with a "q" before it if it is quantised.
FLOATS = ("f4", "f4", "f2")
QUANTIZED = ("qi1", "qu1", "qi2")
INTEGERS = ("i4", "i4", "i8", "i2", "i1", "u1", "u4")
NUMBERS = (*FLOATS, *QUANTIZED, *INTEGERS)
# To most of LiteRT's arithmetic, narrow integers without a scale have a scale of 0.
SCALED_NUMBERS = (*FLOATS, *QUANTIZED, "i4", "i4", "i8", "u4")
ANY = (*NUMBERS, "?")

_FINITE_EDGES = (0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 1.5, 2.5, -2.5, 6.0, 90.0, -90.0, 300.0, 1e-20)


class Elements(NamedTuple):
    dtype: str
    scale: object = None
    zero_point: int = 0


FLOAT, INT32, BOOL = map(Elements, ("f4", "i4", "?"))


def generates(*names):
    def register(generator):
        GENERATORS.update(dict.fromkeys(names, generator))
        return generator

    return register


class Case:
    def __init__(self, name, seed):
        self.name = name
        self.rng = np.random.default_rng([zlib.crc32(name.encode()), seed])
        self.net = Net()
        self.calls = [[] for _ in range(CALLS)]  # The inputs of each.
        self.outputs = []
        self.steps = 0  # By how many a quantised result may differ.
        self.xnnpack_only = False
        self.must_fail = False
        self.significant = lambda outputs: outputs  # Without what LiteRT leaves uninitialised.
        self.sizes_vary = False
        self._has_unknown_sizes = self.chance(0.25)
        self._has_edges = self.chance(0.4)
        self._story = []
        GENERATORS[name](self)

    def __str__(self):
        return ", ".join(self._story)

    def chance(self, probability=0.5):
        return bool(self.rng.random() < probability)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def axis(self, rank):
        return self.between(-rank, rank - 1)

    def shape(self, lowest=0, highest=6, empty=0.08):
        rank = self.between(lowest, highest)
        sizes = [self.between(1, 3 if rank > 3 else 5) for _ in range(rank)]
        if rank and self.chance(0.2):  # Long enough for whole vectors and a tail.
            sizes[-1] = self.between(16, 41)
        if rank and self.chance(empty):
            sizes[self.axis(rank)] = 0
        return tuple(sizes)

    def broadcasting_to(self, shape):
        if self.chance():
            return shape
        return tuple(1 if self.chance(0.3) else n for n in shape[self.between(0, len(shape)) :])

    def elements(self, *types):
        name = self.pick(*types)
        if not name.startswith("q"):
            return Elements(name)
        if name == "qi2":
            return Elements("i2", self.rng.uniform(1e-4, 4e-4))
        middle = 128 if name == "qu1" else 0
        return Elements(name[1:], self.rng.uniform(0.02, 0.08), middle + self.between(-20, 20))

    def rescaled(self, elements, probability=1.0):
        """The same dtype, perhaps with another scale and zero point."""
        changes = elements.scale is not None and self.chance(probability)
        return self.elements(f"q{elements.dtype}") if changes else elements

    def values(self, elements, shape, edges="all"):
        """`edges` may be "all", "no NaN", "finite" or "none"."""
        dtype, rng = np.dtype(elements.dtype), self.rng
        if dtype.kind == "b":
            return np.asarray(rng.random(shape) < 0.5)
        if dtype.kind == "c":
            return np.asarray(rng.normal(size=shape) + 1j * rng.normal(size=shape), dtype)
        if dtype.kind == "f":
            usual, special = rng.uniform(-3, 3, shape), list(_FINITE_EDGES)
            special += [np.inf, -np.inf, 5e9, -5e9] if edges in ("all", "no NaN") else []
            special += [np.nan] if edges == "all" else []
        else:
            limits = np.iinfo(dtype)
            low, high = (limits.min, limits.max) if elements.scale else (max(limits.min, -9), 9)
            usual, special = rng.integers(low, high, shape), [0, 1, limits.min, limits.max]
            special += [2**24 + 1] if dtype.itemsize >= 4 else []
        with np.errstate(over="ignore"):
            usual, special = np.asarray(usual, dtype), np.array(special, dtype)
        if edges == "none" or not self._has_edges:
            return usual
        return np.where(rng.random(shape) < 0.4, rng.choice(special, shape), usual)

    def input(self, elements, shape, edges="all", change=None, fixed=()):
        """Values that differ from call to call. The sizes of the `fixed` axes are never unknown."""
        arrays = [self.values(elements, shape, edges) for _ in range(CALLS)]
        arrays = [np.asarray(change(a), a.dtype) for a in arrays] if change else arrays
        dims = [
            None if self._has_unknown_sizes and n and axis not in fixed and self.chance() else n
            for axis, n in enumerate(shape, -len(shape))
        ]
        self.sizes_vary |= None in dims
        return self._feed(elements, dims, arrays)

    def operand(self, elements, shape, edges="all", change=None):
        """An input, or now and then a constant."""
        if 0 in shape or self.chance(0.7):
            return self.input(elements, shape, edges, change)
        values = self.values(elements, shape, edges)
        return self.constant(elements, change(values) if change else values)

    def constant(self, elements, values, axis=0):
        array = np.asarray(values, elements.dtype)
        shown = array.tolist() if array.size <= 12 else list(array.shape)
        self._story.append(f"constant {_show(elements)} {shown}")
        return self.net.constant(array, *elements[1:], axis)

    def parameter(self, values, *dtypes):
        """A constant, or now and then an input that always has these values."""
        elements = Elements(self.pick(*dtypes or ["i4"]))
        array = np.asarray(values, elements.dtype)
        if array.size and self.chance(0.7):
            return self.constant(elements, array)
        self.sizes_vary = True
        index = self._feed(elements, array.shape, [array] * CALLS)
        self._story[-1] += f" = {array.tolist()}"
        return index

    def _feed(self, elements, dims, arrays):
        self._story.append(f"input {_show(elements)} {list(dims)}")
        for call, array in zip(self.calls, arrays, strict=True):
            call.append(array)
        return self.net.input(elements.dtype, dims, *elements[1:], hasRank=True)

    def op(self, inputs, *outputs, name=None, **options):
        """The operator whose results are the file's."""
        self._story.append(f"gives {' '.join(map(_show, outputs))} {options}")
        self.outputs = [self.net.tensor(each.dtype, (), *each[1:]) for each in outputs]
        self.net.op(name or self.name, inputs, list(self.outputs), **options)

    def file(self):
        return self.net.file(*self.outputs)

    def declare(self, shapes):
        """Give the outputs their shapes, as a converter would."""
        for index, shape in zip(self.outputs, shapes, strict=True):
            tensor = self.net.graph.tensors[index]
            if not tensor.isVariable:
                tensor.shape, tensor.hasRank = list(shape), True
                tensor.shapeSignature = [-1] * len(shape) if self.sizes_vary else None


def _show(elements):
    dtype, scale, zero_point = elements
    return dtype if scale is None else f"{dtype}({np.round(scale, 5)}, {zero_point})"

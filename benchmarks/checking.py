"""Whether the outputs that were timed are right."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.engines import LiteRt
from nnapi_py.formats.model_file import ModelFile
from nnapi_py.ir.dtypes import Array

Outputs = Sequence[Array]

FLOAT_LIMIT = 1e-3
GAPS_ALLOWED = 1.5
_LITERT_KERNELS = ("AUTO", "BUILTIN_WITHOUT_DEFAULT_DELEGATES", "BUILTIN_REF")


class WrongOutputError(Exception):
    pass


def check_against_litert(
    path: Path, file: ModelFile, inputs: Outputs, actual: Outputs, original: Path | None = None
) -> float:
    """`original` is the float network behind int8 weights. A layer that has such weights may round
    its input to int8 or not, and each of LiteRT's back ends does."""

    def back_ends() -> Iterator[Outputs]:
        for kernels in _LITERT_KERNELS:
            yield LiteRt(path, inputs, kernels=kernels).fresh_outputs()
        if original:
            yield LiteRt(original, inputs).fresh_outputs()

    zero_points = [port.type.zero_point for port in file.outputs]
    return check_outputs(path.stem, actual, back_ends(), zero_points)


def check_outputs(
    name: str, actual: Outputs, back_ends: Iterable[Outputs], zero_points: Sequence[int]
) -> float:
    """Gives the difference from the first of the rival's back ends.

    Rounding adds up in a quantised network, by an amount that depends on the network. The gap
    between the rival's own back ends measures it. Slow ones are asked only if there is a need.
    """
    seen: list[Outputs] = []
    for expected in back_ends:
        kinds = [[f"{x.dtype}{list(x.shape)}" for x in side] for side in (actual, expected)]
        if kinds[0] != kinds[1]:
            raise WrongOutputError(f"{name} gives {kinds[0]}, not {kinds[1]}")
        seen.append(expected)
        gaps = [_difference(*pair, zero_points) for pair in itertools.combinations(seen, 2)]
        differences = [_difference(actual, each, zero_points) for each in seen]
        allowed = max(FLOAT_LIMIT, GAPS_ALLOWED * max(gaps, default=0))
        if min(differences) <= allowed or _within_a_step(actual, expected):  # False for a NaN.
            return differences[0]
    raise WrongOutputError(f"{name} is off by {min(differences):.2g}; {allowed:.2g} is allowed")


def _within_a_step(ours: Outputs, theirs: Outputs) -> bool:
    return all(
        a.dtype in (np.int8, np.uint8) and np.abs(a.astype(int) - b).max(initial=0) <= 1
        for a, b in zip(ours, theirs, strict=True)
    )


def _difference(ours: Outputs, theirs: Outputs, zero_points: Sequence[int]) -> float:
    """That of the worst output."""
    return float(np.max(list(map(_output_difference, ours, theirs, zero_points))))


def _output_difference(ours: Array, theirs: Array, zero_point: int) -> float:
    if ours.dtype.kind == "b" or (ours.dtype.kind == "i" and ours.itemsize >= 4):
        return float(np.mean(ours != theirs))
    gap, values = ours.astype("f8") - theirs, theirs.astype("f8") - zero_point
    if ours.dtype.kind == "f":
        return float(np.abs(gap).max() / (np.abs(values).max() or 1))
    return float(np.linalg.norm(gap) / (np.linalg.norm(values) or 1))

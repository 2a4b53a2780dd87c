"""Every operator that is imported, on random files, against LiteRT.

OPERATOR_ROUNDS sets the number of files for each operator. Where LiteRT's own sets of kernels
disagree, the answer of any of them is right.
"""

import functools
import os
import re
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("ai_edge_litert", reason="LiteRT is not installed")

from capi_tests.formats.operators import (  # noqa: F401  They fill GENERATORS.
    elementwise,
    indexing,
    layers,
    moving,
    recurrent,
    reductions,
)
from capi_tests.formats.operators.cases import GENERATORS, Case
from capi_tests.formats.operators.oracle import BUILTIN, REFERENCE, XNNPACK, Oracle
from capi_tests.formats.running import run_in_nnapi
from nnapi_py.api.devices import find_devices
from nnapi_py.api.runner import Runner
from nnapi_py.captures.archive import read_capture, write_capture
from nnapi_py.captures.contents import Capture
from nnapi_py.formats.tflite import call
from nnapi_py.formats.tflite.importer import import_file
from nnapi_py.ir.errors import NnapiError
from nnapi_py.passes.legalize import legalize

ROUNDS = int(os.environ.get("OPERATOR_ROUNDS", 16))
# Named devices hand nothing to the reference after a failure, as the default ones would.
DEVICES = (["nnapi-cpu", "nnapi-reference"], ["nnapi-reference"])
CIRCLE_ONLY = {"INSTANCE_NORM", "RMS_NORM"}
# All that may be refused although LiteRT runs it.
REFUSALS = re.compile("must have elements$")
UNEXPLAINED = re.compile(r"internal error|malformed|Error\(")


@pytest.fixture(scope="module")
def oracle():
    oracle = Oracle()
    yield oracle
    oracle.close()


def difference(case, ports, ours, theirs):
    """The first, between the outputs of all calls."""
    for number, outputs in enumerate(zip(ours, theirs, strict=False)):
        for index, (got, wanted) in enumerate(zip(*outputs, strict=True)):
            if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
                return f"output {index} is {got.dtype} {got.shape}, not {wanted.shape}"
        pairs = zip(ports, *map(case.significant, outputs), strict=True)
        for index, (port, got, wanted) in enumerate(pairs):
            if got.shape != wanted.shape:
                return f"output {index} has {got.size} results, not {wanted.size}"
            if got.dtype.kind in "fc":
                tolerance = 2e-3 if got.dtype == np.float16 else 1e-4
                alike = np.isclose(got, wanted, tolerance, tolerance, equal_nan=True)
            elif got.dtype.itemsize <= 2 and port.type.scale not in (0, 1):
                alike = abs(got.astype(int) - wanted) <= case.steps
            else:
                alike = got == wanted
            if not np.all(alike):
                shown = [each[~alike][:4].tolist() for each in (got, wanted)]
                count = f"{np.sum(~alike)} of {got.size}"
                return f"call {number}, output {index}, in {count}: {shown[0]}, not {shown[1]}"
    return None


def attempt(action):
    try:
        return action()
    except NnapiError as error:
        return error


def examine(case, oracle, capture_path=None):
    """Whether LiteRT's answers were compared, and each fault that was found."""
    content = case.file()
    answers = functools.cache(lambda kernels: oracle.run(case.file(), case.calls, kernels))
    theirs = answers(XNNPACK if case.xnnpack_only else BUILTIN)
    computed = not isinstance(theirs, str)
    if computed:  # XNNPACK needs the shapes of the outputs. Old converters left them out.
        case.declare([array.shape for array in theirs[0]])
        content = case.file() if case.chance(0.7) else content
    file = attempt(lambda: import_file(content, "tflite"))

    def fault(ours):
        if isinstance(ours, NnapiError):
            excused = not computed or case.must_fail or REFUSALS.search(str(ours))
            return None if excused and not UNEXPLAINED.search(str(ours)) else f"refused: {ours}"
        if case.must_fail and not computed:
            return "it must fail"
        if not computed or not (found := difference(case, file.outputs, ours, theirs)):
            return None
        others = (each for each in map(answers, (REFERENCE, XNNPACK)) if isinstance(each, list))
        return all(difference(case, file.outputs, ours, each) for each in others) and found

    def on_devices(names):
        runner = Runner(file, find_devices(names))
        return [runner.run(arrays) for arrays in case.calls]

    def from_a_capture():
        write_capture(str(capture_path), Capture(file.graph))
        saved = replace(file, format="capture", graph=read_capture(capture_path).graph)
        return [Runner(saved).run(case.calls[0])]

    def in_nnapi():
        """A refusal or a note says why the results cannot be the same."""
        arrays = [*case.calls[0], *(variable.initial for variable in file.state_inputs)]
        legal = attempt(lambda: legalize(file.graph, [array.shape for array in arrays]))
        if isinstance(legal, NnapiError):
            return UNEXPLAINED.search(str(legal)) and f"refused: {legal}"
        if not all(map(fits_int32, arrays)):
            return None
        results = attempt(lambda: run_in_nnapi(file, legal.graph, arrays))
        if isinstance(results, NnapiError):
            return fault(results) if not legal.notes or UNEXPLAINED.search(str(results)) else None
        pairs = zip(results, theirs[0], strict=True)
        shaped = [a.reshape(b.shape) if a.size == b.size else a for a, b in pairs]
        return not legal.notes and fault([shaped])

    if isinstance(file, NnapiError):
        faults = {"import": fault(file)}
    else:
        faults = {n[0]: fault(attempt(functools.partial(on_devices, n))) for n in DEVICES}
        if computed and not case.must_fail and not any(faults.values()):
            faults["legalised"] = in_nnapi()
            faults["captured"] = capture_path and fault(attempt(from_a_capture))
    return computed, [f"{place}: {text}" for place, text in faults.items() if text]


def fits_int32(array):
    """An exported program refuses any other input."""
    return array.dtype.kind not in "iu" or np.array_equal(array, array.astype("i4"))


@pytest.mark.parametrize("name", sorted(GENERATORS))
def test_an_operator_gives_literts_answers(name, oracle, tmp_path):
    compared, faults = 0, []
    for seed in range(ROUNDS):
        case = Case(name, seed)
        computed, found = examine(case, oracle, None if seed % 4 else tmp_path / "capture")
        compared += computed
        faults += [f"seed {seed} ({case}): {fault}" for fault in found]
    assert not faults, "\n".join(faults)
    assert compared >= ROUNDS // 8, "LiteRT runs too few of these files"


def test_every_operator_has_a_generator():
    assert {*call.BUILTIN, *call.CUSTOM} - CIRCLE_ONLY == set(GENERATORS)

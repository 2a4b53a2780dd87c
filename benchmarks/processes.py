"""The rows that need a new process: call overheads, start-up, compilation and memory."""

import functools
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.checking import check_against_litert
from benchmarks.machine import C_SOURCES, compile_c
from benchmarks.networks import ONE_ADD
from benchmarks.results import Result
from benchmarks.workloads import MOBILENETS_V2, Workloads
from nnapi_py.capi.installation import compile_flags, link_flags
from nnapi_py.formats.export import export_c
from nnapi_py.formats.loading import load

Figures = dict[str, float]
_RUNS = 5


class Host:
    """A model, exported as C and linked with c/host.c."""

    def __init__(self, loads: Workloads, name: str) -> None:
        self._name, self._path, self._folder = name, loads.path(name), loads.work / name
        self._file = file = load(self._path)
        export_c(file, self._folder, [], [])
        exported = [each for each in self._folder.glob("*.c") if each.name != "run.c"]
        sources: list[Path | str] = [C_SOURCES / "host.c", *exported, "-I."]
        self._program = compile_c(self._folder / "host", *sources, *compile_flags(), *link_flags())

        self._inputs = loads.inputs(name, file)
        self._input, self._output = self._folder / "input.raw", self._folder / "output.raw"
        self._inputs[0].tofile(self._input)
        self._blank = np.empty(file.outputs[0].default_shape or (), file.outputs[0].dtype)

    def ours(self, mode: str) -> Figures:
        return self._run(self._program, mode, self._input, self._output, str(self._blank.nbytes))

    def litert(self) -> Figures:
        script = Path(__file__).with_name("litert_host.py")
        return self._run(sys.executable, script, self._path, self._input, self._output)

    def _run(self, *command: str | Path) -> Figures:
        self._output.unlink(missing_ok=True)
        environment = {"NNAPI_PY_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        environment["NNAPI_PY_ISA"] = os.environ.get("NNAPI_PY_ISA", "")
        start = time.monotonic()
        ended = subprocess.run(command, env=environment, capture_output=True, text=True)
        if ended.returncode:
            raise RuntimeError(f"{command[0]} failed on {self._name}: {ended.stderr}")
        actual = np.fromfile(self._output, self._blank.dtype).reshape(self._blank.shape)
        check_against_litert(self._path, self._file, self._inputs, [actual])
        figures: Figures = json.loads(ended.stdout)
        figures["first_result"] = figures.pop("first_result_at") - start
        figures["megabytes"] = figures.pop("peak_kilobytes") * 1024 / 1e6
        return figures


_host = functools.cache(Host)


def _medians(runs: tuple[Figures, ...]) -> Figures:
    return {key: statistics.median(run[key] for run in runs) for key in runs[0]}


def calls(loads: Workloads) -> Result:
    host = _host(loads, ONE_ADD)
    runs = [(host.ours("reused"), host.ours("fresh")) for _ in range(_RUNS)]
    reused, fresh = (1e6 * _medians(each)["call"] for each in zip(*runs, strict=True))
    times = {"`compute` of a reusable execution": reused, "Create, bind, compute and free": fresh}
    return Result([{"Call": call, "µs": f"{each:.3g}"} for call, each in times.items()])


def new_process(loads: Workloads) -> Result:
    ours, theirs, result = {}, {}, Result([])
    names = loads.chosen(MOBILENETS_V2)
    for name in (ONE_ADD, *names):
        host = _host(loads, name)
        runs = [(host.ours("first"), host.litert()) for _ in range(1 + _RUNS)][1:]
        ours[name], theirs[name] = map(_medians, zip(*runs, strict=True))
        for runtime, figures in (("nnapi-py", ours), ("LiteRT", theirs)):
            each = figures[name]
            each["beyond"] = each["megabytes"] - figures[ONE_ADD]["megabytes"]
            result.table.append(
                {
                    "Model": name,
                    "Runtime": runtime,
                    "First result, ms": f"{1e3 * each['first_result']:.0f}",
                    "Compiling, ms": f"{1e3 * each['compile']:.0f}",
                    "Peak, MB": f"{each['megabytes']:.1f}",
                    f"Beyond {ONE_ADD}, MB": f"{each['beyond']:.1f}",
                }
            )
    return result

"""The rows that time whole models beside LiteRT and OpenVINO."""

import ctypes
import multiprocessing
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks import machine, networks
from benchmarks.checking import check_against_litert
from benchmarks.engines import (
    LiteRt,
    Nnapi,
    PythonApi,
    devices,
    has_openvino,
    openvino_call,
    settings,
)
from benchmarks.results import Race, Result, SkippedError, milliseconds, race_table
from benchmarks.timing import median_times
from benchmarks.workloads import (
    ELEVEN,
    LARGE_RESNETS,
    MOBILENETS_V2,
    OTHERS,
    Workloads,
    multiply_adds,
)
from nnapi_py.devices.cpu.target import instruction_sets
from nnapi_py.formats.export.nnapi_form import nnapi_form
from nnapi_py.formats.loading import load
from nnapi_py.host.cpus import usable_cpus
from nnapi_py.ir.dtypes import Array


def _timed(
    calls: list[Callable[[], object]], path: Path, inputs: list[Array], threads: int, seconds: float
) -> tuple[list[float], float | None]:
    """The time of each call, and OpenVINO's if it is there and takes the file."""
    if has_openvino() and (openvino := openvino_call(path, inputs, threads)):
        *times, its_time = median_times([*calls, openvino], seconds)
        return times, its_time
    return median_times(calls, seconds), None


def race_on(
    loads: Workloads, name: str, on: Sequence[str | None], threads: int = 1, isa: str | None = None
) -> list[Race]:
    """One model through the C functions, on each of these devices. None is NNAPI's own choice."""
    path, isa = loads.path(name), isa or machine.isa_in_use()
    file = load(path)
    inputs = loads.inputs(name, file)
    theirs = LiteRt(path, inputs, threads)
    with settings(threads=threads, isa=isa), ExitStack() as stack:
        ours = [stack.enter_context(closing(Nnapi(file, inputs, device))) for device in on]
        calls = [*(each.run for each in ours), theirs.run_in_place]
        (*times, their_time), openvino = _timed(calls, path, inputs, threads, loads.seconds)
        gaps = [check_against_litert(path, file, inputs, each.fresh_outputs()) for each in ours]
    peaks, work = machine.peaks(isa, loads.work), multiply_adds(nnapi_form(file).graph)
    floor = 1e3 * sum(work[kind] / peaks[kind] for kind in work) / threads if peaks else 0
    return [
        Race(name, time, their_time, gap, floor / time or None, openvino)
        for time, gap in zip(times, gaps, strict=True)
    ]


def race_file(loads: Workloads, name: str) -> Race:
    """One model through the Python API. Both sides take arrays and give new ones."""
    path = loads.path(name)
    file = load(path)
    inputs = loads.inputs(name, file)
    with settings(threads=1):
        ours = PythonApi(path, inputs)
        calls = [ours.run, LiteRt(path, inputs).run]
        (time, their_time), openvino = _timed(calls, path, inputs, 1, loads.seconds)
        gap = check_against_litert(path, file, inputs, ours.fresh_outputs(), loads.original(name))
    return Race(name, time, their_time, gap, None, openvino)


def races(
    loads: Workloads, names: tuple[str, ...], threads: int = 1, isa: str | None = None
) -> list[Race]:
    return [race_on(loads, name, [None], threads, isa)[0] for name in loads.chosen(names)]


def _tabled(found: list[Race]) -> Result:
    return Result(race_table(found), found)


def _files(loads: Workloads, names: Iterable[str]) -> Result:
    return _tabled([race_file(loads, name) for name in loads.chosen(tuple(names))])


def one_thread(loads: Workloads) -> Result:
    return _tabled(races(loads, ELEVEN))


def two_threads(loads: Workloads) -> Result:
    if usable_cpus() < 2:
        raise SkippedError("this process has one CPU")
    return _tabled(races(loads, MOBILENETS_V2 + LARGE_RESNETS, 2))


def other_networks(loads: Workloads) -> Result:
    return _tabled(races(loads, (*OTHERS, *networks.CONVOLUTIONAL)))


def transformers(loads: Workloads) -> Result:
    return _files(loads, networks.TRANSFORMERS)


def recurrent(loads: Workloads) -> Result:
    return _files(loads, networks.RECURRENT)


def detectors(loads: Workloads) -> Result:
    return _files(loads, networks.DETECTORS)


def own_files(loads: Workloads) -> Result:
    if not loads.files:
        raise SkippedError("--files names none")
    return _files(loads, (path.stem for path in loads.files))


def avx2(loads: Workloads) -> Result:
    if "avx2" not in instruction_sets()[1:]:
        raise SkippedError("this CPU has nothing beyond AVX2 to hide")
    result = _tabled(races(loads, ELEVEN, isa="avx2"))
    # LiteRT looks at the CPU once, so restricting it takes a new process.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        restricted = pool.submit(_races_without_avx512, loads).result()
    for line, race in zip(result.table, restricted, strict=bool(restricted)):
        line["LiteRT on AVX2, ms"] = milliseconds(race.theirs_ms)
        line["Speed-up over that"] = f"{race.speedup:.2f}x"
    return result


def _races_without_avx512(loads: Workloads) -> list[Race]:
    source = machine.C_SOURCES / "hide_avx512.c"
    library = machine.compile_c(loads.work / "hide_avx512.so", "-shared", "-fPIC", source)
    machine.peaks("avx2", loads.work)
    hide = ctypes.CDLL(str(library)).hide_avx512
    hide.restype = ctypes.c_bool
    return races(loads, ELEVEN, isa="avx2") if hide() else []


def reference(loads: Workloads) -> Result:
    found = [race_on(loads, name, ["nnapi-reference"])[0] for name in loads.chosen(MOBILENETS_V2)]
    result = Result([], races=found)
    for race in found:
        result.table.append(
            {
                "Model": race.model,
                "nnapi-reference, ms": milliseconds(race.ours_ms),
                "LiteRT, ms": milliseconds(race.theirs_ms),
                "Times as long": f"{1 / race.speedup:.1f}",
            }
        )
    return result


def opencl(loads: Workloads) -> Result:
    names = ["nnapi-opencl", "nnapi-reference", "nnapi-cpu"]
    if names[0] not in devices():
        raise SkippedError("there is no OpenCL device, or pyopencl is not installed")
    import pyopencl

    drivers = [
        each.name for platform in pyopencl.get_platforms() for each in platform.get_devices()
    ]
    result = Result([], note=f"OpenCL devices: {', '.join(drivers)}.")
    for name in loads.chosen(MOBILENETS_V2):
        found = race_on(loads, name, names, usable_cpus())
        times = {f"{n}, ms": milliseconds(r.ours_ms) for n, r in zip(names, found, strict=True)}
        result.table.append({"Model": name, **times})
        result.races.append(found[0])
    return result

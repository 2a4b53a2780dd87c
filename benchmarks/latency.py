"""The rows that time whole models through the C functions, beside LiteRT."""

import ctypes
import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing

from benchmarks import machine, networks
from benchmarks.checking import check_outputs
from benchmarks.engines import LiteRt, Nnapi, devices, settings
from benchmarks.results import (
    Race,
    Result,
    SkippedError,
    Verdict,
    milliseconds,
    race_table,
    speed_verdict,
)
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


def race_on(
    loads: Workloads, name: str, on: Sequence[str | None], threads: int = 1, isa: str | None = None
) -> list[Race]:
    """One model on each of these devices, against LiteRT. None is NNAPI's own choice."""
    path, isa = loads.path(name), isa or machine.isa_in_use()
    file = load(path)
    inputs = loads.inputs(name, file)
    theirs = LiteRt(path, inputs, threads)
    with settings(threads=threads, isa=isa), ExitStack() as stack:
        ours = [stack.enter_context(closing(Nnapi(file, inputs, device))) for device in on]
        for engine in ours:
            engine.run()
            engine.spoil_outputs()
        *times, their_time = median_times([*(each.run for each in ours), theirs.run], loads.seconds)
    zeros = [port.type.zero_point for port in file.outputs]
    gaps = [check_outputs(name, each.outputs(), theirs.outputs(), zeros) for each in ours]
    peaks, work = machine.peaks(isa, loads.work), multiply_adds(nnapi_form(file).graph)
    floor = 1e3 * sum(work[kind] / peaks[kind] for kind in work) / threads if peaks else 0
    return [
        Race(name, time, their_time, gap, floor / time or None)
        for time, gap in zip(times, gaps, strict=True)
    ]


def races(
    loads: Workloads, names: tuple[str, ...], threads: int = 1, isa: str | None = None
) -> list[Race]:
    return [race_on(loads, name, [None], threads, isa)[0] for name in loads.chosen(names)]


def _judged(measure: str, found: list[Race], lowest: float, mean: float) -> Result:
    return Result(race_table(found), [speed_verdict(measure, found, lowest, mean)], found)


def _is_float(loads: Workloads, name: str) -> bool:
    return not multiply_adds(nnapi_form(load(loads.path(name))).graph)["int8"]


def one_thread(loads: Workloads) -> Result:
    return _judged("One thread", races(loads, ELEVEN), 1.0, 1.6)


def two_threads(loads: Workloads) -> Result:
    if usable_cpus() < 2:
        raise SkippedError("this process has one CPU")
    return _judged("Two threads each", races(loads, MOBILENETS_V2 + LARGE_RESNETS, 2), 1.0, 1.4)


def other_networks(loads: Workloads) -> Result:
    return _judged("Other networks", races(loads, OTHERS + networks.NAMES), 0.9, 1.3)


def avx2(loads: Workloads) -> Result:
    if "avx2" not in instruction_sets():
        raise SkippedError("this CPU lacks AVX2")
    found = races(loads, ELEVEN, isa="avx2")
    result = Result(race_table(found), races=found)
    contests = {"LiteRT unrestricted": found}
    # LiteRT looks at the CPU once, so restricting it takes a new process.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        restricted = pool.submit(_races_without_avx512, loads).result()
    if restricted:
        contests["LiteRT on AVX2 too"] = restricted
        for line, race in zip(result.table, restricted, strict=True):
            line["LiteRT on AVX2, ms"] = milliseconds(race.theirs_ms)
            line["Speed-up over that"] = f"{race.speedup:.2f}x"
    for rival, contest in contests.items():
        if floats := [race for race in contest if _is_float(loads, race.model)]:
            result.verdicts.append(speed_verdict(f"Forced to AVX2, float; {rival}", floats, 0.9))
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
    for kind, limit in (("float", 15), ("quantised", 60)):
        of_kind = [race for race in found if _is_float(loads, race.model) == (kind == "float")]
        if of_kind:
            worst = max(1 / race.speedup for race in of_kind)
            measure, target = f"nnapi-reference, {kind}", f"{limit} times LiteRT's time"
            result.verdicts.append(Verdict(measure, target, f"{worst:.1f} times", worst <= limit))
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
        if _is_float(loads, name):
            gain = found[1].ours_ms / found[0].ours_ms
            target = "faster than nnapi-reference"
            result.verdicts.append(Verdict("nnapi-opencl, float", target, f"{gain:.2f}x", gain > 1))
    return result

"""nnapi-py bench: a model's latency, and where the time goes."""

import contextlib
import json
import os
import re
import time
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from nnapi_py import settings
from nnapi_py.api.devices import find_devices
from nnapi_py.cli import inputs, profiling, terminal
from nnapi_py.cli.files import TRACE, writing
from nnapi_py.cli.models import RUNTIME, compile_for, number_models, open_runnable, operation_id
from nnapi_py.cli.profiling import Latency, ProfiledStep
from nnapi_py.cli.text import print_json, show_bytes, show_duration, show_ranges
from nnapi_py.devices.cpu.device import CpuDevice
from nnapi_py.devices.cpu.target import current_target
from nnapi_py.ir.errors import count_of
from nnapi_py.ir.graph import Graph
from nnapi_py_native.instruction_sets import FLAGS

_NOTABLE_SHARE = 0.1


class Report(NamedTuple):
    origin: str
    compiling: int
    latency: Latency
    steps: list[ProfiledStep]
    numbers: Mapping[Graph, int]
    memory_before: int  # The bytes that the process held before it read the model.
    peak_memory: int

    @property
    def devices(self) -> list[str]:
        def names(steps: Sequence[ProfiledStep]) -> list[str]:
            inner = [name for step in steps for each in step.inside for name in names(each.steps)]
            return [*(step.device for step in steps if step.device != RUNTIME), *inner]

        return list(dict.fromkeys(names(self.steps)))

    @property
    def cpu(self) -> tuple[str, int] | tuple[None, None]:
        """The instruction set and the threads of nnapi-cpu, if it took part."""
        if CpuDevice.name not in self.devices:
            return None, None
        target = current_target()
        return list(FLAGS)[target.isa], target.threads


def main(options: Namespace) -> int:
    if options.threads:
        os.environ[settings.THREADS.name] = str(options.threads)
    before = _memory("VmRSS")
    feed = inputs.gather(open_runnable(options), options)
    devices = find_devices(options.devices)
    trace = writing(options.trace, TRACE, options) if options.trace else contextlib.nullcontext()
    with trace as file:
        with terminal.progress("Compiling"):
            start = time.perf_counter_ns()
            runner = compile_for(feed.file, devices)
            compiling = time.perf_counter_ns() - start
        latency = profiling.measure_latency(runner.job(feed.arrays), options.runs, options.warmup)
        peak = _memory("VmHWM")
        job = runner.job(feed.arrays)
        timings = profiling.measure_steps(job, latency.runs)
        steps = profiling.summarize(job, timings, devices)
        if file:
            file.write(json.dumps(profiling.trace(options.model.name, steps, timings)).encode())
    numbers = number_models(job.execution.compilation.executable.graph)
    report = Report(feed.origin, compiling, latency, steps, numbers, before, peak)
    if options.json:
        print_json(_as_json(report))
        return 0
    terminal.paragraph(f"{options.model}, on {feed.origin}")
    _print_headline(report)
    _print_types(steps)
    _print_steps(f"Profile by step: medians of {count_of(len(timings), 'run')}", steps, 0, numbers)
    if options.trace:
        terminal.say()
        terminal.say(f"Open {options.trace} in https://ui.perfetto.dev")
    return 0


def _memory(field: str) -> int:
    """In bytes. `getrusage` would start from the peak of whichever process started this one."""
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return 1024 * int(found[1]) if found else 0


def _print_headline(report: Report) -> None:
    latency, (isa, threads) = report.latency, report.cpu
    devices = [
        f"{name} ({isa}, {count_of(threads, 'thread')})"
        if threads and name == CpuDevice.name
        else name
        for name in report.devices
    ]
    place = f" on {' and '.join(devices)}" if devices else ""
    terminal.paragraph(
        f"Median latency: {show_duration(latency.percentiles['p50'])}{place}", "bold"
    )
    added = show_bytes(max(report.peak_memory - report.memory_before, 0))
    terminal.paragraph(f"Peak memory: {show_bytes(report.peak_memory)}, of which the model {added}")
    durations = (*latency.percentiles.values(), latency.first, report.compiling)
    headings = [f">{name}" for name in (*latency.percentiles, "First run", "Compilation")]
    title = f"Latency of {count_of(latency.runs, 'run')}"
    terminal.table(title, headings, [list(map(show_duration, durations))])


def _cost(spent: float, total: float) -> list[terminal.Cell]:
    share = spent / (total or 1)
    style = terminal.NOTABLE if share >= _NOTABLE_SHARE else ""
    return [f"{spent / 1e3:.1f}", terminal.styled(f"{share:.1%}", style)]


def _print_types(steps: Sequence[ProfiledStep]) -> None:
    totals = profiling.time_by_type(steps)
    total = sum(totals.values())
    rows = ([name, *_cost(spent, total)] for name, spent in totals.items())
    terminal.table("Time by type of operation", ["Operation", ">Time, us", ">Share"], rows)


def _print_steps(
    title: str, steps: Sequence[ProfiledStep], model: int, numbers: Mapping[Graph, int]
) -> None:
    def covered(step: ProfiledStep) -> str:
        return ", ".join(f"{operation_id(model, n)} {op.name}" for n, op in step.operations.items())

    total = sum(step.median for step in steps)
    rows = ([step.name, step.device, *_cost(step.median, total), covered(step)] for step in steps)
    terminal.table(title, ["Step", "<Device", ">Time, us", ">Share", "Operations"], rows)
    count = len(list(numbers)[model].operations)
    if free := set(range(count)).difference(*(step.operations for step in steps)):
        ranges = show_ranges(free, f"{model}:" if model else "")
        terminal.paragraph(f"Operations that need no step: {ranges}", terminal.QUIET)
    for step in steps:
        for role, graph, inner, problem in step.inside:
            title = f"Inside {covered(step)}: one run of its {role} model"
            if problem:
                terminal.heading(title)
                terminal.paragraph(f"It was not timed, since {problem}.")
            else:
                _print_steps(title, inner, numbers[graph], numbers)


def _as_json(report: Report) -> dict[str, object]:
    latency, (isa, threads) = report.latency, report.cpu
    return {
        "inputs": report.origin,
        "latency_ms": {name: spent / 1e6 for name, spent in latency.percentiles.items()},
        "instruction_set": isa,
        "threads": threads,
        "peak_memory_bytes": report.peak_memory,
        "model_memory_bytes": max(report.peak_memory - report.memory_before, 0),
        "compilation_ms": report.compiling / 1e6,
        "first_run_ms": latency.first / 1e6,
        "warmup_runs": latency.warm_up_runs,
        "runs": latency.runs,
        "types_ms": {name: ns / 1e6 for name, ns in profiling.time_by_type(report.steps).items()},
        "steps": [_step_as_json(step, report.numbers) for step in report.steps],
    }


def _step_as_json(step: ProfiledStep, numbers: Mapping[Graph, int]) -> dict[str, object]:
    inside = [
        {
            "role": role,
            "model": numbers[graph],
            "steps": [_step_as_json(each, numbers) for each in steps],
            "problem": problem or None,
        }
        for role, graph, steps, problem in step.inside
    ]
    return {
        "name": step.name,
        "device": step.device,
        "operations": [{"index": n, "type": op.name} for n, op in step.operations.items()],
        "median_ms": step.median / 1e6,
        **({"inside": inside} if inside else {}),
    }

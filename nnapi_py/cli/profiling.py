"""Time an execution, as a whole and step by step."""

import gc
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nnapi_py.api.runner import Job
from nnapi_py.cli import terminal
from nnapi_py.cli.models import RUNTIME
from nnapi_py.ir.enums import Op
from nnapi_py.runtime.execution import Timing

_WARM_UP, _BUDGET = 100_000_000, 1_000_000_000  # In nanoseconds.
_FEWEST_RUNS, _MOST_RUNS = 5, 100_000
_MOST_PROFILED = 200
_MOST_TRACED = 20
_CHUNKS = 20  # The progress bar moves between them, so that it stays out of the timed loop.
_PERCENTILES = {"min": 0, "p50": 50, "p90": 90, "p99": 99, "max": 100}


class Latency(NamedTuple):
    first: int  # In nanoseconds, as are all times here.
    runs: int
    percentiles: dict[str, float]


class ProfiledStep(NamedTuple):
    name: str
    device: str
    operations: dict[int, Op]  # By index. A transfer has none.
    median: float


def elapsed(work: Callable[[], object]) -> int:
    start = time.perf_counter_ns()
    work()
    return time.perf_counter_ns() - start


def measure_latency(job: Job, runs: int | None) -> Latency:
    compute = job.execution.compute
    first = latest = spent = elapsed(compute)
    while spent < _WARM_UP:
        latest = elapsed(compute)
        spent += latest
    runs = runs or min(max(_BUDGET // max(latest, 1), _FEWEST_RUNS), _MOST_RUNS)
    times = np.empty(runs)
    chunks = np.array_split(times, min(runs, _CHUNKS))
    gc.collect()
    with terminal.progress("Timing", len(chunks)) as advance:
        for chunk in chunks:
            chunk[:] = [elapsed(compute) for _ in range(len(chunk))]
            advance()
    percentiles = np.percentile(times, list(_PERCENTILES.values())).tolist()
    return Latency(first, runs, dict(zip(_PERCENTILES, percentiles, strict=True)))


def measure_steps(job: Job, latency: Latency) -> list[Timing]:
    """Separate runs, since timing each step slows a small model down."""
    execution = job.execution
    execution.profile()
    execution.compute()  # The first run binds the buffers.
    runs = min(latency.runs, _MOST_PROFILED)
    timings = []
    with terminal.progress("Profiling", runs) as advance:
        for _ in range(runs):
            execution.compute()
            assert execution.timing is not None
            timings.append(execution.timing)
            advance()
    return timings


def summarize(job: Job, timings: Sequence[Timing]) -> list[ProfiledStep]:
    executable = job.execution.compilation.executable
    stages = executable.program(job.bindings.sources).stages
    # Two devices may have equal steps, such as transfers, so go by identity.
    owners = {id(step): stage.device for stage in stages for step in stage.plan.steps}
    medians = np.median([[spent for _, spent in timing.steps] for timing in timings], axis=0)
    operations = executable.graph.operations
    steps = []
    for (step, _), median in zip(timings[0].steps, medians.tolist(), strict=True):
        device = owners.get(id(step))
        covered = {index: operations[index].op for index in sorted(step.operations)}
        steps.append(ProfiledStep(step.name, device.name if device else RUNTIME, covered, median))
    return steps


def trace(
    title: str, steps: Sequence[ProfiledStep], timings: Sequence[Timing]
) -> dict[str, object]:
    """Some runs in the Trace Event Format. Devices report durations, so steps lie end to end."""
    place = {"pid": 1, "tid": 1}
    events: list[dict[str, object]] = [
        {"ph": "M", "name": "process_name", **place, "args": {"name": title}},
        {"ph": "M", "name": "thread_name", **place, "args": {"name": "execution"}},
    ]

    def add(name: str, category: str, start: int, spent: int, args: dict[str, object]) -> None:
        times = {"ts": start / 1e3, "dur": spent / 1e3}
        events.append({"ph": "X", "name": name, "cat": category, **place, **times, "args": args})

    start = 0
    for number, timing in enumerate(timings[:_MOST_TRACED]):
        total = max(timing.total, sum(spent for _, spent in timing.steps))
        add("compute", RUNTIME, start, total, {"run": number})
        now = start
        for step, (_, spent) in zip(steps, timing.steps, strict=True):
            covered = ", ".join(f"{index} {op.name}" for index, op in step.operations.items())
            add(step.name, step.device, now, spent, {"device": step.device, "operations": covered})
            now += spent
        start += total
    return {"traceEvents": events, "displayTimeUnit": "ns"}

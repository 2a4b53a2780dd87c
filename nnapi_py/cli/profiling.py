"""Time an execution, as a whole and step by step."""

import gc
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nnapi_py.api.runner import Job, Runner
from nnapi_py.cli import terminal
from nnapi_py.cli.models import RUNTIME
from nnapi_py.devices.interface import Device
from nnapi_py.formats.model_file import ModelFile
from nnapi_py.ir.enums import Op
from nnapi_py.ir.errors import NnapiError
from nnapi_py.ir.graph import Graph
from nnapi_py.operations.tensor import Tensor
from nnapi_py.runtime.deferred import Deferred
from nnapi_py.runtime.execution import Timing
from nnapi_py.runtime.partitioning import submodels

_WARM_UP, _BUDGET = 100_000_000, 1_000_000_000  # In nanoseconds.
_FEWEST_RUNS, _MOST_RUNS = 5, 100_000
_MOST_PROFILED = 200
_MOST_TRACED = 20
_CHUNKS = 20  # The progress bar moves between them, so that it stays out of the timed loop.
_ROLES = {"IF": ("then", "else"), "WHILE": ("condition", "body")}
_LAYERS = ("CONV", "FULLY_CONNECTED", "MATMUL", "POOL", "LSTM")
_PERCENTILES = {"min": 0, "p50": 50, "p90": 90, "p99": 99, "max": 100}


class Latency(NamedTuple):
    first: int  # In nanoseconds, as are all times here.
    warm_up_runs: int
    runs: int
    percentiles: dict[str, float]


class ProfiledStep(NamedTuple):
    name: str
    device: str
    operations: dict[int, Op]  # By index. A transfer has none.
    median: float
    inside: Sequence["Inside"] = ()  # Of an IF or a WHILE.


class Inside(NamedTuple):
    """One run of a model that an IF or a WHILE refers to."""

    role: str
    model: Graph
    steps: Sequence[ProfiledStep]
    problem: str = ""  # Why it could not be timed.


def elapsed(work: Callable[[], object]) -> int:
    start = time.perf_counter_ns()
    work()
    return time.perf_counter_ns() - start


def measure_latency(job: Job, runs: int | None, warm_up_runs: int | None) -> Latency:
    """The first run binds the buffers, so it counts neither as warming up nor as timed."""
    compute = job.execution.compute
    first = latest = spent = elapsed(compute)
    warmed = 0
    while spent < _WARM_UP if warm_up_runs is None else warmed < warm_up_runs:
        latest = elapsed(compute)
        spent, warmed = spent + latest, warmed + 1
    runs = runs or min(max(_BUDGET // max(latest, 1), _FEWEST_RUNS), _MOST_RUNS)
    times = np.empty(runs)
    chunks = np.array_split(times, min(runs, _CHUNKS))
    gc.collect()
    with terminal.progress("Timing", len(chunks)) as advance:
        for chunk in chunks:
            chunk[:] = [elapsed(compute) for _ in range(len(chunk))]
            advance()
    percentiles = np.percentile(times, list(_PERCENTILES.values())).tolist()
    return Latency(first, warmed, runs, dict(zip(_PERCENTILES, percentiles, strict=True)))


def measure_steps(job: Job, runs: int) -> list[Timing]:
    """Separate runs, since timing each step slows a small model down."""
    execution = job.execution
    execution.profile()
    execution.compute()  # The first run binds the buffers.
    runs = min(runs, _MOST_PROFILED)
    timings = []
    with terminal.progress("Profiling", runs) as advance:
        for _ in range(runs):
            execution.compute()
            assert execution.timing is not None
            timings.append(execution.timing)
            advance()
    return timings


def summarize(
    job: Job, timings: Sequence[Timing], devices: Sequence[Device] | None
) -> list[ProfiledStep]:
    executable = job.execution.compilation.executable
    stages = executable.pipeline(job.bindings.sources).stages
    deferred = [stage.plan for stage in stages if isinstance(stage.plan, Deferred)]
    stages = [*stages, *(stage for plan in deferred for stage in plan.compiled_stages())]
    # Two devices may have equal steps, such as transfers, so go by identity.
    owners = {id(step): stage.device for stage in stages for step in stage.plan.steps}
    medians = np.median([[spent for _, spent in timing.steps] for timing in timings], axis=0)
    operations = executable.graph.operations
    nodes = {node.index: node for stage in stages for node in stage.partition.nodes}
    steps = []
    for (step, _), median in zip(timings[0].steps, medians.tolist(), strict=True):
        device = owners.get(id(step))
        covered = {index: operations[index].op for index in sorted(step.operations)}
        inside = []
        if step.name in _ROLES:
            node = next(nodes[index] for index, op in covered.items() if op.name == step.name)
            inside = [
                _look_inside(role, model, node.args["values"] or (), devices, len(timings))
                for role, model in zip(_ROLES[step.name], submodels(node), strict=True)
            ]
        place = device.name if device else RUNTIME
        steps.append(ProfiledStep(step.name, place, covered, median, inside))
    return steps


def _look_inside(
    role: str, model: Graph, values: Sequence[Tensor], devices: Sequence[Device] | None, runs: int
) -> Inside:
    """A device times a loop as a whole, so run its model alone, with zeros for what is computed."""
    if any(tensor.known_shape is None for tensor in values):
        return Inside(role, model, (), "its shapes depend on the data")
    arrays = [np.zeros(t.shape, t.dtype) if t.value is None else t.value for t in values]
    try:
        job = Runner(ModelFile.of(model), devices).job(arrays)
        return Inside(role, model, summarize(job, measure_steps(job, runs), devices))
    except NnapiError as error:
        return Inside(role, model, (), f"it fails on zeros: {error}")


def time_by_type(steps: Sequence[ProfiledStep]) -> dict[str, float]:
    """The costliest first. A loop's time is shared among the steps of a round, if all ran."""
    totals: dict[str, float] = defaultdict(float)
    for step in steps:
        is_shared = step.name == "WHILE" and not any(inside.problem for inside in step.inside)
        inner = [each for inside in step.inside if is_shared for each in inside.steps]
        if one_round := sum(each.median for each in inner):
            for name, spent in time_by_type(inner).items():
                totals[name] += step.median * spent / one_round
        else:
            totals[_main_type(step)] += step.median
    return dict(sorted(totals.items(), key=lambda total: -total[1]))


def _main_type(step: ProfiledStep) -> str:
    """A fused step counts for the layer in it, or else for its first operation."""
    names = [op.name for op in step.operations.values()] or [f"({step.name})"]
    return next((name for name in names if any(word in name for word in _LAYERS)), names[0])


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

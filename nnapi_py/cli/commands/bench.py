"""nnapi-py bench: a model's latency, and where the time goes."""

import contextlib
import json
import time
from argparse import Namespace

from nnapi_py.api.devices import find_devices
from nnapi_py.cli import inputs, profiling, terminal
from nnapi_py.cli.files import TRACE, writing
from nnapi_py.cli.models import compile_for, open_runnable
from nnapi_py.cli.profiling import Latency, ProfiledStep
from nnapi_py.cli.text import print_json, show_duration, show_ranges
from nnapi_py.ir.errors import count_of

_NOTABLE_SHARE = 0.1


def main(options: Namespace) -> int:
    feed = inputs.gather(open_runnable(options), options)
    devices = find_devices(options.devices)
    trace = writing(options.trace, TRACE, options) if options.trace else contextlib.nullcontext()
    with trace as file:
        with terminal.progress("Compiling"):
            start = time.perf_counter_ns()
            runner = compile_for(feed.file, devices)
            compiling = time.perf_counter_ns() - start
        latency = profiling.measure_latency(runner.job(feed.arrays), options.runs)
        job = runner.job(feed.arrays)
        timings = profiling.measure_steps(job, latency)
        steps = profiling.summarize(job, timings)
        if file:
            file.write(json.dumps(profiling.trace(options.model.name, steps, timings)).encode())
    if options.json:
        print_json(_as_json(feed.origin, compiling, latency, steps))
        return 0
    terminal.say(f"{options.model}, on {feed.origin}")
    _print_profile(steps, len(timings), len(feed.file.graph.operations))
    durations = (*latency.percentiles.values(), latency.first, compiling)
    headings = [f">{name}" for name in (*latency.percentiles, "First run", "Compilation")]
    title = f"Latency of {count_of(latency.runs, 'run')}"
    terminal.table(title, headings, [list(map(show_duration, durations))])
    if options.trace:
        terminal.say()
        terminal.say(f"Open {options.trace} in https://ui.perfetto.dev")
    return 0


def _print_profile(steps: list[ProfiledStep], runs: int, operation_count: int) -> None:
    total = sum(step.median for step in steps) or 1

    def cost(spent: float) -> list[terminal.Cell]:
        style = terminal.NOTABLE if spent / total >= _NOTABLE_SHARE else ""
        return [f"{spent / 1e3:.1f}", terminal.styled(f"{spent / total:.1%}", style)]

    rows = []
    kinds: dict[tuple[str, str], list[float]] = {}
    for step in steps:
        covered = ", ".join(f"{index} {op.name}" for index, op in step.operations.items())
        rows.append([step.name, step.device, *cost(step.median), covered])
        kinds.setdefault((step.name, step.device), []).append(step.median)
    headings = ["Step", "<Device", ">Time, us", ">Share"]
    title = f"Profile by step: medians of {count_of(runs, 'run')}"
    terminal.table(title, [*headings, "Operations"], rows)
    if free := set(range(operation_count)).difference(*(step.operations for step in steps)):
        terminal.say(f"Operations that need no step: {show_ranges(free)}", terminal.QUIET)
    if len(kinds) < len(steps):
        ranked = sorted(kinds.items(), key=lambda kind: -sum(kind[1]))
        totals = ([*kind, *cost(sum(times)), len(times)] for kind, times in ranked)
        terminal.table("Totals by kind of step", [*headings, ">Steps"], totals)


def _as_json(
    origin: str, compiling: int, latency: Latency, steps: list[ProfiledStep]
) -> dict[str, object]:
    return {
        "inputs": origin,
        "compilation_ms": compiling / 1e6,
        "first_run_ms": latency.first / 1e6,
        "runs": latency.runs,
        "latency_ms": {name: spent / 1e6 for name, spent in latency.percentiles.items()},
        "steps": [
            {
                "name": step.name,
                "device": step.device,
                "operations": [{"index": n, "type": op.name} for n, op in step.operations.items()],
                "median_ms": step.median / 1e6,
            }
            for step in steps
        ],
    }

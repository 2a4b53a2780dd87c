"""Measure nnapi-py beside LiteRT and OpenVINO, and check what it computes."""

import argparse
import json
import sys
from collections.abc import Callable
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

from benchmarks import latency, machine, processes, pytorch, report
from benchmarks.checking import WrongOutputError
from benchmarks.results import Result, SkippedError
from benchmarks.workloads import Workloads

ROWS: dict[str, Callable[[Workloads], Result]] = {
    "one-thread": latency.one_thread,
    "two-threads": latency.two_threads,
    "others": latency.other_networks,
    "transformers": latency.transformers,
    "recurrent": latency.recurrent,
    "detectors": latency.detectors,
    "files": latency.own_files,
    "avx2": latency.avx2,
    "calls": processes.calls,
    "new-process": processes.new_process,
    "reference": latency.reference,
    "opencl": latency.opencl,
    "pytorch": pytorch.resnet18,
}


def _options(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--models", type=Path, required=True, metavar="DIR", help="see docs/performance.md")
    add("--rows", nargs="+", choices=ROWS, metavar="ROW", help=f"any of {', '.join(ROWS)}")
    add("--only", nargs="+", metavar="PATTERN", help="models to run, such as 'vww*'")
    add("--files", nargs="+", type=Path, default=[], metavar="FILE", help="for the row `files`")
    add("--seconds", type=float, default=0.25, help="for each side of each race (default: 0.25)")
    add("--json", type=Path, metavar="FILE", help="save the results")
    add("--update-docs", action="store_true", help="write the results into docs/performance.md")
    work = report.DOCS.parent / "build" / "benchmarks"
    add("--work", type=Path, default=work, metavar="DIR", help="default: build/benchmarks")
    options = parser.parse_args(arguments)
    if not options.models.is_dir():
        parser.error(f"{options.models} is not a directory")
    if options.update_docs and (options.rows or options.only):
        parser.error("--update-docs needs every row and every model")
    for module in ["ai_edge_litert", *(["matplotlib"] if options.update_docs else [])]:
        if not find_spec(module):
            parser.error(f"{module} is missing; the extra nnapi-py[bench] has it")
    return options


def _measure(row: str, loads: Workloads) -> Result:
    try:
        result = ROWS[row](loads)
    except SkippedError as reason:
        result = Result([], note=f"Not measured: {reason}.")
    if text := report.row_text(result):
        print(f"\n## {row}\n\n{text}", flush=True)
    return result


def main(arguments: list[str] | None = None) -> int:
    options = _options(arguments)
    work = options.work.resolve()
    patterns, files = tuple(options.only or "*"), tuple(options.files)
    loads = Workloads(options.models.resolve(), work, patterns, options.seconds, files)
    try:
        work.mkdir(parents=True, exist_ok=True)
        facts = machine.describe(work)
        print(report.machine_text(facts), flush=True)
        results = {row: _measure(row, loads) for row in options.rows or ROWS}
        subset = ", on the chosen models only" if options.only else ""
        print(f"\n## summary{subset}\n\n{report.summary_text(results)}")
        if options.json:
            rows = {row: asdict(result) for row, result in results.items()}
            options.json.write_text(json.dumps({"machine": facts, "rows": rows}, indent=2) + "\n")
        if options.update_docs:
            report.update_docs(facts, results)
    except (WrongOutputError, OSError) as error:
        print(f"benchmarks: {error}", file=sys.stderr)
        return 1
    return 0

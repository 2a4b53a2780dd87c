"""Time model files on each instruction set of this CPU, in turns, on one thread."""

import argparse
from pathlib import Path

from benchmarks.engines import Nnapi, settings
from benchmarks.results import milliseconds
from benchmarks.timing import median_times
from benchmarks.workloads import Workloads
from nnapi_py.devices.cpu.target import instruction_sets
from nnapi_py.formats.loading import load


def times_of(loads: Workloads, name: str, sets: list[str]) -> list[float]:
    file = load(loads.path(name))
    inputs, engines = loads.inputs(name, file), []
    for isa in sets:
        with settings(threads=1, isa=isa):
            engines.append(Nnapi(file, inputs))
    times = median_times([engine.run for engine in engines], loads.seconds)
    for engine in engines:
        engine.close()
    return times


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.instruction_sets", description=__doc__)
    add = parser.add_argument
    present = instruction_sets()
    add("files", nargs="+", type=Path, metavar="FILE", help="among those of docs/performance.md")
    add("--isa", nargs="+", choices=present, default=present, help="speed-ups are over the last")
    add("--seconds", type=float, default=0.25, help="for each set and file (default: 0.25)")
    options = parser.parse_args()
    print("| Model |", " | ".join(f"{isa}, ms" for isa in options.isa), "|")
    print("|---" * (1 + len(options.isa)) + "|")
    for path in options.files:
        loads = Workloads(path.parent, path.parent, ("*",), options.seconds, (path,))
        *times, last = times_of(loads, path.stem, options.isa)
        cells = [f"{milliseconds(time)} ({last / time:.2f}x)" for time in times]
        print("|", " | ".join([path.stem, *cells, milliseconds(last)]), "|", flush=True)


if __name__ == "__main__":
    main()

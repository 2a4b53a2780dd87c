"""Time standalone exports beside nnapi-cpu: python -m benchmarks.standalone WORK MODEL...

Each model has one input and one output. It is exported into WORK, unless it is there already.
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.timing import ROUNDS
from nnapi_py.api.runner import Job, finished_model
from nnapi_py.formats.loading import load
from nnapi_py.formats.sizes import realistic_shapes
from nnapi_py.runtime.compilation import Compilation

_TURN_SECONDS = 0.06
_TIMER = Path(__file__).resolve().parent / "c" / "exported.c"


def build(model: Path, directory: Path) -> None:
    export = [sys.executable, "-m", "nnapi_py", "export", model, "-o", directory, "--standalone"]
    subprocess.run(export, check=True, stdout=subprocess.DEVNULL)
    subprocess.run(["make", "-s", "-C", directory], check=True)
    command = ["cc", "-O2", "-I.", _TIMER, "libmodel.a", "-lm", "-pthread", "-o", "timer"]
    subprocess.run(command, cwd=directory, check=True)


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def measure(model: Path, directory: Path) -> str:
    file = load(model)
    array = np.random.default_rng(1).uniform(0, 100, realistic_shapes(file)[0])
    array = array.astype(file.inputs[0].dtype)
    array.tofile(directory / "input_0.raw")
    compilation = Compilation(finished_model(file))
    compilation.finish()
    job = Job(file, compilation, [array, *(variable.initial for variable in file.state_inputs)])
    (expected, *_), plan = job.run(), job.execution.bare_run()

    def whole_process() -> None:
        inputs = [f"input_{n}.raw" for n in range(len(file.graph.inputs))]
        outputs = ["output.raw", *["/dev/null"] * len(file.state_outputs)]
        subprocess.run(["./run", *inputs, *outputs], cwd=directory, check=True)

    runs = max(5, int(_TURN_SECONDS / seconds_of(job.execution.compute)))
    inside, alone, processes = [], [], []
    for _ in range(ROUNDS):
        inside += [seconds_of(plan) for _ in range(runs)]
        processes.append(seconds_of(whole_process))
        timer = ["./timer", "input_0.raw", str(runs)]
        alone += map(float, subprocess.check_output(timer, cwd=directory).split())
    same = (directory / "output.raw").read_bytes() == expected.tobytes()
    ours, theirs, whole = (1e3 * statistics.median(times) for times in (alone, inside, processes))
    return (
        f"{model.stem}: {ours:.4f} ms, {ours / theirs:.3f} times nnapi-cpu's {theirs:.4f} ms; "
        f"a whole process takes {whole:.1f} ms; its bytes {'are the same' if same else 'DIFFER'}"
    )


if __name__ == "__main__":
    work, *models = map(Path, sys.argv[1:])
    for model in models:
        if not (work / model.stem / "timer").exists():
            build(model, work / model.stem)
    for model in models:
        print(measure(model, work / model.stem), flush=True)

"""The machine under test: what it is, and the most that one of its cores can do."""

import functools
import json
import os
import platform
import re
import shlex
import subprocess
from importlib.metadata import version
from pathlib import Path

from benchmarks.engines import has_openvino
from nnapi_py.devices.cpu.target import instruction_sets
from nnapi_py.host.cpus import usable_cpus

C_SOURCES = Path(__file__).parent / "c"


def compile_c(output: Path, *arguments: str | Path) -> Path:
    compiler = shlex.split(os.environ.get("CC", "cc"))
    command: list[str | Path] = [*compiler, "-O2", "-Wall", "-Wextra", *arguments, "-o", output]
    subprocess.run(command, check=True, cwd=output.parent)
    return output


def isa_in_use() -> str:
    chosen = os.environ.get("NNAPI_PY_ISA") or "auto"
    return instruction_sets()[0] if chosen == "auto" else chosen


@functools.cache
def peaks(isa: str, work: Path) -> dict[str, float] | None:
    """Multiply-adds per second, for "float" and "int8"."""
    if isa not in ("avx2", "avx512vnni"):  # c/peak.c has loops for these.
        return None
    program = compile_c(work / "peak", C_SOURCES / "peak.c")
    rates: dict[str, float] = json.loads(subprocess.check_output([program, isa]))
    return rates


def describe(work: Path) -> dict[str, str]:
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    cpu = fields.get("model name", platform.machine())
    if "cpu family" in fields:
        cpu += f" (family {fields['cpu family']}, model {fields['model']})"
    virtual = ", virtual" if "hypervisor" in fields.get("flags", "") else ""
    facts = {"CPU": f"{cpu}, {usable_cpus()} cores{virtual}", "Instruction set": isa_in_use()}
    for isa in instruction_sets():
        if rates := peaks(isa, work):
            shown = (f"{rate / 1e9:.0f} GMAC/s in {kind}" for kind, rate in rates.items())
            facts[f"Peak of one core, {isa}"] = ", ".join(shown)
    names = ["nnapi-py", "numpy", "ai-edge-litert", *(["openvino"] if has_openvino() else [])]
    packages = (f"{name} {version(name)}" for name in names)
    return facts | {"Software": ", ".join([f"Python {platform.python_version()}", *packages])}

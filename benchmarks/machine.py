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
from nnapi_py_native.instruction_sets import FLAGS

C_SOURCES = Path(__file__).parent / "c"
KERNELS = Path(__file__).parents[1] / "nnapi_py/devices/cpu/kernels"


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
    if isa == "portable":  # It leaves most of any core unused.
        return None
    build = isa
    if isa == "avxvnni" and "avx_vnni" not in _cpu_fields()["Flags"].split():
        build = "avxvnni_evex"
    options = [f"-DISA={build}", *FLAGS[isa].split()]
    program = compile_c(
        work / "peak", C_SOURCES / "peak.c", f"-I{KERNELS}", "-ffp-contract=fast", *options
    )
    rates: dict[str, float] = json.loads(subprocess.check_output([program]))
    return rates


def _cpu_fields() -> dict[str, str]:
    """/proc/cpuinfo names no Arm core. Where there are several kinds, their values are joined."""
    text = subprocess.check_output(["lscpu"], text=True, env=os.environ | {"LC_ALL": "C"})
    fields: dict[str, str] = {}
    for name, value in re.findall(r"^ *(.+?): +(.+)$", text, re.MULTILINE):
        fields[name] = f"{fields[name]} and {value}" if name in fields else value
    return fields


def describe(work: Path) -> dict[str, str]:
    fields = _cpu_fields()
    cpu = fields.get("Model name", platform.machine())
    if "CPU family" in fields:
        cpu += f" (family {fields['CPU family']}, model {fields['Model']})"
    virtual = ", virtual" if "Hypervisor vendor" in fields else ""
    facts = {"CPU": f"{cpu}, {usable_cpus()} cores{virtual}", "Instruction set": isa_in_use()}
    for isa in instruction_sets():
        if rates := peaks(isa, work):
            shown = (f"{rate / 1e9:.0f} GMAC/s in {kind}" for kind, rate in rates.items())
            facts[f"Peak of one core, {isa}"] = ", ".join(shown)
    names = ["nnapi-py", "numpy", "ai-edge-litert", *(["openvino"] if has_openvino() else [])]
    packages = (f"{name} {version(name)}" for name in names)
    return facts | {"Software": ", ".join([f"Python {platform.python_version()}", *packages])}

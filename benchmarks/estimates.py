"""Estimate the kernels' hot loops on CPUs that are not at hand, with llvm-mca.

Each kernel is compiled to assembly as the build does. Of its innermost loops, the one with the most
multiplications of each kind is simulated, whole and as its multiplications alone. The ratio of the
two is its share of the multiplier's rate. llvm-mca takes every load to hit the first cache.
"""

import argparse
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from nnapi_py_native.instruction_sets import FLAGS

KERNELS = Path(__file__).parents[1] / "nnapi_py/devices/cpu/kernels/simd"
GEMMS = ["gemm.c", "linear.c", "hybrid_gemm.c"]
ITERATIONS = 500

# LLVM's model named cortex-a76 is that of the Cortex-A57. The Neoverse N1 is the A76's own core.
# It decodes four instructions a cycle; LLVM's versions give it three or eight micro-operations.
A76 = ("Cortex-A76", "-mcpu=neoverse-n1 -dispatch=4")
V1 = ("Neoverse V1", "-mcpu=neoverse-v1")
ALDER_LAKE = ("Alder Lake", "-mcpu=alderlake")
TARGETS = {
    "neon": ("aarch64", [A76, V1]),
    "neondot": ("aarch64", [A76, V1]),
    "neoni8mm": ("aarch64", [V1]),
    "avx2": ("x86_64", [ALDER_LAKE]),
    "avxvnni": ("x86_64", [ALDER_LAKE]),
}

# The multiply-adds of one instruction, for each kind of weights. A loop is of the first kind whose
# pattern it has.
_INTEGER = {
    r"sm(ull|lal)2?\s.*\.8h,": 8,
    r"(s|us)dot": 16,
    r"(s|us)mmla": 32,
    r"(\{vex\}\s+)?vpdpbusd|vpmaddubsw": 32,
    r"vpmaddwd": 16,
}
_FLOAT = {r"fmla\s+v": 4, r"vfmadd\d+ps": 8}
_VECTOR_ON_STACK = r"(ld|st)u?[rp]\s+[qds]\d.*\[sp|.*\(%r[sb]p\).*%ymm|.*%ymm.*\(%r[sb]p\)"


class Loop(NamedTuple):
    kind: str
    lines: list[str]
    multiplications: list[str]
    products: int

    @property
    def spills(self) -> int:
        return sum(bool(re.match(_VECTOR_ON_STACK, line)) for line in self.lines)


def assembly(isa: str, source: Path, compiler: str) -> list[str]:
    triple = f"{TARGETS[isa][0]}-linux-gnu"
    command = {  # With the flags of devices/cpu/CMakeLists.txt.
        "gcc": [f"{triple}-gcc", "-fno-schedule-insns"],
        "clang": ["clang", f"--target={triple}", "-mllvm", "-pragma-unroll-threshold=1000000"],
    }[compiler]
    options = ["-O3", "-fPIC", "-ffp-contract=fast", "-fno-math-errno", "-w", f"-DISA={isa}"]
    text = subprocess.check_output(
        [*command, *options, *FLAGS[isa].split(), "-S", "-o", "-", source], text=True
    )
    lines = (re.sub(r"//.*|^\s*#.*|\s# .*", "", line).strip() for line in text.splitlines())
    return [line for line in lines if line.endswith(":") or line[:1] not in ("", ".")]


def inner_loops(lines: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Those that are a single block, from a label to a branch back to it, with their functions."""
    function, label, start = "", "", 0
    for index, line in enumerate(lines):
        if line.endswith(":"):
            label, start = line[:-1], index + 1
            function = function if label.startswith(".") else label
        elif line.split()[-1] == label:
            yield function, lines[start : index + 1]


def classified(function: str, lines: list[str]) -> Loop:
    for kind, table in (("int4" if "int4" in function else "int8", _INTEGER), ("float", _FLOAT)):
        found = [(line, n) for line in lines for key, n in table.items() if re.match(key, line)]
        if not found:
            continue
        widens = any(line.startswith("vpmaddubsw") for line in lines)  # vpmaddwd then only adds.
        products = sum(n for line, n in found if not (widens and line.startswith("vpmaddwd")))
        return Loop(kind, lines, [line for line, _ in found], products)
    return Loop("", lines, [], 0)


def hot_loops(lines: list[str]) -> Iterator[tuple[Loop, int]]:
    """The widest tile of each kind, in its shortest form, and the most spills of any tile."""
    loops = [classified(*found) for found in inner_loops(lines)]
    for kind in sorted({loop.kind for loop in loops if loop.products}):
        tiles = [loop for loop in loops if loop.kind == kind]
        widest = max(tiles, key=lambda loop: (loop.products, -len(loop.lines)))
        yield widest, max(loop.spills for loop in tiles)


def simulate(mca: str, processor: str, model: str, lines: list[str], field: str) -> float:
    command = [mca, f"-mtriple={processor}", *model.split(), f"-iterations={ITERATIONS}"]
    views = ["-instruction-info=false", "-resource-pressure=false"]
    report = subprocess.check_output([*command, *views], input="\n".join(lines), text=True)
    return float(report.partition(f"{field}:")[2].split()[0])


def rows(isa: str, source: Path, options: argparse.Namespace) -> list[str]:
    processor, cores = TARGETS[isa]
    found = []
    for loop, spills in hot_loops(assembly(isa, source, options.compiler)):
        if options.show:
            found += loop.lines
        for core, model in cores:
            machine = (options.mca, processor, model)
            cycles = simulate(*machine, loop.lines, "Total Cycles") / ITERATIONS
            least = simulate(*machine, loop.multiplications, "Block RThroughput")
            figures = f"{loop.products / cycles:.1f} | {least / cycles:.1%} | {spills}"
            found.append(f"| {source.name} | {loop.kind} | {isa} | {core} | {figures} |")
    return found


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.estimates", description=__doc__)
    add = parser.add_argument
    add("sources", nargs="*", default=GEMMS, help="in kernels/simd (default: the GEMMs)")
    add("--isa", nargs="+", choices=TARGETS, default=list(TARGETS))
    add("--compiler", choices=("gcc", "clang"), default="gcc")
    add("--mca", default="llvm-mca-22", help="of LLVM 19 or later (default: llvm-mca-22)")
    add("--show", action="store_true", help="print each loop too")
    options = parser.parse_args()
    if not shutil.which(options.mca):
        sys.exit(f"there is no {options.mca}; Debian has it in the package llvm-22")
    print("| Kernel | Weights | Set | Core | Multiply-adds a cycle | Share of peak | Spills |")
    print("|---" * 7 + "|")
    jobs = [(isa, KERNELS / name) for name in options.sources for isa in options.isa]
    with ThreadPoolExecutor() as pool:
        for found in pool.map(lambda job: rows(*job, options), jobs):
            print(*found, sep="\n")


if __name__ == "__main__":
    main()

"""The flash and the RAM of a freestanding export, from linking its firmware."""

import functools
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from nnapi_py.formats.export.standalone.makefile import BOARD_COMPILER
from nnapi_py.host.cpus import usable_cpus

# GCC's -fcallgraph-info names a function's frame and its calls in these two forms.
_FRAME = re.compile(r'^node: \{ title: "(.*?)" label: ".*?\\n(\d+) bytes', re.MULTILINE)
_CALL = re.compile(r'^edge: \{ sourcename: "(.*?)" targetname: "(.*?)"', re.MULTILINE)
_THROUGH_POINTER = "__indirect_call"
_LIBRARY_STACK = 256  # For a function of libc, libm or libgcc, whose frames are not reported.


class Footprint(NamedTuple):
    flash: int
    static_ram: int
    stack: int  # A bound.


class LinkError(Exception):
    pass


def measure(contents: Mapping[str, bytes], kernels: list[str], nesting: int) -> Footprint:
    """`kernels` are the functions that the plan calls, and its plans lie `nesting` deep."""
    if not shutil.which(BOARD_COMPILER):
        raise LinkError(f"{BOARD_COMPILER} is not installed")
    with tempfile.TemporaryDirectory(prefix="nnapi-py-") as name:
        folder = Path(name)
        for path, content in contents.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
        _run(
            folder,
            "make",
            "-s",
            f"-j{usable_cpus()}",
            "firmware.elf",
            "REPORTS=-fcallgraph-info=su",
        )
        table = _run(folder, BOARD_COMPILER.replace("gcc", "size"), "firmware.elf")
        text, data, bss = map(int, table.splitlines()[1].split()[:3])
        graph = "".join(path.read_text() for path in folder.rglob("*.ci"))
    return Footprint(text + data, data + bss, _deepest_stack(graph, kernels, nesting))


def _run(folder: Path, *command: str) -> str:
    # An outer make must not pass its settings on.
    environment = {"PATH": os.environ.get("PATH", os.defpath), "TMPDIR": str(folder)}
    try:
        result = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, errors="replace"
        )
    except FileNotFoundError:
        raise LinkError(f"{command[0]} is not installed") from None
    if result.returncode:
        raise LinkError(result.stderr.strip())
    return result.stdout


def _deepest_stack(graph: str, kernels: list[str], nesting: int) -> int:
    """Only the runner recurses, once for each IF or WHILE that lies within another plan."""
    frames = {function: int(size) for function, size in _FRAME.findall(graph)}
    calls: dict[str, set[str]] = {}
    for caller, callee in _CALL.findall(graph):
        calls.setdefault(caller, set()).add(callee)

    @functools.cache
    def depth(function: str, path: frozenset[str], levels: int) -> int:
        if function in path:
            return depth(function, frozenset(), levels - 1) if levels else 0
        if function not in frames:
            return _LIBRARY_STACK
        callees = calls.get(function, set())
        if _THROUGH_POINTER in callees:
            # A kernel may call through a pointer too, to any function that nothing calls by name.
            in_kernel = not path.isdisjoint(kernels) or function in kernels
            callees = callees.union(unnamed if in_kernel else kernels)
        return frames[function] + max(
            (depth(callee, path | {function}, levels) for callee in callees), default=0
        )

    named = {"board_reset", *kernels}.union(*calls.values())
    unnamed = [name for name in frames if name not in named and name.startswith("kernels/")]
    return depth("board_reset", frozenset(), nesting)

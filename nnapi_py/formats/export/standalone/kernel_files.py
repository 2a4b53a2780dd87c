"""Finds the files of nnapi-cpu that some kernels need, as a linker would find their objects."""

import functools
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from nnapi_py.devices import cpu

KERNELS = Path(cpu.__file__).parent / "kernels"
GENERIC = "generic/"  # Its files are compiled as portable, and serve every instruction set.

_INCLUDE = re.compile(r'^#\s*include "(.+?)"', re.MULTILINE)
# What a file offers to others starts a line. Whatever else names it is indented or a macro.
_DEFINITION = re.compile(r"^\w.*?\bFOR_ISA\((\w+)\)[^;{]*\{", re.MULTILINE)
_USING_LINE = re.compile(r"^[ #].*", re.MULTILINE)
_NAME = re.compile(r"\bFOR_ISA\((\w+)\)")


@functools.cache
def homes() -> dict[str, str]:
    """For each kernel, and each function that kernels share, the path of its file in kernels/."""
    return {
        name: str(path.relative_to(KERNELS))
        for path in KERNELS.glob("*/*.c")
        for name in _DEFINITION.findall(path.read_text("utf-8"))
        if name != "kernels"  # The library's table of them all.
    }


def isa_of(kernel: str, isa: str) -> str:
    """The set that a kernel is compiled for, in an export for `isa`."""
    return "portable" if homes()[kernel].startswith(GENERIC) else isa


def function_of(kernel: str, isa: str) -> str:
    return f"{kernel}_{isa_of(kernel, isa)}"


def kernel_files(kernels: Sequence[str], isa: str, others: Iterable[str]) -> dict[str, str]:
    """The text of each file, by its path in kernels/. `others` are files that are needed anyway."""
    headers = (f"isa/{isa_of(name, isa)}.h" for name in kernels)
    waiting, texts = [*others, *headers, *(homes()[name] for name in kernels)], {}
    while waiting:
        if (path := waiting.pop()) not in texts:
            texts[path] = text = (KERNELS / path).read_text("utf-8")
            folder = os.path.dirname(path)
            waiting += (os.path.normpath(os.path.join(folder, n)) for n in _INCLUDE.findall(text))
            used = _NAME.findall("\n".join(_USING_LINE.findall(text)))
            waiting += (homes()[name] for name in used if name in homes())
    return dict(sorted(texts.items()))

"""Write the directory of a standalone export."""

import os
import re
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from nnapi_py.devices.cpu.target import Target, current_target, make_target
from nnapi_py.formats.export.common import COMMAND_LINE_FILES, tensor_files
from nnapi_py.formats.export.manifest import write_export
from nnapi_py.formats.export.standalone.compiling import compile_model
from nnapi_py.formats.export.standalone.footprint import Footprint, measure
from nnapi_py.formats.export.standalone.kernel_files import function_of, kernel_files
from nnapi_py.formats.export.standalone.layout import Layout
from nnapi_py.formats.export.standalone.makefile import makefile
from nnapi_py.formats.export.standalone.sources import Sources
from nnapi_py.formats.model_file import ModelFile
from nnapi_py.host.files import DEFAULT_MODE
from nnapi_py.ir.errors import bad_data
from nnapi_py.ir.graph import Graph

BOARD_ISA = "micro"
# Their functions would have the names of those that an export calls.
_TAKEN_NAMES = ("board", "instance", "pthread")


class Choices(NamedTuple):
    name: str = "model"  # Of its files, and the prefix of its functions.
    freestanding: bool = False
    isa: str | None = None
    threads: int | None = None


class StandaloneExport:
    def __init__(self, file: ModelFile, choices: Choices, mode: int = DEFAULT_MODE) -> None:
        """`mode` is that of new files."""
        name, self._mode = choices.name, mode
        if name in _TAKEN_NAMES:
            raise bad_data(f"the export's own functions start with {name}_; take another name")
        if not re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,39}", name):
            raise bad_data(
                f"the name {name!r} cannot start the names of C functions; "
                "take up to 40 letters, digits and underscores, as in wake_word"
            )
        self.target = _target(choices)
        self.compiled = compile_model(file, self.target)
        self.layout = Layout(self.compiled)
        self.has_firmware = choices.freestanding and self.target.isa_name == BOARD_ISA
        texts = self._texts(name, choices.freestanding)
        script = makefile(name, self.target.isa_name, texts, choices.freestanding, mode)
        self._contents = {path: os.fsencode(t) for path, t in {"Makefile": script, **texts}.items()}
        self._contents[f"{name}_weights.bin"] = bytes(self.layout.weights)
        self._contents |= tensor_files(self.compiled.file)
        self._built = ["run", f"lib{name}.a", *(["firmware.elf"] if self.has_firmware else [])]

    def write(self, directory: Path, force: bool = False) -> None:
        write_export(directory, self._contents, self._built, self._mode, force)

    def footprint(self) -> Footprint:
        """Of the firmware, which is built for the purpose. Raises LinkError if it cannot be."""
        kernels = [function_of(kernel, BOARD_ISA) for kernel in self.compiled.image.kernels]
        return measure(self._contents, kernels, _nesting(self.compiled.file.graph))

    def _texts(self, name: str, freestanding: bool) -> dict[str, str]:
        isa, sources = self.target.isa_name, Sources(name, self.compiled, self.layout, freestanding)
        system = [] if freestanding else ["threads.c", "arena_memory.h", "cpu_features.h"]
        found = kernel_files(self.compiled.image.kernels, isa, ["plan.c", *system])
        headers = [f"kernels/{p}" for p in found if p.startswith(("cpu_features", "parameters/"))]
        texts = {f"{name}.h": sources.header(), f"{name}.c": sources.source(isa, headers)}
        texts |= {f"kernels/{path}": text for path, text in found.items()}
        texts |= _fixed_files("instance") | _fixed_files("program")
        shared = resources.files("nnapi_py.formats.export") / "program"
        texts |= {f"program/{each}": (shared / each).read_text() for each in COMMAND_LINE_FILES}
        texts["program/call.c"] = sources.call()
        if self.has_firmware:
            texts |= _fixed_files("board") | {"board/main.c": sources.firmware()}
        return texts


def _target(choices: Choices) -> Target:
    if choices.freestanding:
        return make_target(choices.isa or BOARD_ISA, 1, compact=True)
    host = current_target()
    return make_target(choices.isa or host.isa_name, choices.threads or host.threads)


def _fixed_files(folder: str) -> dict[str, str]:
    files = sorted((resources.files(__package__) / folder).iterdir(), key=lambda file: file.name)
    return {f"{folder}/{file.name}": file.read_text() for file in files}


def _nesting(graph: Graph) -> int:
    levels, models = 0, {graph}
    while models := {each.model for model in models for each in model.operands if each.model}:
        levels += 1
    return levels

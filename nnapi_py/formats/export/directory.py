"""Write the directory of an exported model: its tables, weights, runner and Makefile."""

import os
import stat
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

from nnapi_py.formats.export.literals import c_list, c_string, make_words
from nnapi_py.formats.export.manifest import write_export
from nnapi_py.formats.export.tables import Tables, Weights
from nnapi_py.formats.model_file import ModelFile, Port
from nnapi_py.host.files import DEFAULT_MODE
from nnapi_py.ir.dtypes import ELEMENTS, Array
from nnapi_py.ir.errors import NnapiError
from nnapi_py.ir.operand_type import show_quantization

_FIXED_FILES = ("model.h", "build.c", "files.h", "files.c", "outputs.h", "outputs.c", "run.c")
_MAKEFILE = """\
# Written by nnapi-py export.
# For Android: make CC=aarch64-linux-android30-clang NNAPI_CFLAGS= NNAPI_LIBS=-lneuralnetworks

CFLAGS ?= -O2 -Wall -Wextra
NNAPI_CFLAGS = {cflags}
NNAPI_LIBS = {libs}
SOURCES = {sources}

run: $(SOURCES) model.h files.h outputs.h weights.bin Makefile
\t{umask}$(CC) -std=c11 $(CFLAGS) $(NNAPI_CFLAGS) $(SOURCES) -o $@ $(LDFLAGS) $(NNAPI_LIBS)

clean:
\trm -f run

.PHONY: clean
"""


def export_c(
    file: ModelFile,
    directory: str | os.PathLike[str],
    cflags: Sequence[str],
    libs: Sequence[str],
    *,
    mode: int = DEFAULT_MODE,
    force: bool = False,
) -> None:
    """`cflags` and `libs` are what the Makefile needs to compile and link against NNAPI.

    `mode` is that of new files. `force` also replaces files that a user made or changed.
    """
    weights, any_size = Weights(), _for_any_size(file)
    texts = {"model.c": _model_source(file, weights, any_size is not None)}
    if any_size:
        heading = "// The same model, for inputs of any size that its file allows."
        texts["any_size.c"] = "\n".join(_graph_lines(any_size, "any_size", weights, heading))
    program = resources.files(__package__) / "program"
    texts |= {name: (program / name).read_text() for name in _FIXED_FILES}
    contents = {name: os.fsencode(text) for name, text in texts.items()}
    contents["weights.bin"] = bytes(weights.content)
    for stem, arrays in (("input", file.recorded_inputs), ("expected", file.recorded_outputs)):
        for position, array in enumerate(arrays or ()):
            contents[f"{stem}_{position}.raw"] = b"" if array is None else array.tobytes()
    makefile = _MAKEFILE.format(
        # The program holds the weights, so it is as private as they are.
        umask="" if mode & stat.S_IROTH else "umask 077; ",
        cflags=make_words(cflags),
        libs=make_words(libs),
        sources=" ".join(name for name in texts if name.endswith(".c")),
    )
    write_export(Path(directory), {"Makefile": os.fsencode(makefile), **contents}, mode, force)


def _for_any_size(file: ModelFile) -> ModelFile | None:
    """The model with its unknown sizes left open, if it has some and its operators allow that."""
    if file.reimport is None:
        return None
    try:
        opened = file.resized([port.dims or () for port in file.inputs])
    except NnapiError:
        return None
    return None if opened is file else opened


def _describe(side: str, position: int, port: Port) -> str:
    type = port.type
    quantization = f", {show_quantization(type.scale, type.zero_point)}" if type.scale else ""
    return c_string(f"{side} {position} '{port.name[:200]}' ({port}{quantization})")


def _graph_lines(file: ModelFile, name: str, weights: Weights, heading: str) -> list[str]:
    graph, tables = file.graph, Tables(weights)
    sides = (("input", graph.inputs, file.inputs), ("output", graph.outputs, file.outputs))
    remarks = {
        index: f"model {side} {position}, {c_string(port.name)}"
        for side, indices, ports in sides
        for position, (index, port) in enumerate(zip(indices, ports, strict=True))
    }
    tables.add(graph, name, remarks)
    return [heading, '#include "model.h"', "", *tables.lines]


def _model_source(file: ModelFile, weights: Weights, any_size: bool) -> str:
    heading = "// The model. In the comments, [3] is operand 3."
    lines, fields = _graph_lines(file, "model", weights, heading), [".graph = &model"]
    for side, ports in (("input", file.inputs), ("output", file.outputs)):
        if ports:
            lines.append(f"static const Port {side}s[] = {{")
            for position, port in enumerate(ports):
                extras = _input_fields(file, position) if side == "input" else []
                shown = port if any_size else port._replace(dims=port.sizes)
                row = [
                    f".description = {_describe(side, position, shown)}",
                    *_elements(port),
                    *extras,
                ]
                lines += ["    {", *(f"        {field}," for field in row), "    },"]
            lines += ["};", ""]
            fields.append(f".{side}s = {side}s")
    if any_size:
        lines += ["extern Graph any_size;", ""]
        fields.append(".any_size_graph = &any_size")
    if file.refusal:
        fields.append(f".refusal = {c_string(f'{file.refusal.code.name} from {file.refusal}')}")
    lines += ["const Program program = {", *(f"    {field}," for field in fields), "};", ""]
    return "\n".join(lines)


def _elements(port: Port) -> list[str]:
    widened = port.dtype != ELEMENTS[port.type.code].dtype
    file_type = [f".file_type = AS_{port.dtype.name.upper()}"] if widened else []
    return [*file_type, f".element_size = {port.dtype.itemsize}"]


def _input_fields(file: ModelFile, position: int) -> list[str]:
    port = file.inputs[position]
    usual: Array | Port | None = file.recorded_inputs[position] if file.recorded_inputs else port
    if usual is None:
        return [".omissible = true"]
    shape = port.type.shape if usual is port else usual.shape
    open_ended = port.dims is None or port.dims.count(None) > 1
    return [f".usual_dims = {c_list(shape)}"] if shape and open_ended else []

"""Write the directory of an exported model: its tables, weights, runner and Makefile."""

import os
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

from nnapi_py.formats.export.common import (
    COMMAND_LINE_FILES,
    describe_port,
    tensor_files,
    umask_command,
)
from nnapi_py.formats.export.literals import c_list, c_string, make_words
from nnapi_py.formats.export.manifest import write_export
from nnapi_py.formats.export.nnapi_form import NnapiForm, nnapi_form
from nnapi_py.formats.export.tables import Tables, Weights
from nnapi_py.formats.model_file import ModelFile, Port
from nnapi_py.host.files import DEFAULT_MODE
from nnapi_py.ir.dtypes import Shape
from nnapi_py.ir.graph import Graph
from nnapi_py.ir.operand_type import OperandType

_FIXED_FILES = (
    *("model.h", "build.c", "run.c", *COMMAND_LINE_FILES),
    *(f"{stem}.{suffix}" for stem in ("compute", "devices", "saving") for suffix in "hc"),
)
_MAKEFILE = """\
# Written by nnapi-py export.
# For Android: make -B CC=aarch64-linux-android30-clang NNAPI_CFLAGS= NNAPI_LIBS=-lneuralnetworks

CFLAGS ?= -O2 -Wall -Wextra

# The nnapi-py that wrote this file or, where that is gone, the one on the PATH.
EXPORTER = {exporter}
ifeq ($(shell test -d $(EXPORTER) && echo here),here)
NNAPI_CFLAGS = {cflags}
NNAPI_LIBS = {libs}
else
MISSING = nnapi-py is not on the PATH; add it, or set NNAPI_CFLAGS and NNAPI_LIBS
config = $(or $(shell nnapi-py config $1),$(error $(MISSING)))
NNAPI_CFLAGS = $(call config,--cflags)
NNAPI_LIBS = $(call config,--libs)
endif

SOURCES = {sources}
HEADERS = {headers}

run: $(SOURCES) $(HEADERS) weights.bin Makefile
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
) -> NnapiForm:
    """`cflags` and `libs` are what the Makefile needs to compile and link against NNAPI.

    `mode` is that of new files. `force` also replaces files that a user made or changed.
    """
    weights, form = Weights(), nnapi_form(file)
    texts = {"model.c": _model_source(form, weights)}
    if any_size := form.any_size_graph:
        heading = "// The same model, for inputs of any size that its file allows."
        texts["any_size.c"] = "\n".join(
            _graph_lines(form.file, any_size, "any_size", weights, heading)
        )
    program = resources.files(__package__) / "program"
    texts |= {name: (program / name).read_text() for name in _FIXED_FILES}
    contents = {name: os.fsencode(text) for name, text in texts.items()}
    contents |= {"weights.bin": bytes(weights.content), **tensor_files(file)}
    makefile = _MAKEFILE.format(
        umask=umask_command(mode),
        exporter=make_words([next((f[2:] for f in cflags if f.startswith("-I")), ".")]),
        cflags=make_words(cflags),
        libs=make_words(libs),
        sources=" ".join(name for name in texts if name.endswith(".c")),
        headers=" ".join(name for name in texts if name.endswith(".h")),
    )
    contents = {"Makefile": os.fsencode(makefile), **contents}
    write_export(Path(directory), contents, ["run"], mode, force)
    return form


def _graph_lines(
    file: ModelFile, graph: Graph, name: str, weights: Weights, heading: str
) -> list[str]:
    tables = Tables(weights)
    sides = (("input", graph.inputs, file.inputs), ("output", graph.outputs, file.outputs))
    remarks = {
        index: f"model {side} {position}, {c_string(port.name)}"
        for side, indices, ports in sides
        for position, (index, port) in enumerate(zip(indices, ports, strict=True))
    }
    tables.add(graph, name, remarks)
    return [heading, '#include "model.h"', "", *tables.lines]


def _model_source(form: NnapiForm, weights: Weights) -> str:
    file, graph, heading = form.file, form.graph, "// The model. In the comments, [3] is operand 3."
    lines, fields = _graph_lines(file, graph, "model", weights, heading), [".graph = &model"]
    sides = (
        ("input", file.inputs, graph.input_types),
        ("output", file.outputs, graph.output_types),
    )
    for side, ports, operands in sides:
        if ports:
            lines.append(f"static const Port {side}s[] = {{")
            for position, (port, operand) in enumerate(zip(ports, operands, strict=True)):
                extras = _input_fields(form, position) if side == "input" else []
                if not form.any_size_graph:
                    port = _at_fixed_size(
                        port, operand, form.shapes[position] if side == "input" else None
                    )
                row = [
                    f".description = {describe_port(side, position, port)}",
                    *_elements(port, operand),
                    *extras,
                ]
                lines += ["    {", *(f"        {field}," for field in row), "    },"]
            lines += ["};", ""]
            fields.append(f".{side}s = {side}s")
    if form.any_size_graph:
        lines += ["extern Graph any_size;", ""]
        fields.append(".any_size_graph = &any_size")
    if file.refusal:
        fields.append(f".refusal = {c_string(f'{file.refusal.code.name} from {file.refusal}')}")
    lines += ["const Program program = {", *(f"    {field}," for field in fields), "};", ""]
    return "\n".join(lines)


def _at_fixed_size(port: Port, operand: OperandType, shape: Shape | None) -> Port:
    same_rank = len(operand.dims or ()) == len(port.dims or ())
    dims = shape or (operand.dims if same_rank else port.type.dims)
    return port._replace(type=port.type._replace(dims=dims))


def _elements(port: Port, operand: OperandType) -> list[str]:
    widened = port.dtype != operand.dtype
    file_type = [f".file_type = AS_{port.dtype.name.upper()}"] if widened else []
    return [*file_type, f".element_size = {port.dtype.itemsize}"]


def _input_fields(form: NnapiForm, position: int) -> list[str]:
    port, recorded = form.file.inputs[position], form.file.recorded_inputs
    shape = form.graph.input_types[position].shape
    if recorded and position < len(recorded):  # The state follows them.
        if (array := recorded[position]) is None:
            return [".omissible = true"]
        shape = shape or array.shape
    open_ended = port.dims is None or port.dims.count(None) > 1
    return [f".usual_dims = {c_list(shape)}"] if shape and open_ended else []

"""Write the directory of an exported model: its tables, weights, runner and Makefile."""

import os
import tempfile
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

from nnapi_py.formats.export.literals import c_list, c_string, make_words
from nnapi_py.formats.export.tables import Tables, Weights
from nnapi_py.formats.model_file import ModelFile, Port
from nnapi_py.ir.dtypes import ELEMENTS, Array
from nnapi_py.ir.errors import NnapiError, bad_data
from nnapi_py.ir.operand_type import show_quantization

_FIXED_FILES = ("model.h", "build.c", "files.h", "files.c", "run.c")
_MARK = "# Written by nnapi-py export. The next export replaces:"
_MAKEFILE = """\
{mark} {files}
# For Android: make CC=aarch64-linux-android30-clang NNAPI_CFLAGS= NNAPI_LIBS=-lneuralnetworks

CFLAGS ?= -O2 -Wall -Wextra
NNAPI_CFLAGS = {cflags}
NNAPI_LIBS = {libs}
SOURCES = {sources}

run: $(SOURCES) model.h files.h weights.bin Makefile
\t$(CC) -std=c11 $(CFLAGS) $(NNAPI_CFLAGS) $(SOURCES) -o $@ $(LDFLAGS) $(NNAPI_LIBS)

clean:
\trm -f run

.PHONY: clean
"""


def export_c(
    file: ModelFile, directory: str | os.PathLike[str], cflags: Sequence[str], libs: Sequence[str]
) -> None:
    """`cflags` and `libs` are what the Makefile needs to compile and link against NNAPI."""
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
    claimed = ["Makefile", *contents, "run"]
    makefile = _MAKEFILE.format(
        mark=_MARK,
        files=" ".join(claimed),
        cflags=make_words(cflags),
        libs=make_words(libs),
        sources=" ".join(name for name in texts if name.endswith(".c")),
    )
    _write(Path(directory), {"Makefile": os.fsencode(makefile), **contents}, claimed)


def _claimed_earlier(directory: Path) -> set[str]:
    """The files of an earlier export. Any others are the user's, whatever their names."""
    makefile = directory / "Makefile"
    line = os.fsdecode(makefile.read_bytes()).partition("\n")[0] if makefile.is_file() else ""
    return set(line.removeprefix(_MARK).split()) if line.startswith(_MARK) else set()


def _write(directory: Path, contents: dict[str, bytes], claimed: list[str]) -> None:
    earlier = _claimed_earlier(directory)
    for name in claimed:
        if (directory / name).exists() and name not in earlier:
            raise bad_data(f"{directory / name} exists and is not from an export; move it away")
    directory.mkdir(parents=True, exist_ok=True)
    # A full disk must not leave half of this export over an earlier one.
    with tempfile.TemporaryDirectory(dir=directory, prefix=".partial-") as staging:
        for name, content in contents.items():
            Path(staging, name).write_bytes(content)
        for name in earlier.intersection(os.listdir(directory)) - contents.keys():
            (directory / name).unlink()
        for name in contents:
            Path(staging, name).replace(directory / name)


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

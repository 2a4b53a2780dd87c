"""What the NNAPI export and the standalone one share: `run` and the files that it takes."""

import stat

from nnapi_py.formats.export.literals import c_string
from nnapi_py.formats.model_file import ModelFile, Port
from nnapi_py.ir.operand_type import show_quantization

# Those in program/ that need no NNAPI.
COMMAND_LINE_FILES = (
    "ports.h",
    *(f"{stem}.{suffix}" for stem in ("command_line", "files", "outputs") for suffix in "hc"),
)


def describe_port(side: str, position: int, port: Port) -> str:
    """As a C string."""
    type = port.type
    quantization = f", {show_quantization(type.scale, type.zero_point)}" if type.scale else ""
    return c_string(f"{side} {position} '{port.name[:200]}' ({port}{quantization})")


def tensor_files(file: ModelFile) -> dict[str, bytes]:
    """A capture's recorded inputs and outputs, and the first values of a file's state."""
    contents = {}
    for stem, arrays in (("input", file.recorded_inputs), ("expected", file.recorded_outputs)):
        for position, array in enumerate(arrays or ()):
            contents[f"{stem}_{position}.raw"] = b"" if array is None else array.tobytes()
    for position, variable in enumerate(file.state_inputs, start=len(file.inputs)):
        if variable.initial is not None:
            contents[f"input_{position}.raw"] = variable.initial.tobytes()
    return contents


def umask_command(mode: int) -> str:
    """The start of a Makefile's recipe. What it builds holds the weights, so is as private."""
    return "" if mode & stat.S_IROTH else "umask 077; "

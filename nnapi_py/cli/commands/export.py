"""nnapi-py export: a model as a C program."""

import resource
import shlex
from argparse import Namespace

from nnapi_py.capi import installation
from nnapi_py.cli.models import warn_of
from nnapi_py.cli.text import note, printable
from nnapi_py.formats.export import export_c
from nnapi_py.formats.loading import load
from nnapi_py.formats.model_file import ModelFile
from nnapi_py.host.files import mode_like
from nnapi_py.ir.errors import bad_data


def main(options: Namespace) -> int:
    file, directory = load(options.model, options.signature), options.output
    if directory.exists() and not directory.is_dir():
        raise bad_data(f"{directory} is a file; -o names a directory")
    warn_of(file)
    # All the files are open at once, and a capture has one for each input and output.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    flags = installation.compile_flags(), installation.link_flags()
    form = export_c(file, directory, *flags, mode=mode_like([options.model]), force=options.force)
    for difference in form.notes:
        note(f"warning: {difference}")
    for line in _next_steps(file, shlex.quote(str(directory))):
        print(printable(line))
    return 0


def _next_steps(file: ModelFile, directory: str) -> list[str]:
    # A capture's tensors are among the exported files.
    source = "" if file.recorded_inputs is None else f"{directory}/"
    inputs = [f"{source}input_{position}.raw" for position in range(len(file.inputs))]
    ported = file.with_state_as_ports()
    inputs += [f"{directory}/input_{n}.raw" for n in range(len(inputs), len(ported.inputs))]
    outputs = [f"output_{position}.raw" for position in range(len(ported.outputs))]
    lines = [
        f"Wrote {directory}. To build and run it:",
        f"  make -C {directory}",
        f"  {' '.join([f'{directory}/run', *inputs, *outputs])}",
    ]
    if file.state_outputs:
        lines.append("The last inputs and outputs are its state; `run --help` names them.")
    if file.recorded_outputs:
        lines += [f"  cmp {name} {directory}/expected_{n}.raw" for n, name in enumerate(outputs)]
    return lines

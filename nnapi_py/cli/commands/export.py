"""nnapi-py export: a model as a C program, which either calls NNAPI or stands alone."""

import resource
import shlex
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace

from nnapi_py.api.runner import finished_model
from nnapi_py.capi import installation
from nnapi_py.cli.models import open_runnable, warn_of
from nnapi_py.cli.shapes import with_shapes
from nnapi_py.cli.text import note, printable
from nnapi_py.formats.export import export_c
from nnapi_py.formats.export.common import tensor_files
from nnapi_py.formats.export.standalone.directory import Choices, StandaloneExport
from nnapi_py.formats.export.standalone.footprint import LinkError
from nnapi_py.formats.loading import load
from nnapi_py.formats.model_file import ModelFile
from nnapi_py.host.files import mode_like
from nnapi_py.ir.dtypes import Array
from nnapi_py.ir.errors import bad_data, count_of


def main(options: Namespace) -> int:
    if options.output.exists() and not options.output.is_dir():
        raise bad_data(f"{options.output} is a file; -o names a directory")
    # All the files are open at once, and a capture has one for each input and output.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    for line in (_standalone if options.standalone else _through_nnapi)(options):
        print(printable(line), flush=True)
    return 0


def _through_nnapi(options: Namespace) -> Iterator[str]:
    file, directory = load(options.model, options.signature), options.output
    warn_of(file)
    file, origin = _with_inputs(file, options)
    flags = installation.compile_flags(), installation.link_flags()
    form = export_c(
        file,
        directory,
        *flags,
        mode=mode_like([options.model, *options.inputs]),
        force=options.force,
    )
    for difference in form.notes:
        note(f"warning: {difference}")
    yield from _next_steps(file, shlex.quote(str(directory)), origin)


def _standalone(options: Namespace) -> Iterator[str]:
    file, directory = open_runnable(options), shlex.quote(str(options.output))
    finished_model(file)  # Validates a capture.
    file, origin = _with_inputs(file, options)
    file = replace(file, inputs=tuple(with_shapes(file.inputs, options.shapes)))
    name = "model" if options.name is None else options.name
    choices = Choices(name, options.freestanding, options.isa, options.threads)
    export = StandaloneExport(file, choices, mode_like([options.model, *options.inputs]))
    export.write(options.output, options.force)
    for declared, fixed in zip(file.inputs, export.compiled.ports, strict=False):
        if declared.dims != fixed.dims:
            note(f"input {declared.name!r} is fixed as {fixed}; --shape gives it other sizes")
    yield from _next_steps(export.compiled.file, directory, origin)
    threads = count_of(export.layout.threads, "thread")
    yield f"It is for {export.target.isa_name} and {threads}. {name}.h says how to call it from C."
    if export.has_firmware:
        yield f"On an emulated Cortex-M4: make -s -C {directory} emulate < in.raw > out.raw"
    yield from _memory_needed(export, options.freestanding)


def _memory_needed(export: StandaloneExport, freestanding: bool) -> Iterator[str]:
    weights, arena = _kilobytes(len(export.layout.weights)), _kilobytes(export.layout.memory_bytes)
    if not freestanding:
        yield f"Its weights take {weights}, and each instance {arena}."
        return
    if export.has_firmware:
        try:
            flash, static, stack = export.footprint()
        except LinkError as error:
            note(f"the firmware was not measured: {error}")
        else:
            yield f"Flash: {_kilobytes(flash)}, of which {weights} are weights and tables."
            yield (
                f"RAM: {_kilobytes(static + stack)}, of which {arena} are the arena "
                f"and at most {_kilobytes(stack)} the stack."
            )
            return
    yield f"Flash: {weights} of weights and tables, beside the code."
    yield f"RAM: {arena} of arena, beside the inputs, the outputs and the stack."


def _kilobytes(size: int) -> str:
    return f"{size / 1000:,.1f} kB"


def _with_inputs(file: ModelFile, options: Namespace) -> tuple[ModelFile, str]:
    """Something to run on, and its origin: the files named, a capture's own or random numbers."""
    if file.format == "capture" and not (options.inputs or options.shapes or options.range):
        return file, "the capture's inputs"
    from nnapi_py.cli.inputs import gather  # It needs Pillow, which a capture does not.

    feed = gather(file, options)
    arrays: list[Array | None] = []
    for position, (array, port) in enumerate(zip(feed.arrays, file.inputs, strict=True)):
        # Random numbers do not take the place of an input that the client omitted.
        recorded = None if options.inputs else file.recorded_inputs
        omitted = recorded is not None and recorded[position] is None
        arrays.append(None if array is None or omitted else array.astype(port.dtype))
    return replace(file, recorded_inputs=tuple(arrays), recorded_outputs=None), feed.origin


def _next_steps(file: ModelFile, directory: str, origin: str) -> list[str]:
    ported, written = file.with_state_as_ports(), tensor_files(file)
    names = [f"input_{position}.raw" for position in range(len(ported.inputs))]
    inputs = [f"{directory}/{name}" if name in written else f"your_{name}" for name in names]
    outputs = [f"output_{position}.raw" for position in range(len(ported.outputs))]
    on_what = f" on {origin}" if file.recorded_inputs else ""
    lines = [
        f"Wrote {directory}. To build it, and run it{on_what}:",
        f"  make -C {directory}",
        f"  {' '.join([f'{directory}/run', *inputs, *outputs])}",
    ]
    if not written.keys() >= set(names):
        lines.append("Make each your_input file yourself; `run --help` says what it must hold.")
    if file.state_outputs:
        lines.append("The last inputs and outputs are its state; `run --help` names them.")
    if file.recorded_outputs:
        lines += [f"  cmp {name} {directory}/expected_{n}.raw" for n, name in enumerate(outputs)]
    return lines

"""Outputs that share bytes with inputs, as when a client updates a state in place.

Plans write straight into the caller's buffers, so such an input is copied before each run.
"""

import bisect
from collections.abc import Sequence

from nnapi_py.devices.interface import Control, Run
from nnapi_py.devices.transfer import Sink, Source
from nnapi_py.ir.buffer import Buffer
from nnapi_py.runtime.program import Program


def bind_apart(program: Program, sources: Sequence[Source | None], sinks: Sequence[Sink]) -> Run:
    # Plain loops, since a client may create an execution for every inference.
    written = []
    for sink in sinks:
        if type(buffer := sink.storage) is Buffer:
            written.append((buffer.address, buffer.address + buffer.length))
    written.sort()
    endangered = {}
    for position, source in enumerate(sources):
        if source and type(buffer := source.storage) is Buffer:
            before = bisect.bisect(written, (buffer.address + buffer.length,))
            if before and written[before - 1][1] > buffer.address:
                endangered[position] = source
    if endangered:
        return _bind_to_copies(program, list(sources), sinks, endangered)
    return program.bind(sources, sinks)


def _bind_to_copies(
    program: Program,
    sources: list[Source | None],
    sinks: Sequence[Sink],
    originals: dict[int, Source],
) -> Run:
    pairs = []
    for position, source in originals.items():
        original = source.host_bytes()
        copy = Buffer.allocate(original.size)
        sources[position] = Source(source.type, source.shape, copy)
        pairs.append((copy.view(), original))
    run = program.bind(sources, sinks)

    def copy_and_run(control: Control | None) -> None:
        for copy, original in pairs:
            copy[:] = original
        run(control)

    return copy_and_run

"""Outputs that share bytes with an input or with each other, as when a state is updated in place.

Plans write straight into the caller's buffers, and read from them until they end. So an output that
may share bytes is computed in a buffer of ours, and copied to the caller's after the run. The
exception is an input that the plan can update in place.
"""

import ctypes
from collections.abc import Sequence

from nnapi_py.devices.interface import Control, Run
from nnapi_py.devices.native import NativeRun
from nnapi_py.devices.transfer import DeviceTensor, Sink, Source, Storage
from nnapi_py.ir.buffer import Buffer
from nnapi_py.ir.operand_type import byte_size
from nnapi_py.runtime.mapping import NO_FILE, extent
from nnapi_py.runtime.pipeline import Pipeline
from nnapi_py.runtime.serving import Copy

_INPUT = -1  # In the place of an output's position.


def bind_apart(pipeline: Pipeline, sources: Sequence[Source | None], sinks: Sequence[Sink]) -> Run:
    others = _not_updated(pipeline, sources, sinks) if pipeline.updates else sources
    if positions := _endangered(others, sinks):
        return _bind_staged(pipeline, sources, sinks, sorted(positions))
    return pipeline.bind(sources, sinks)


def _not_updated(
    pipeline: Pipeline, sources: Sequence[Source | None], sinks: Sequence[Sink]
) -> list[Source | None]:
    """With None for each input that is the very buffer of the output that updates it."""
    others = list(sources)
    for before, after in pipeline.updates:
        if (source := sources[before]) and source.storage is sinks[after].storage:
            others[before] = None
    return others


def _endangered(sources: Sequence[Source | None], sinks: Sequence[Sink]) -> set[int]:
    """The positions of the outputs that may share bytes with any other input or output."""
    # Plain loops, since a client may create an execution for every inference.
    spans, found = [], set()
    for source in sources:
        if source and type(source.storage) is Buffer:
            spans.append((extent(source.storage), _INPUT))
    for position, sink in enumerate(sinks):
        if type(sink.storage) is Buffer and not sink.allocates:
            spans.append((extent(sink.storage), position))
        elif isinstance(sink.storage, DeviceTensor):  # Its device keeps it apart from the inputs.
            sharers = [n for n, other in enumerate(sinks) if other.storage is sink.storage]
            if len(sharers) > 1:
                found.add(position)
    spans.sort()
    current_file, reach, output_reach, farthest_output = NO_FILE, 0, 0, _INPUT
    for (file, start, end), position in spans:
        if file != current_file:
            current_file, reach, output_reach = file, 0, 0
        if start < output_reach:
            found.add(farthest_output)
        if position != _INPUT:
            if start < reach:
                found.add(position)
            if end > output_reach:
                output_reach, farthest_output = end, position
        if end > reach:
            reach = end
    # A plain pointer may lead into the caller's own mapping of a memory's file. Asking the kernel
    # would take longer than copying most outputs.
    if current_file != NO_FILE and any(map(_is_pointer, (*sources, *sinks))):
        found.update(
            position
            for (file, _, _), position in spans
            if position != _INPUT and (file != NO_FILE or _is_pointer(sinks[position]))
        )
    return found


def _is_pointer(end: Source | Sink | None) -> bool:
    return end is not None and type(end.storage) is Buffer and end.storage.owner is None


def _bind_staged(
    pipeline: Pipeline,
    sources: Sequence[Source | None],
    sinks: Sequence[Sink],
    positions: list[int],
) -> Run:
    staged = []
    try:
        for sink in (sinks[position] for position in positions):
            target = sink.storage
            assert target is not None
            if isinstance(target, Buffer):
                size = target.length
            else:
                size = byte_size(sink.type.code, sink.type.shape or ())
            sink.storage = stand_in = Buffer.allocate(size)
            staged.append((sink, stand_in, target))
        run = pipeline.bind(sources, sinks)
    except BaseException:
        for sink, _, target in staged:  # A reusable execution may be bound again.
            sink.storage = target
        raise
    return _StagedRun(run, staged)


class _StagedRun:
    def __init__(self, run: Run, staged: Sequence[tuple[Sink, Buffer, Storage]]) -> None:
        self.run = run
        self.staged = staged  # Each sink, the buffer that it has now, and the caller's.

    def __call__(self, control: Control | None) -> None:
        self.run(control)
        for sink, stand_in, target in self.staged:
            if isinstance(target, Buffer):
                ctypes.memmove(*_copy(sink, stand_in, target))
            else:
                target.write(stand_in.view())


def _copy(sink: Sink, stand_in: Buffer, target: Buffer) -> Copy:
    assert sink.shape is not None
    return Copy(target.address, stand_in.address, byte_size(sink.type.code, sink.shape))


def native_parts(run: Run) -> tuple[NativeRun, list[Copy]] | None:
    """What `bind_apart` gave, as a native run and the copies that follow it, if it is that."""
    inner, staged = (run.run, run.staged) if isinstance(run, _StagedRun) else (run, ())
    if not isinstance(inner, NativeRun):
        return None
    copies = [_copy(sink, ours, its) for sink, ours, its in staged if isinstance(its, Buffer)]
    return (inner, copies) if len(copies) == len(staged) else None

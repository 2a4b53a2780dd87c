"""Places tensors in one arena, so that those whose lifetimes do not overlap share space."""

import bisect
from collections.abc import Sequence

from nnapi_py.devices.cpu.program import Step
from nnapi_py.devices.cpu.views import Storage, aligned

GUARD = 512  # At either end, since kernels read a few vectors beyond a tensor.


Spans = dict[Storage, tuple[int, int]]


def lifetimes(steps: Sequence[Step]) -> Spans:
    """The first and the last step that touch each storage in the arena, in order of the first."""
    spans: Spans = {}
    for index, step in enumerate(steps):
        for view in step.operands.values():
            if (root := view.storage.root).in_arena:
                spans[root] = (spans.get(root, (index,))[0], index)
    return spans


def work_in_place(steps: Sequence[Step]) -> None:
    """Let an elementwise step overwrite an input that nothing reads later."""
    spans = lifetimes(steps)
    for index, step in enumerate(steps):
        if not step.kernel.in_place:
            continue
        output = step.operands["output"]
        inputs = [view for name, view in step.operands.items() if name != "output"]
        fresh = output.storage
        if spans.get(fresh, (-1,))[0] != index:
            continue
        for view in inputs:
            old = view.storage.root
            sharers = [other for other in inputs if other.storage.root is old]
            if (
                spans.get(old, (0, -1))[1] == index
                and old.size == view.storage.size == fresh.size
                and all(
                    other.storage is view.storage and other.has_layout_of(output)
                    for other in sharers
                )
            ):
                fresh.move_into(old, 0)
                spans[old] = (spans[old][0], spans.pop(fresh)[1])
                break


def place(spans: Spans, by_pitch: bool = False) -> int:
    """Set each storage's offset, and return the arena's size.

    With `by_pitch`, a block only takes the place of one as large. Each thread then writes where it
    wrote before, rather than to memory that it must first take out of another core's cache.
    """
    regions: dict[int, Spans] = {}
    for storage, span in spans.items():
        regions.setdefault(storage.pitch if by_pitch else 0, {})[storage] = span
    end = GUARD
    for pitch, region in regions.items():
        size, unit = _busiest_moment(region), aligned(pitch or 1)
        while (shortfall := _place_within(region, end, end + size)) > 0:
            size += -(-max(shortfall, size // 16) // unit) * unit
        end += size
    return end + GUARD


def _busiest_moment(spans: Spans) -> int:
    changes = [(first, aligned(storage.size)) for storage, (first, _) in spans.items()]
    changes += [(last + 1, -aligned(storage.size)) for storage, (_, last) in spans.items()]
    busiest = used = 0
    for _, change in sorted(changes):
        used += change
        busiest = max(busiest, used)
    return busiest


def _place_within(spans: Spans, bottom: int, top: int) -> int:
    """Return 0, or by how much the first storage that did not fit missed.

    In order of birth, each takes the first gap that fits, searching from the end that the one
    before it did not. A chain of layers then needs only its two largest neighbours.
    """
    gaps = [(bottom, top)]
    deaths: list[tuple[int, int, int]] = []
    from_top = False
    for storage, (first, last) in spans.items():
        while deaths and -deaths[-1][0] < first:
            _release(gaps, *deaths.pop()[1:])
        need = aligned(storage.size)
        candidates = reversed(range(len(gaps))) if from_top else range(len(gaps))
        index = next((i for i in candidates if gaps[i][1] - gaps[i][0] >= need), None)
        if index is None:
            return need - max(end - start for start, end in gaps)
        start, end = gaps[index]
        gaps[index] = (start, end - need) if from_top else (start + need, end)
        offset = end - need if from_top else start
        storage.offset = offset
        bisect.insort(deaths, (-last, offset, offset + need))
        from_top = not from_top
    return 0


def _release(gaps: list[tuple[int, int]], start: int, end: int) -> None:
    index = bisect.bisect(gaps, (start, end))
    if index < len(gaps) and gaps[index][0] == end:
        end = gaps.pop(index)[1]
    if index and gaps[index - 1][1] == start:
        index -= 1
        start = gaps.pop(index)[0]
    gaps.insert(index, (start, end))

"""Cuts a matrix product's output blocks into panels, and packs its weights to match."""

from collections.abc import Iterator
from typing import NamedTuple

from nnapi_py.devices.cpu.program import Program
from nnapi_py.devices.cpu.steps.filters import padded
from nnapi_py.devices.cpu.target import Target
from nnapi_py.devices.cpu.views import View
from nnapi_py.graph.dtypes import Array


class Panels(NamedTuple):
    """As few as the widest tile allows, and as even as can be. The names are those in C."""

    panels: int
    panel_blocks: int
    wide_panels: int

    @classmethod
    def of(cls, target: Target, channels: int) -> "Panels":
        blocks = target.blocks(channels)
        count = -(-blocks // target.tile_blocks)
        width = -(-blocks // count)
        return cls(count, width, blocks - count * (width - 1))

    def groups(self, lanes: int) -> Iterator[tuple[int, int, int]]:
        """The first channel, the number of panels and the channels in each, for both widths."""
        width = self.panel_blocks * lanes
        yield 0, self.wide_panels, width
        if self.panels > self.wide_panels:
            yield self.wide_panels * width, self.panels - self.wide_panels, width - lanes


def pack_panels(program: Program, words: Array) -> View:
    """From [channel, depth] to [panel][depth][channel in the panel]."""
    lanes, depth = program.target.lanes, words.shape[1]
    words = padded(words, lanes)
    view, packed = program.blank_constant((words.size,), words.dtype)
    for first, count, width in Panels.of(program.target, len(words)).groups(lanes):
        end = first + count * width
        panels = words[first:end].reshape(count, width, depth).swapaxes(1, 2)
        packed[first * depth : end * depth].reshape(panels.shape)[...] = panels
    return view

"""Cuts a GEMM's output blocks into panels, and packs its weights to match."""

from collections.abc import Iterator
from typing import NamedTuple

from nnapi_py.devices.cpu.program import Program
from nnapi_py.devices.cpu.target import Target
from nnapi_py.devices.cpu.views import View
from nnapi_py.ir.dtypes import Array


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

    def fields(self, target: Target, halves: int = 0) -> dict[str, int]:
        """Those of `struct gemm` that select its tile. A missing tile would compute nothing."""
        if halves:
            exists = self.panels == 1 and target.has_paired_tile(halves)
        else:
            narrowest = self.panel_blocks - (self.wide_panels < self.panels)
            exists = narrowest >= 1 and self.panel_blocks <= target.tile_blocks
        if not exists:
            raise NotImplementedError(f"the GEMM kernel has no tile for {self} and {halves} halves")
        return {**self._asdict(), "halves": halves}

    def groups(self, lanes: int) -> Iterator[tuple[int, int, int]]:
        """The first channel, the number of panels and the channels in each, for both widths."""
        width = self.panel_blocks * lanes
        yield 0, self.wide_panels, width
        if self.panels > self.wide_panels:
            yield self.wide_panels * width, self.panels - self.wide_panels, width - lanes

    def filled(self, lanes: int, channels: int) -> Iterator[tuple[int, int, int, int]]:
        """The groups, each with the channels that its panels use. The last may use fewer."""
        for first, count, width in self.groups(lanes):
            whole, rest = divmod(min(count * width, channels - first), width)
            if whole:
                yield first, whole, width, width
            if rest:
                yield first + whole * width, 1, width, rest


def pack_panels(program: Program, words: Array) -> View:
    """From [channel, depth] to [panel][depth][channel in the panel]."""
    target, (channels, depth) = program.target, words.shape
    view, packed = program.blank_constant(
        (target.blocks(channels) * target.lanes, depth), words.dtype
    )
    for first, count, width, used in Panels.of(target, channels).filled(target.lanes, channels):
        panels = packed[first : first + count * width].reshape(count, depth, width)
        source = words[first : first + count * used].reshape(count, used, depth)
        panels[..., :used] = source.swapaxes(1, 2)
    return view

"""What a row of the benchmark finds."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

_NONE = "-"


class SkippedError(Exception):
    """This machine, or this choice of models, leaves a row nothing to measure."""


@dataclass(frozen=True)
class Race:
    model: str
    ours_ms: float
    theirs_ms: float
    difference: float
    share_of_peak: float | None = None
    openvino_ms: float | None = None

    @property
    def speedup(self) -> float:
        return self.theirs_ms / self.ours_ms


@dataclass
class Result:
    table: list[dict[str, str]]
    races: list[Race] = field(default_factory=list)
    note: str = ""


def milliseconds(value: float) -> str:
    return f"{value:#.3g}" if value < 99 else f"{value:.0f}"


def race_table(races: Sequence[Race], rival: str = "LiteRT") -> list[dict[str, str]]:
    """A column that no race has a figure for is left out."""
    lines = [
        {
            "Model": race.model,
            "nnapi-py, ms": milliseconds(race.ours_ms),
            f"{rival}, ms": milliseconds(race.theirs_ms),
            "Speed-up": f"{race.speedup:.2f}x",
            "OpenVINO, ms": milliseconds(race.openvino_ms) if race.openvino_ms else _NONE,
            "Share of peak": f"{race.share_of_peak:.0%}" if race.share_of_peak else _NONE,
            "Difference": f"{race.difference:.0e}" if race.difference else "0",
        }
        for race in races
    ]
    filled = [heading for heading in lines[0] if any(line[heading] != _NONE for line in lines)]
    return [{heading: line[heading] for heading in filled} for line in lines]


def summary_line(title: str, races: Sequence[Race]) -> dict[str, str]:
    over_litert = [race.speedup for race in races]
    over_openvino = [race.openvino_ms / race.ours_ms for race in races if race.openvino_ms]
    line = {"Models": title, "Count": str(len(races))}
    for rival, speedups in (("LiteRT", over_litert), ("OpenVINO", over_openvino)):
        line[f"Over {rival}"] = f"{statistics.geometric_mean(speedups):.2f}x" if speedups else _NONE
        line[f"Lowest over {rival}"] = f"{min(speedups):.2f}x" if speedups else _NONE
    return line

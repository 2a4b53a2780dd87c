"""What a row of the benchmark finds."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field


class SkippedError(Exception):
    """This machine, or this choice of models, leaves a row nothing to measure."""


@dataclass(frozen=True)
class Verdict:
    measure: str
    target: str
    measured: str
    met: bool


@dataclass(frozen=True)
class Race:
    model: str
    ours_ms: float
    theirs_ms: float
    difference: float
    share_of_peak: float | None = None

    @property
    def speedup(self) -> float:
        return self.theirs_ms / self.ours_ms


@dataclass
class Result:
    table: list[dict[str, str]]
    verdicts: list[Verdict] = field(default_factory=list)
    races: list[Race] = field(default_factory=list)
    note: str = ""


def milliseconds(value: float) -> str:
    return f"{value:#.3g}" if value < 99 else f"{value:.0f}"


def race_table(races: Sequence[Race], rival: str = "LiteRT") -> list[dict[str, str]]:
    return [
        {
            "Model": race.model,
            "nnapi-py, ms": milliseconds(race.ours_ms),
            f"{rival}, ms": milliseconds(race.theirs_ms),
            "Speed-up": f"{race.speedup:.2f}x",
            **({"Share of peak": f"{race.share_of_peak:.0%}"} if race.share_of_peak else {}),
            "Difference": f"{race.difference:.0e}" if race.difference else "0",
        }
        for race in races
    ]


def speed_verdict(
    measure: str, races: Sequence[Race], lowest: float, mean: float | None = None
) -> Verdict:
    speedups = [race.speedup for race in races]
    average, least = statistics.geometric_mean(speedups), min(speedups)
    target = f"none below {lowest}x" if mean is None else f"mean {mean}x, none below {lowest}x"
    met = least >= lowest and average >= (mean or 0)
    return Verdict(measure, target, f"mean {average:.2f}x, lowest {least:.2f}x", met)

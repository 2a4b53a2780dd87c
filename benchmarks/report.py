"""Results as Markdown, for the terminal and for docs/performance.md, and as a chart."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.results import Result, summary_line

DOCS = Path(__file__).resolve().parents[1] / "docs"
_CHARTED = {
    "one-thread": "Trained image and audio models",
    "others": "Other convolutional and dense networks",
    "transformers": "Transformers",
    "recurrent": "Recurrent networks",
    "detectors": "Detectors",
}
_SUMMARISED = _CHARTED | {
    "two-threads": "The largest trained ones, two threads",
    "files": "--files",
}


def markdown(lines: Sequence[Mapping[str, str]]) -> str:
    """Columns of figures are set to the right."""
    columns = []
    for heading in lines[0] if lines else ():
        cells = [line[heading] for line in lines]
        width = max(map(len, [heading, *cells]))
        figures = all(re.fullmatch(r"[-\d.e]+[x%]?", cell) for cell in cells)
        align, rule = (str.rjust, "-" * (width - 1) + ":") if figures else (str.ljust, "-" * width)
        columns.append([align(cell, width) for cell in (heading, rule, *cells)])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


def machine_text(facts: Mapping[str, str]) -> str:
    return "\n".join(f"- {name}: {value}" for name, value in facts.items())


def row_text(result: Result) -> str:
    return "\n\n".join(filter(None, [markdown(result.table), result.note]))


def summary_text(results: Mapping[str, Result]) -> str:
    measured = {row: results[row].races for row in _SUMMARISED if row in results}
    return markdown(
        [summary_line(_SUMMARISED[row], each) for row, each in measured.items() if each]
    )


def update_docs(facts: Mapping[str, str], results: Mapping[str, Result]) -> None:
    """Replaces what stands between `<!-- NAME -->` and `<!-- end -->`."""
    texts = {name: row_text(result) for name, result in results.items()}
    texts |= {"machine": machine_text(facts), "summary": summary_text(results)}
    page = DOCS / "performance.md"
    updated = re.sub(
        r"<!-- ([\w-]+) -->\n.*?<!-- end -->",
        lambda found: f"<!-- {found[1]} -->\n{texts[found[1]]}\n<!-- end -->",
        page.read_text("utf-8"),
        flags=re.DOTALL,
    )
    _draw_chart(results, DOCS / "performance.png")
    page.write_text(updated, "utf-8")


def _draw_chart(results: Mapping[str, Result], path: Path) -> None:
    from matplotlib.figure import Figure

    groups = {title: results[row].races for row, title in _CHARTED.items()}
    heights = [len(races) for races in groups.values()]
    figure = Figure(figsize=(8, 0.4 * len(groups) + 0.24 * sum(heights)), layout="constrained")
    panels = figure.subplots(len(groups), sharex=True, height_ratios=heights)
    for panel, (title, races) in zip(panels, groups.items(), strict=True):
        races = sorted(races, key=lambda race: race.speedup)
        speedups = [race.speedup for race in races]
        colours = ["#2a6fb0" if speedup >= 1 else "#d1752b" for speedup in speedups]
        bars = panel.barh([race.model for race in races], speedups, color=colours)
        panel.bar_label(bars, fmt="%.2fx", padding=3, fontsize=9)
        panel.axvline(1, color="black", linewidth=1, linestyle="--")
        panel.set_title(title, loc="left", fontweight="bold")
        panel.spines[["top", "right"]].set_visible(False)
        panel.margins(x=0.08, y=0.02)
    panels[-1].set_xlabel("LiteRT's time ÷ nnapi-py's time (right of the line, nnapi-py is faster)")
    figure.savefig(path, dpi=110, metadata={"Software": None})

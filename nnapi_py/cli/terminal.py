"""Tables and progress. All text passes through `Text`, so none is ever read as markup."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence

from rich import box
from rich.console import Console, JustifyMethod, RenderableType
from rich.padding import Padding
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from rich.table import Column, Table
from rich.text import Text

from nnapi_py.cli.text import printable

GOOD, NOTABLE, BAD, QUIET = "green", "yellow", "bold red", "dim"
_UNWRAPPED = 10_000  # A pipe has no width, and grep wants each row on one line.
_GAP, _NARROWEST = 2, 4  # Between two columns, and of a column that wraps.
_REDRAW_SECONDS = 0.1

Cell = str | int | Text


def styled(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def say(text: str = "", style: str = "") -> None:
    _show(styled(text, style), soft_wrap=True)


def paragraph(text: str, style: str = "", indent: int = 0) -> None:
    """On a terminal, it wraps between words."""
    _show(Padding.indent(styled(text, style), indent))


def heading(title: str) -> None:
    say()
    say(title, "bold")


def shortened(text: str, style: str = "") -> Text:
    """A cell that loses its end rather than take a second line."""
    return Text(printable(text), style, no_wrap=True, overflow="ellipsis")


def width() -> int:
    return Console().width if sys.stdout.isatty() else _UNWRAPPED


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """A column wraps unless its heading starts with "<" or ">", which also aligns it.

    On a terminal that is too narrow for that, all may wrap.
    """
    columns = list(map(_column, headings))
    grid = Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text) else styled(str(cell)) for cell in row))
    if _least_width(columns) > width():  # Rich would crop the cells, and show other numbers.
        for column in columns:
            column.no_wrap = False
    if title:
        heading(title)
    _show(grid)


def _least_width(columns: Sequence[Column]) -> int:
    def least(column: Column) -> int:
        cells = (column.header, *column.cells) if column.no_wrap else ()
        return max((cell.cell_len for cell in cells if isinstance(cell, Text)), default=_NARROWEST)

    return sum(map(least, columns)) + _GAP * (len(columns) - 1)


def _column(heading: str) -> Column:
    title = heading.lstrip("<>")
    justify: JustifyMethod = "right" if heading.startswith(">") else "left"
    return Column(styled(title), justify=justify, overflow="fold", no_wrap=title != heading)


def _show(renderable: RenderableType, soft_wrap: bool = False) -> None:
    console = Console(width=width())
    with console.capture() as captured:
        console.print(renderable, soft_wrap=soft_wrap)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


@contextlib.contextmanager
def progress(activity: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Show a bar on stderr, if that is a terminal, and yield the function that advances it.

    It is drawn only by that function: a drawing thread would disturb what is being timed.
    """
    if not sys.stderr.isatty():
        yield lambda: None
        return
    columns = (TextColumn(activity, markup=False), BarColumn(), TaskProgressColumn())
    with Progress(
        *(columns if total else columns[:1]),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task, drawn = bar.add_task("", total=total), bar.get_time()

        def advance() -> None:
            nonlocal drawn
            bar.advance(task)
            if bar.get_time() - drawn > _REDRAW_SECONDS:
                bar.refresh()
                drawn = bar.get_time()

        yield advance

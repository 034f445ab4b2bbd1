"""The blocks of a document in the terminal: findings, notes, and tables with their values and marks alone."""

from collections.abc import Iterable, Iterator

from rich import box
from rich.console import Console, RenderableType
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from cuvbench.reports.document import Advice, Beside, Block, Cell, Finding, Grid, Notes, Questions, RateChart, Section

_STYLES = {"good": "blue", "bad": "red", "open": "yellow"}
_BAR = 20  # characters


def print_blocks(blocks: Iterable[Block], console: Console | None = None) -> None:
    console = console or Console()
    for part in (part for block in blocks for part in _draw(block)):
        console.print(part, soft_wrap=isinstance(part, Text))


def _draw(block: Block) -> Iterator[RenderableType]:
    match block:
        case Grid():
            yield from (Text(), _text(block.title, "bold"), _table(block))
            if block.note:
                yield _text(block.note, "dim")
        case Finding(sentences=[first, *rest], minor=True):
            yield _text(first, f"bold {_STYLES.get(block.tone, '')}") + _text(f" {' '.join(rest)}")
        case Finding(sentences=[first, *rest]):
            yield from (Text(), _text(first, f"bold {_STYLES.get(block.tone, '')}"), *map(_text, rest))
        case Questions():
            yield Text()
            yield from (_text(reply.question, "bold") + _text(f" {reply.answer}") for reply in block.replies)
        case Notes():
            yield from map(_text, block.lines)
        case Advice():
            yield _text("What to do: ", "bold") + _text(block.text)
            if block.command:
                yield _text(f"  {block.command}")
        case RateChart():
            yield from _chart(block)
        case Section():
            yield from (Text(), _text(block.title, "bold underline"))
            yield from (part for inner in block.blocks for part in _draw(inner))
        case Beside():
            yield from (part for inner in block.blocks for part in _draw(inner))


def _chart(chart: RateChart) -> Iterator[RenderableType]:
    for title, rates in chart.panels.items():
        table = Table.grid(Column(overflow="fold"), Column(), Column(justify="right"), Column(), padding=(0, 2))
        for rate in rates:
            bar = ProgressBar(chart.axis(rates), rate.bar.value, _BAR, complete_style="blue", finished_style="blue")
            table.add_row(_text(rate.label), bar, _text(rate.figure), _text(rate.interval, "dim"))
        yield from (Text(), _text(title, "bold"), table)


def _table(grid: Grid) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(_text(grid.corner), overflow="fold", min_width=16)
    for column in grid.columns:
        heading = _text(f"{column.heading} {column.detail}".strip())
        table.add_column(heading, justify="left" if column.text else "right", overflow="fold")
    headed = [rows[0] for band, rows in grid.bands if band]
    for row in grid.rows + grid.footer:
        if row in headed:
            table.add_row(_text(row.band, "italic"))
        name = _text(row.title.text)
        if row.title.runs_on:
            name.append(_text(f" {row.title.detail}"))
        elif row.title.mark:
            name.append(f" ({row.title.mark})", _STYLES[row.title.tone])
        table.add_row(name, *map(_cell, row.cells), style="dim" if row in grid.footer else None)
    return table


def _cell(cell: Cell) -> Text:
    return _text(f"{cell.mark} {cell.text}".strip(), _STYLES.get(cell.tone, ""))


def _text(text: str, style: str = "") -> Text:
    """Users' text, with nothing in it that rich or the terminal would obey."""
    return Text(printable(text), style)


def printable(text: str) -> str:
    return "".join(sign if sign.isprintable() else " " for sign in text)

"""The tables that close a run in the terminal."""

from collections.abc import Iterator

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from cuvbench.core.leaderboard import Leaderboard, Study
from cuvbench.reports.cells import legend, score_grid
from cuvbench.reports.document import Cell, Grid
from cuvbench.reports.sections.classifiers import PLOTTED
from cuvbench.reports.sections.generators import leading_grid
from cuvbench.reports.sections.outline import series_of
from cuvbench.reports.sections.series import series_grid, shown_metrics

_STYLES = {"good": "blue", "bad": "red", "open": "yellow"}


def closing_tables(leaderboard: Leaderboard) -> RenderableType:
    return Group(*(part for study in leaderboard.studies for part in _study(study)))


def leading_grids(study: Study) -> Iterator[tuple[Grid, list[str]]]:
    """The few tables that sum a study up, each with the lines that belong under it."""
    if study.option:
        for series in (series_of(study, "generators"), series_of(study, "classifiers")):
            yield from ((series_grid(study.option, series, name), []) for name in shown_metrics(series)[:2])
        return
    generators, classifiers = study.boards[0].generators, study.boards[0].classifiers
    metrics = [name for name in PLOTTED if name in classifiers.metrics]
    grids = leading_grid(generators), score_grid("", "Classifiers", classifiers, metrics, main=True)
    for standings, grid in zip((generators, classifiers), grids, strict=True):
        if standings.entries:
            yield grid, [legend(standings, grid.rows), *(line for entry in standings.entries for line in entry.remarks)]


def _study(study: Study) -> Iterator[RenderableType]:
    for grid, lines in leading_grids(study):
        yield _table(grid, study)
        yield from (_text(line, "dim") for line in lines)
    yield Text()
    yield from (_text(sentence, "" if at else "bold") for at, sentence in enumerate(study.findings))
    yield Text()


def _table(grid: Grid, study: Study) -> Table:
    """Means and marks alone, so that it fits 80 columns."""
    title = Text("\n").append(_text(f"{grid.title}, on {study.title}", "bold"))
    table = Table(
        title=title, title_justify="left", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
    )
    table.add_column(grid.corner, overflow="fold", min_width=16)
    for column in grid.columns:
        table.add_column(_text(f"{column.heading} {column.detail}".strip()), justify="right", overflow="fold")
    for row in grid.rows + grid.footer:
        name = _text(row.title.text)
        if row.title.tone:
            name.append(f" ({row.title.detail.split(',')[0]})", _STYLES[row.title.tone])
        table.add_row(name, *map(_cell, row.cells), style="dim" if row in grid.footer else None)
    return table


def _cell(cell: Cell) -> Text:
    return _text(f"{cell.mark} {cell.text}".strip(), _STYLES.get(cell.tone, ""))


def _text(text: str, style: str = "") -> Text:
    """Users' text, with nothing in it that rich or the terminal would obey."""
    return Text("".join(sign if sign.isprintable() else " " for sign in text), style)

"""Data sets that differ in one option: curves along it, in place of a leaderboard for each."""

from functools import partial

from cuvbench.core.metric_registry import describe
from cuvbench.core.results.leaderboard import Standings
from cuvbench.reports.document import Cell, Column, Grid, Notes, Panels, Plot, Row, Section, section
from cuvbench.reports.figures.curves import curve_plot
from cuvbench.reports.leaderboard.cells import LEVEL, as_shown, legend, meanings, score_cell
from cuvbench.reports.leaderboard.contestants import MOST_PLOTS

Series = list[tuple[object, Standings]]
"""The option's value, and the methods at it."""


def series_section(title: str, option: str, series: Series) -> Section | None:
    names = list(dict.fromkeys(name for _, standings in series for name in standings.compared))
    shown = shown_metrics(series)
    plots = [
        Plot(f"curve-{name}", f"{describe(name).label} along {option}", partial(curve_plot, option, series, name))
        for name in shown
    ]
    remarks = [
        f"At {option} = {value}, {remark}"
        for value, standings in series
        for e in standings.entries
        for remark in e.remarks
    ]
    others = [series_grid(option, series, name) for name in names if name not in shown[:2]]
    return section(
        title,
        Panels(plots, f"Lines join the means, bands are their {LEVEL} intervals, and small dots are seeds."),
        *(series_grid(option, series, name) for name in shown[:2]),
        Notes(remarks),
        *(section(grid.title, grid, folded=True) for grid in others),
    )


def shown_metrics(series: Series) -> list[str]:
    measured = {name for _, standings in series for entry in standings.entries for name in entry.metrics}
    leading = dict.fromkeys(name for _, standings in series for name in standings.leading)
    usual = series[-1][1].headline or list(leading)[:MOST_PLOTS]
    return [name for name in usual if name in measured]


def series_grid(option: str, series: Series, name: str) -> Grid:
    def cell(standings: Standings, method: str) -> Cell:
        entry = next((entry for entry in standings.entries if entry.method == method), None)
        if entry is None or not entry.outcomes:
            return Cell(entry.standing) if entry else Cell()
        score = score_cell(standings, entry, name)
        return Cell(score.text, "flagged", score.value, "open") if entry.standing == "flagged" else score

    methods = dict.fromkeys(entry.method for _, standings in reversed(series) for entry in standings.entries)
    rows = [Row(Cell(method), [cell(standings, method) for _, standings in series]) for method in methods]
    columns = [Column(str(value)) for value, _ in series]
    last = series[-1][1]
    others = [
        f"At {option} = {at}, the reference is {s.reference}."
        for at, s in series
        if s.reference not in (last.reference, None)
    ]
    note = " ".join([legend(last, rows), *others, meanings([name])]).strip()
    return Grid(f"curve-{name}", f"{as_shown(name).label} at each {option}", columns, rows, note=note)

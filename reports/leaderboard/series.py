"""Data sets that differ in one option: curves along it, in place of a leaderboard for each."""

from functools import partial
from typing import NamedTuple, Self

from cuvbench.core.results.leaderboard import Conclusion, Standings, Study, join
from cuvbench.core.results.measure import Measure
from cuvbench.reports.document import Cell, Column, Grid, Notes, Panels, Plot, Row, Section, section
from cuvbench.reports.figures.curves import curve_plot
from cuvbench.reports.leaderboard.cells import LEVEL, legend, meanings, score_cell
from cuvbench.reports.leaderboard.sections import MOST_PLOTS


class Series(NamedTuple):
    kind: str
    option: str
    points: list[tuple[object, Standings]]
    """The option's value, and the methods at it."""

    @classmethod
    def of(cls, study: Study, kind: str) -> Self:
        option = study.option or ""
        return cls(kind, option, [(board.benchmark.swept[option], board.of(kind)) for board in study.boards])

    @property
    def shown(self) -> list[Measure]:
        leading = dict.fromkeys(measure for _, standings in self.points for measure in standings.leading)
        usual = self.points[-1][1].headline or list(leading)[:MOST_PLOTS]
        return [measure for measure in usual if any(standings.having([measure]) for _, standings in self.points)]

    def section(self, conclusion: Conclusion) -> Section | None:
        """Without the curve that the first screen has."""
        kind, option, points = self
        winner = conclusion.winner if kind == conclusion.kind else None
        plots = [
            Plot(f"curve-{one.name}", f"{one.label} along {option}", partial(curve_plot, option, points, one, winner))
            for one in self.shown
            if kind != conclusion.kind or one not in conclusion.measures
        ]
        compared = dict.fromkeys(measure for _, standings in points for measure in standings.compared)
        others = [self.grid(measure) for measure in compared if measure not in self.shown[:2]]
        return section(
            f"{kind.capitalize()}s",
            Panels(plots, f"Lines join the means over the seeds, and bands are {LEVEL} intervals."),
            *map(self.grid, self.shown[:2]),
            Notes(self.remarks),
            *(section(grid.title, grid, folded=True) for grid in others),
        )

    @property
    def remarks(self) -> list[str]:
        places: dict[str, list[str]] = {}
        for value, standings in self.points:
            for remark in standings.remarks:
                places.setdefault(remark, []).append(str(value))
        return [f"At {self.option} = {join(values)}: {remark}" for remark, values in places.items()]

    def grid(self, measure: Measure) -> Grid:
        _, option, points = self
        methods = dict.fromkeys(entry.method for _, standings in reversed(points) for entry in standings.entries)
        rows = [Row(Cell(method), [_cell(own, method, measure) for _, own in points]) for method in methods]
        last = points[-1][1]
        others = [
            f"At {option} = {value}, the reference is {own.reference}."
            for value, own in points
            if own.reference not in (last.reference, None)
        ]
        note = " ".join([legend(last, rows), *others, meanings([measure.shown])]).strip()
        columns = [Column(str(value)) for value, _ in points]
        return Grid(f"curve-{measure.name}", f"{measure.label} at each {option}", columns, rows, note=note)


def _cell(standings: Standings, method: str, measure: Measure) -> Cell:
    entry = next((entry for entry in standings.entries if entry.method == method), None)
    if entry is None or not entry.outcomes:
        return Cell(entry.standing) if entry else Cell()
    score = score_cell(standings, entry, measure)
    return Cell(score.text, "flagged", score.value, "open") if entry.standing == "flagged" else score

"""Methods side by side: a row for each, with its seeds, its mean and its interval."""

from collections.abc import Sequence
from itertools import groupby

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import blended_transform_factory

from cuvbench.core.results.leaderboard import Entry, Standings, in_words
from cuvbench.core.results.measure import Measure
from cuvbench.reports.figures.scales import axis_title, scale_axis
from cuvbench.reports.figures.style import BLUE, FAINT, INK, MARKERS, MUTED, NARROW, PALETTE, RULE, canvas, shorten
from cuvbench.reports.leaderboard.cells import SIGNS, band

_ROW = 0.18
"""Inches for each method."""


def seed_plot(standings: Standings, measure: Measure, winner: str | None = None) -> Figure:
    """Within each tier the best mean is at the top. The figure beside a row has its mark against the reference."""
    sign = -1 if measure.shown.best == "high" else 1
    rows = list[Entry | str]()
    for heading, own in groupby(standings.measured(measure), lambda entry: band(standings, entry)):
        rows += [heading] if heading else []
        rows += sorted(own, key=lambda entry: (entry.standing == "bound", sign * entry.shown(measure).mean))
    figure, axes = canvas(0.65 + _ROW * max(len(rows), 5), NARROW)
    seen = list[float]()
    for at, entry in enumerate(rows):
        if isinstance(entry, str):
            continue
        summary, colour = entry.shown(measure), _colour(standings, entry, winner)
        seeds = list(summary.values.values())
        axes.scatter(seeds, [at] * len(seeds), 9, colour, alpha=0.35, linewidth=0, zorder=2)
        _mean(axes, entry, measure, at, colour)
        if floor := entry.noise_floor(measure):
            axes.barh(at, floor.mean, height=1, color=RULE, alpha=0.6, linewidth=0, zorder=1)
        seen += [*seeds, *([floor.mean] if floor else [])]
        test = standings.against_reference(entry.method).get(measure)
        mark = SIGNS.get(test.verdict if test else "", ("", ""))[1]
        figures = f"{in_words(measure, summary.mean).replace(' points', '%')} {mark}"
        weight = "bold" if entry.method == winner else "normal"
        axes.text(1.03, at, figures, transform=axes.get_yaxis_transform(), va="center", fontweight=weight)
        if entry.method == standings.reference and standings.comparisons:
            axes.axvline(summary.mean, color=MUTED, linewidth=0.7, linestyle="--", zorder=1)
    scale_axis(axes, "x", seen, measure, from_zero=measure.part("noise_floor") in standings.measures)
    _name_rows(axes, rows, winner, axis_title(measure))
    return figure


def edit_plot(standings: Standings, measures: Sequence[Measure], winner: str | None) -> Figure:
    """A row for each generator, with a mark for each measure of one metric."""
    entries = [entry for entry in standings.having(measures) if entry.standing != "flagged"]
    height = max(_ROW, 0.065 * (len(measures) + 1))
    figure, axes = canvas(0.8 + height * len(entries) + 0.15 * -(-len(measures) // 3), NARROW)
    seen, keys = [], {}
    for place, (measure, colour, marker) in enumerate(zip(measures, PALETTE, MARKERS, strict=False)):
        shift = (place + 1) / (len(measures) + 1) - 0.5
        for at, entry in enumerate(entries):
            if measure in entry.summaries:
                _mean(axes, entry, measure, at + shift, colour, marker)
                seen.append(entry.shown(measure).mean)
        keys[shorten(measure.topic, 22)] = axes.plot([], [], marker, color=colour, markersize=4.5)[0]
    scale_axis(axes, "x", seen, measures[0])
    _name_rows(axes, entries, winner, axis_title(Measure(measures[0].metric)))
    for at in range(1, len(entries)):
        axes.axhline(at - 0.5, color=RULE, linewidth=0.6)
    columns = 4 if max(map(len, keys)) < 10 else 2
    figure.legend(keys.values(), keys, loc="outside lower center", ncols=columns, handletextpad=0, columnspacing=1)
    return figure


def _mean(axes: Axes, entry: Entry, measure: Measure, at: float, colour: str, marker: str = "o") -> None:
    summary = entry.shown(measure)
    if summary.interval:
        axes.plot(summary.interval, (at, at), color=colour, linewidth=1.1, zorder=3)
    fill = "white" if entry.role == "truth" or entry.standing == "bound" else colour
    axes.plot(summary.mean, at, marker, color=colour, markerfacecolor=fill, markersize=4.5, zorder=4)


def _name_rows(axes: Axes, rows: Sequence[Entry | str], winner: str | None, title: str) -> None:
    """A row of text is the heading of those below it."""
    entries = {at: row for at, row in enumerate(rows) if isinstance(row, Entry)}
    axes.set_yticks(list(entries), [shorten(entry.method, 22) for entry in entries.values()])
    for label, entry in zip(axes.get_yticklabels(), entries.values(), strict=True):
        label.set_fontweight("bold" if entry.method == winner else "normal")
    figure = axes.figure
    across = blended_transform_factory(figure.transFigure, axes.transData)
    for at, row in enumerate(rows):
        if isinstance(row, str):
            backing = {"fc": "white", "ec": "none", "pad": 1.5}
            text = axes.text(0.02, at, row, transform=across, va="center", style="italic", bbox=backing, zorder=5)
            text.set_in_layout(False)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.grid(False, axis="y")
    figure.suptitle(shorten(title, 48), x=0.02, ha="left", fontsize=10, fontweight="bold")


def _colour(standings: Standings, entry: Entry, winner: str | None) -> str:
    if entry.method == winner:
        return BLUE
    return FAINT if entry.standing == "bound" else INK if entry.method == standings.reference else MUTED

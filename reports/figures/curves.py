"""Lines with their intervals: a metric along a data set's option, and an audit's curves."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import cycle, pairwise
from math import nan

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cuvbench.core.metric_registry import describe
from cuvbench.core.results.audit import Curve
from cuvbench.core.results.leaderboard import Standings, Summary
from cuvbench.core.results.measure import Measure
from cuvbench.reports.figures.labels import LINE, Label, label_ends, label_points
from cuvbench.reports.figures.scales import axis_title, scale_axis
from cuvbench.reports.figures.style import BLUE, FAINT, INK, MARKERS, MUTED, NARROW, PALETTE, canvas, shorten

_CROWDED = 0.15
"""Ticks that are closer than this share of the axis are turned upright."""


def curve_plot(
    option: str, series: Sequence[tuple[object, Standings]], measure: Measure, winner: str | None = None
) -> Figure:
    """A line for each method, broken where it has no result or is flagged, with its name at its end.

    Of more lines than there are colours, only the winner's and the reference's stand out.
    """
    numbers = [value for value, _ in series if isinstance(value, int | float)]
    places = numbers if len(numbers) == len(series) else list(range(len(series)))
    found = defaultdict[str, dict[float, Summary]](dict)
    for place, (_, standings) in zip(places, series, strict=True):
        for entry in standings.measured(measure):
            found[entry.method][place] = entry.shown(measure)
    colours = _line_colours(sorted(found), winner, series[-1][1].reference)
    figure, axes = canvas(max(3.4, 0.9 + LINE * (len(found) + 1)), NARROW)
    seen, labels, ended = list[float](), list[Label](), list[Label]()
    for method, own in found.items():
        means = [own[place].mean if place in own else nan for place in places]
        if colour := colours.get(method):
            bands = [(own[place].interval if place in own else None) or (nan, nan) for place in places]
            _line(axes, (places, means, *zip(*bands, strict=True)), colour, "o").set(zorder=3, linewidth=1.6)
        else:
            axes.plot(places, means, color=FAINT, marker="o", markersize=2.5, linewidth=0.9)
        label = Label(shorten(method, 22), (max(own), own[max(own)].mean), colour or MUTED, bold=method == winner)
        (labels if places[-1] in own else ended).append(label)
        seen += [summary.mean for summary in own.values()]
    floors = [s[s.reference].noise_floor(measure) if s.reference else None for _, s in series]
    if known := {place: floor.mean for place, floor in zip(places, floors, strict=True) if floor}:
        axes.plot(list(known), list(known.values()), "--", color=MUTED, linewidth=0.8)
        labels.append(Label("noise floor", list(known.items())[-1], MUTED))
        seen += known.values()
    if seen:
        scale_axis(axes, "y", seen, measure)
    axes.set_xticks(places, [shorten(str(value), 12) for value, _ in series])
    if min(upper - lower for lower, upper in pairwise(places)) < _CROWDED * (places[-1] - places[0]):
        axes.tick_params(axis="x", labelrotation=90)
    axes.set(xlabel=option, title=axis_title(measure))
    label_points(axes, labels)
    label_ends(axes, ended)
    return figure


def _line_colours(methods: list[str], winner: str | None, reference: str | None) -> dict[str, str]:
    others = [method for method in methods if method not in (winner, reference)]
    colours = dict(zip(others, PALETTE[1:], strict=False)) if len(others) < len(PALETTE) else {}
    return colours | {method: colour for method, colour in ((reference, INK), (winner, BLUE)) if method}


def audit_plot(curve: Curve, title: str, across: str, up: str) -> Figure:
    if curve.kind == "errors":
        return _error_plot(curve, title, across, up)
    figure, axes = canvas(3.0)
    if curve.kind == "calibration":
        axes.plot([0, 1], [0, 1], color=MUTED, linewidth=0.8, linestyle="--")
    lines = [
        _line(axes, zip(*points, strict=True), colour, marker)
        for points, colour, marker in zip(curve.lines.values(), cycle(PALETTE), MARKERS, strict=False)
    ]
    if curve.ticks:
        axes.set_xticks(range(len(curve.ticks)), [shorten(tick, 12) for tick in curve.ticks])
    limits = (0, None) if curve.kind == "threshold" else (-0.02, 1.02)
    axes.set(title=shorten(title, 60), xlabel=across, ylabel=up, ylim=limits)
    names = [describe(name).heading if curve.kind == "threshold" else shorten(name, 20) for name in curve.lines]
    figure.legend(lines, names, loc="outside lower center", ncols=3, columnspacing=1)
    return figure


def _error_plot(curve: Curve, title: str, across: str, up: str) -> Figure:
    """A detection error trade-off. One threshold puts the groups at different places, which the marks show."""
    figure, axes = canvas(3.4)
    lines = []
    for (name, points), colour, marker in zip(curve.lines.items(), cycle(PALETTE), MARKERS, strict=False):
        x, y, *_ = zip(*points, strict=True)
        axes.plot(x, y, color=colour, linewidth=1.3)
        mark = curve.marks[name] if all(curve.marks[name]) else (nan, nan)
        lines += axes.plot(*mark, color=colour, marker=marker, markersize=7, markeredgecolor="white", zorder=3)
    axes.set(title=shorten(title, 60), xlabel=across, ylabel=up, xscale="log", yscale="log")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        axis.set_minor_formatter("")
    names = [shorten(name, 20) for name in curve.lines]
    figure.legend(lines, names, loc="outside lower center", ncols=3, columnspacing=1)
    return figure


def _line(axes: Axes, columns: Iterable[Sequence[float]], colour: str, marker: str) -> Line2D:
    x, y, low, high = columns
    axes.fill_between(x, low, high, color=colour, alpha=0.1, linewidth=0)
    return axes.plot(x, y, color=colour, marker=marker, markersize=3.5, linewidth=1.3)[0]

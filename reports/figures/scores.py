"""Methods side by side: each seed of a metric, and accuracy against fairness."""

from itertools import pairwise
from typing import Any

from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cuvbench.core.results.leaderboard import ORACLE, Entry, Standings
from cuvbench.reports.figures.scales import plotted, plotted_title, scale_axis
from cuvbench.reports.figures.style import BLUE, INK, MARKERS, MUTED, PALETTE, RULE, WIDTH, canvas, shorten

_ROW = 0.21
"""Inches for each method."""


def seed_plot(standings: Standings, metric: str) -> Figure:
    import seaborn as sns  # it takes a second to import, which a report whose figures are stored need not spend

    entries = standings.measured(metric)
    figure, axes = canvas(0.65 + _ROW * len(entries))
    summaries = [plotted(metric, entry.metrics[metric]) for entry in entries]
    rows = [row for row, summary in enumerate(summaries) for _ in summary.values]
    values = [value for summary in summaries for value in summary.values.values()]
    colours = [_colour(standings, entries[row]) for row in rows]
    sns.scatterplot(x=values, y=rows, color=colours, s=26, alpha=0.6, linewidth=0, clip_on=False, zorder=2, ax=axes)
    axes.scatter(
        [summary.mean for summary in summaries], range(len(entries)), 70, INK, marker="|", linewidth=1.2, zorder=3
    )
    bars = [[(end, row) for end in summary.interval] for row, summary in enumerate(summaries) if summary.interval]
    axes.add_collection(LineCollection(bars, color=INK, linewidth=0.8), autolim=False)
    floors = {
        row: floor.mean for row, entry in enumerate(entries) if (floor := entry.metrics.get(f"noise_floor/{metric}"))
    }
    axes.barh(list(floors), list(floors.values()), height=1, color=RULE, alpha=0.6, linewidth=0, zorder=1)

    scale_axis(axes, "x", values + list(floors.values()), from_zero=bool(floors))
    axes.set_yticks(range(len(entries)), [shorten(entry.method) for entry in entries])
    axes.set(ylim=(len(entries) - 0.5, -0.5), title=plotted_title(metric))
    return figure


def trade_off_plot(standings: Standings, metric: str) -> Figure:
    entries = [entry for entry in standings.measured(metric) if "accuracy" in entry.metrics]
    points = {e.method: (plotted(metric, e.metrics[metric]).mean, e.metrics["accuracy"].mean) for e in entries}
    front = standings.fronts[metric]
    spans = _spans([accuracy for _, accuracy in points.values()])
    figure = Figure((WIDTH, max(2.6, 0.6 + 0.16 * len(entries))), layout="constrained")
    panels = figure.subplots(len(spans), sharex=True, squeeze=False, height_ratios=(4, 1)[: len(spans)])[:, 0]
    for axes, (low, high) in zip(panels, spans, strict=True):
        axes.plot(*zip(*(points[method] for method in front), strict=True), color=INK, linewidth=1)
        marks = [axes.plot(*points[entry.method], **_mark(standings, entry))[0] for entry in entries]
        axes.set_ylim(low, high)
        axes.yaxis.set_major_locator(MaxNLocator(5 if axes is panels[0] else 2, steps=[1, 2, 5, 10], min_n_ticks=1))
    scale_axis(panels[-1], "x", [x for x, _ in points.values()])
    panels[0].set_title(f"Accuracy against {plotted_title(metric, bare=True)}")
    panels[-1].set_xlabel(plotted_title(metric))
    if len(spans) > 1:
        panels[0].spines["bottom"].set(color=MUTED, linestyle=(0, (2, 3)))
        panels[1].spines["top"].set(color=MUTED, linestyle=(0, (2, 3)), visible=True)
    names = [shorten(method, 24) for method in points]
    legend = figure.legend(marks, names, loc="outside right center", fontsize=8, handletextpad=0.2)
    for method, text in zip(points, legend.get_texts(), strict=True):
        text.set_fontweight("bold" if method in front else "normal")
    return figure


def _spans(values: list[float]) -> list[tuple[float, float]]:
    """The limits of an axis, broken in two where a few stragglers would squeeze the field into a corner."""
    values = sorted(values)
    gap, at = max(((upper - lower, at) for at, (lower, upper) in enumerate(pairwise(values), 1)), default=(0, 0))
    is_broken = gap > 0.6 * (values[-1] - values[0]) and len(values) - at >= max(at, 3)
    parts = [values[at:], values[:at]] if is_broken else [values]
    pad = 0.1 * (parts[0][-1] - parts[0][0]) or 0.01
    return [(part[0] - pad, part[-1] + pad) for part in parts]


def _mark(standings: Standings, entry: Entry) -> dict[str, Any]:
    """A colour for each generator, and within it a shape for each way of training."""
    alike = [other for other in standings.entries if bool(other.generator) == bool(entry.generator)]
    ways = sorted({other.method.partition("+")[0] for other in alike})
    colour = _colour(standings, entry)
    return {
        "marker": MARKERS[ways.index(entry.method.partition("+")[0]) % len(MARKERS)],
        "color": colour,
        "markerfacecolor": "white" if entry.generator == ORACLE else colour,
        "markersize": 5,
        "linestyle": "",
    }


def _colour(standings: Standings, entry: Entry) -> str:
    if entry.outcomes[0].kind != "classifier":
        return MUTED if entry.standing == "bound" else BLUE
    generators = sorted({other.generator for other in standings.entries if other.generator})
    return PALETTE[generators.index(entry.generator) % len(PALETTE)] if entry.generator else MUTED

"""Methods side by side: each seed of a metric, and accuracy against fairness."""

import numpy as np
import seaborn as sns
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from cuvbench.core.leaderboard import ORACLE, Entry, Standings
from cuvbench.reports.figures.scales import plotted, plotted_title, scale_axis
from cuvbench.reports.figures.style import BLUE, INK, MUTED, RULE, VERMILION, canvas, shorten

_ROW = 0.21
"""Inches for each method."""


def seed_plot(standings: Standings, metric: str) -> Figure:
    entries = [entry for entry in standings.entries if metric in entry.metrics]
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
    axes.barh(list(floors), list(floors.values()), height=1, color=RULE, linewidth=0, zorder=1)

    scale_axis(axes, "x", values + list(floors.values()), from_zero=bool(floors))
    axes.set_yticks(range(len(entries)), [shorten(entry.method) for entry in entries])
    axes.set(ylim=(len(entries) - 0.5, -0.5), title=plotted_title(metric))
    return figure


def trade_off_plot(standings: Standings, metric: str) -> Figure:
    """Names stand in a column at the side, since good methods crowd into one corner."""
    ranked = [e for e in standings.entries if e.standing == "ranked" and {metric, "accuracy"} <= e.metrics.keys()]
    ranked.sort(key=lambda entry: -entry.metrics["accuracy"].mean)
    points = {e.method: (plotted(metric, e.metrics[metric]).mean, e.metrics["accuracy"].mean) for e in ranked}
    front = standings.fronts[metric]
    figure, axes = canvas(max(2.4, 0.8 + 0.14 * len(ranked)))
    x, y = zip(*points.values(), strict=True)
    edges = [_colour(standings, entry) for entry in ranked]
    faces = ["white" if entry.generator == ORACLE else edge for entry, edge in zip(ranked, edges, strict=True)]
    sns.scatterplot(x=x, y=y, color=faces, edgecolor=edges, linewidth=1, s=30, clip_on=False, zorder=3, ax=axes)
    axes.plot(*zip(*(points[method] for method in front), strict=True), color=INK, linewidth=1.2, zorder=2)
    scale_axis(axes, "x", list(x))
    axes.set(xlabel=plotted_title(metric), title=f"Accuracy against {plotted_title(metric, bare=True)}")
    axes.margins(y=0.08)

    leader = {"arrowstyle": "-", "color": RULE, "linewidth": 0.6, "relpos": (0, 0.5), "patchA": None, "shrinkB": 0}
    for method, height in zip(points, np.linspace(0.96, 0.04, len(points)), strict=True):
        weight = "bold" if method in front else "normal"
        axes.annotate(
            shorten(method, 24), points[method], (1.04, height), textcoords="axes fraction", arrowprops=leader,
            va="center", size=7.5, weight=weight, zorder=1,
        )  # fmt: skip
    return figure


def _colour(standings: Standings, entry: Entry) -> str:
    if entry.standing != "ranked":
        return MUTED
    return VERMILION if entry.method == standings.reference else BLUE

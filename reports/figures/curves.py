"""A metric along an option of the data set."""

from collections.abc import Sequence
from itertools import cycle
from math import nan

import seaborn as sns
from matplotlib.figure import Figure

from cuvbench.core.leaderboard import Standings
from cuvbench.reports.figures.scales import plotted, plotted_title, scale_axis
from cuvbench.reports.figures.style import INK, MARKERS, MUTED, PALETTE, canvas, shorten


def curve_plot(option: str, series: Sequence[tuple[object, Standings]], metric: str) -> Figure:
    """A line for each method, broken where it has no result or is flagged."""
    methods = sorted({entry.method for _, standings in series for entry in standings.entries})
    numbers = [value for value, _ in series if isinstance(value, int | float)]
    places = numbers if len(numbers) == len(series) else list(range(len(series)))
    figure, axes = canvas(max(3.0, 0.5 + 0.17 * len(methods)))
    seen: list[float] = []
    lines = {}
    for method, colour, marker in zip(methods, cycle((*PALETTE, INK)), cycle(MARKERS), strict=False):
        found = {
            place: plotted(metric, entry.metrics[metric])
            for place, (_, standings) in zip(places, series, strict=True)
            for entry in standings.measured(metric)
            if entry.method == method
        }
        if not found:
            continue
        x, y = zip(
            *((place, value) for place, summary in found.items() for value in summary.values.values()), strict=True
        )
        sns.scatterplot(x=x, y=y, color=colour, s=7, alpha=0.5, linewidth=0, ax=axes)
        means = [found[place].mean if place in found else nan for place in places]
        (lines[method],) = axes.plot(places, means, color=colour, marker=marker, markersize=4, linewidth=1.3)
        bands = [(found[place].interval if place in found else None) or (nan, nan) for place in places]
        lows, highs = zip(*bands, strict=True)
        axes.fill_between(places, lows, highs, color=colour, alpha=0.08, linewidth=0)
        seen += y
    floors = [s[s.reference].metrics.get(f"noise_floor/{metric}") if s.reference else None for _, s in series]
    if any(floors):
        (lines["noise floor"],) = axes.plot(places, [one.mean if one else nan for one in floors], ":", color=MUTED)
        seen += [one.mean for one in floors if one]
    if seen:
        scale_axis(axes, "y", seen)
        figure.legend(
            lines.values(), [shorten(method, 22) for method in lines], loc="outside right center", fontsize=7.5
        )
    axes.set_xticks(places, [shorten(str(value), 12) for value, _ in series])
    axes.set(xlabel=option, title=plotted_title(metric))
    return figure

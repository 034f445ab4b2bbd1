"""Accuracy against each gap, along a method's swept options."""

from collections import defaultdict
from itertools import cycle
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cuvbench.core.metric_registry import GAPS, describe
from cuvbench.core.results.leaderboard import Setting
from cuvbench.core.results.measure import ACCURACY, Measure
from cuvbench.reports.figures.scales import tick_format
from cuvbench.reports.figures.style import INK, MARKERS, PALETTE, WIDTH, shorten

_MOST_LINES = len(PALETTE)
_LEAST_SPAN = 0.02
"""Of an axis. On a shorter one, a hundredth of a point would look like a trade-off."""


def measured_gaps(settings: list[Setting]) -> list[str]:
    return [gap for gap in GAPS if all(gap in setting.summaries for setting in settings)]


def settings_plot(method: str, settings: list[Setting]) -> Figure:
    """A line runs along the option with the most values, each of which has a shape. The other options give colours."""
    values = {key: list(dict.fromkeys(_spell(one.options[key]) for one in settings)) for key in settings[0].options}
    along = max(values, key=lambda key: len(values[key]))
    if all(isinstance(setting.options[along], int | float) for setting in settings):
        settings = sorted(settings, key=lambda setting: setting.options[along])
    shapes = dict(zip(dict.fromkeys(_spell(one.options[along]) for one in settings), cycle(MARKERS)))
    lines = defaultdict(list)
    for setting in settings:
        others = ", ".join(f"{key} = {_spell(value)}" for key, value in setting.options.items() if key != along)
        lines[others].append(setting)
    colours = dict(zip(lines, cycle(PALETTE)))

    keys = {f"{along} = {value}": _key(INK, marker=shape, linestyle="") for value, shape in shapes.items()}
    if 1 < len(lines) <= _MOST_LINES:
        keys |= {others: _key(colour) for others, colour in colours.items()}
    names = [shorten(name, 56) for name in keys]
    columns = max(1, min(4, 66 // (max(map(len, names)) + 6)))
    figure = Figure((WIDTH, 2.1 + 0.17 * -(-len(keys) // columns)), layout="constrained")
    gaps = measured_gaps(settings)
    panels = figure.subplots(1, len(gaps), sharey=True, squeeze=False)[0]
    for axes, gap in zip(panels, gaps, strict=True):
        for others, own in lines.items():
            _line(axes, gap, own, colours[others], [shapes[_spell(setting.options[along])] for setting in own])
        axes.margins(0.15)
        axes.set_xlim(0, max(axes.get_xlim()[1], _LEAST_SPAN))
        axes.xaxis.set(major_locator=MaxNLocator(3, steps=[1, 2, 5, 10]), major_formatter=tick_format(Measure(gap)))
        axes.set_xlabel(f"{describe(gap).heading} ↓")
    low, high = panels[0].get_ylim()
    pad = max(_LEAST_SPAN - (high - low), 0) / 2
    panels[0].set_ylim(low - pad, high + pad)
    panels[0].yaxis.set(major_locator=MaxNLocator(4, steps=[1, 2, 5, 10]), major_formatter=tick_format(ACCURACY))
    panels[0].set_ylabel("Accuracy ↑")
    figure.suptitle(shorten(method, 50), x=0.01, ha="left", fontsize=10, fontweight="bold")
    figure.legend(keys.values(), names, loc="outside lower center", ncols=columns, fontsize=9, columnspacing=1)
    return figure


def _line(axes: Axes, gap: str, settings: list[Setting], colour: str, shapes: list[str]) -> None:
    points = [(setting.summaries[gap].mean, setting.summaries["accuracy"].mean) for setting in settings]
    axes.plot(*zip(*points, strict=True), color=colour, linewidth=1)
    for point, setting, shape in zip(points, settings, shapes, strict=True):
        across, up = (setting.summaries[metric].margin or 0 for metric in (gap, "accuracy"))
        axes.errorbar(*point, xerr=across, yerr=up, fmt="none", ecolor=colour, elinewidth=0.6, alpha=0.5)
        fill = colour if setting.chosen else "white"
        axes.plot(*point, marker=shape, markersize=5, color=colour, markerfacecolor=fill, zorder=3)


def _key(colour: str, **look: Any) -> Line2D:
    return Line2D([], [], color=colour, markersize=5, markerfacecolor="white", **look)


def _spell(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)

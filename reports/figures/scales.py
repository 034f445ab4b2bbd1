"""How a metric is laid along an axis."""

from math import floor, log10
from typing import Literal

from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator

from cuvbench.core.metric_registry import FLIPS
from cuvbench.core.results.leaderboard import is_percent
from cuvbench.core.results.measure import Measure

_WIDE, _WIDE_SHARES = 15, 50
"""Values that span such a ratio get a logarithmic axis."""


def axis_title(measure: Measure) -> str:
    label = "Answers that flip" if measure.shown is FLIPS else measure.shown.title
    if measure.topic:
        label = measure.label
    return label + {"high": " ↑", "low": " ↓"}.get(measure.shown.best or "", "")


def tick_format(measure: Measure) -> FuncFormatter:
    if is_percent(measure):
        return FuncFormatter(lambda share, _: f"{100 * share:.4g}%")
    return FuncFormatter(lambda value, _: f"{value:.4g}".replace("e-0", "e-"))


def scale_axis(
    axes: Axes, which: Literal["x", "y"], values: list[float], measure: Measure, *, from_zero: bool = False
) -> None:
    """Fit the axis to `values`. Intervals that reach further are cut off."""
    low, high = min(values), max(values)
    least = min((value for value in values if value > 0), default=high)
    axis = axes.xaxis if which == "x" else axes.yaxis
    if low >= 0 and high > (_WIDE_SHARES if is_percent(measure) else _WIDE) * least:
        decade = 10.0 ** floor(log10(max(least, high * 1e-6)))
        # Linear below the first decade, so that zero has a place.
        getattr(axes, f"set_{which}scale")("symlog", linthresh=decade, linscale=0.3)
        limits = (low / 1.5 if low >= decade else 0, high * 1.5)
        steps = (1, 3) if high < (30 * least if which == "x" else 1000 * decade) else (1,)
        ticks = [step * decade * 10**power for power in range(9) for step in steps]
        is_cramped = which == "x" and not limits[0]  # the first tick would touch the zero
        axis.set_major_locator(FixedLocator([0, *ticks[1:]] if is_cramped else [0, *ticks]))
    else:
        axis.set_major_locator(MaxNLocator(4 if which == "x" else 5, steps=[1, 2, 5, 10]))
        pad = 0.08 * (high - low or abs(high) or 1)
        limits = (0 if from_zero or 0 <= low < pad else low - pad, high + pad)
    axis.set_major_formatter(tick_format(measure))
    axis.set_minor_locator(NullLocator())
    axes.set(**{f"{which}lim": limits})

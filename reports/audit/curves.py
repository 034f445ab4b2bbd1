"""An audit's plots: gaps along the threshold, calibration, and scores along an attribute."""

from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np

from cuvbench.core.audit import Curve
from cuvbench.core.metric_names import describe
from cuvbench.reports.figures.style import MARKERS, MUTED, PALETTE, canvas, shorten, style, to_png

_MOST_LINES = 8
_AXES = {
    "threshold": ("Gaps by {}, at other thresholds", "threshold on the score", "gap, with its 95% interval"),
    "calibration": ("Calibration by {}", "mean score", "share that is positive"),
    "sweep": ("The score along {}", "value that the attribute is set to", "mean score, with its 95% interval"),
}


class Plot(NamedTuple):
    model: str
    kind: str
    subject: str
    title: str
    png: bytes


def draw_curves(curves: Sequence[Curve]) -> list[Plot]:
    """Draw those that have few enough lines to be read. The tables hold the rest."""
    with style():
        return [_draw(curve) for curve in curves if len(curve.lines) <= _MOST_LINES]


def _draw(curve: Curve) -> Plot:
    figure, axes = canvas(3.0)
    title, across, up = _AXES[curve.kind]
    title = title.format(shorten(curve.subject))
    if curve.kind == "calibration":
        axes.plot([0, 1], [0, 1], color=MUTED, linewidth=0.8, linestyle="--")
    lines = []
    for points, colour, marker in zip(curve.lines.values(), cycle(PALETTE), MARKERS, strict=False):
        x, y, low, high = np.transpose(points)
        lines += axes.plot(x, y, color=colour, marker=marker, markersize=3, linewidth=1.2)
        axes.fill_between(x, low, high, color=colour, alpha=0.12, linewidth=0)
    if curve.ticks:
        axes.set_xticks(range(len(curve.ticks)), [shorten(tick, 12) for tick in curve.ticks])
    axes.set(title=title, xlabel=across, ylabel=up, ylim=(0, None) if curve.kind == "threshold" else (-0.02, 1.02))
    names = [describe(name).label if curve.kind == "threshold" else shorten(name, 20) for name in curve.lines]
    figure.legend(lines, names, loc="outside lower center", ncols=3, columnspacing=1)
    return Plot(curve.model, curve.kind, curve.subject, title, to_png(figure))

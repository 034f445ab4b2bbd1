"""Names beside a plot, each tied to its point, in place of a legend."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Annotation
from scipy.optimize import isotonic_regression

from cuvbench.reports.figures.style import FAINT, INK, MUTED

LINE = 0.17
"""Inches for each name."""
_MARGINS = 0.8
"""Inches of a figure's height that its title and its lower axis take."""


class Label(NamedTuple):
    text: str
    point: tuple[float, float]
    colour: str = INK
    bold: bool = False


def label_points(axes: Axes, labels: Sequence[Label]) -> None:
    """Set the names right of the axes, as near the heights of their points as they can be without overlapping."""
    for label, height in _placed(axes, labels):
        _tie(axes, label, (1.07, height))


def label_ends(axes: Axes, labels: Sequence[Label]) -> None:
    """Name lines that stop short where they stop. A tie to the margin would look like the rest of the line."""
    for label, height in _placed(axes, labels):
        axes.plot(*label.point, "x", color=label.colour, markersize=6, zorder=4)
        across = (axes.transData + axes.transAxes.inverted()).transform(label.point)[0]
        text = _tie(axes, label, (across + 0.07, height))
        text.set(bbox={"fc": "white", "ec": "none", "pad": 0.5, "alpha": 0.85}, zorder=5)


def _placed(axes: Axes, labels: Sequence[Label]) -> list[tuple[Label, float]]:
    labels = sorted(labels, key=lambda label: label.point[1])
    axes.get_xlim()  # settles limits that are still automatic
    to_axes = axes.transData + axes.transAxes.inverted()
    step = LINE / (axes.figure.bbox.height / axes.figure.dpi - _MARGINS)
    heights = [to_axes.transform(label.point)[1] for label in labels]
    return list(zip(labels, spread(heights, step), strict=True)) if labels else []


def _tie(axes: Axes, label: Label, place: tuple[float, float]) -> Annotation:
    colour = FAINT if label.colour in (INK, MUTED) else label.colour
    return axes.annotate(
        label.text,
        label.point,
        place,
        textcoords="axes fraction",
        va="center",
        annotation_clip=False,
        color=MUTED if label.colour == MUTED else INK,
        fontweight="bold" if label.bold else "normal",
        arrowprops={"arrowstyle": "-", "color": colour, "lw": 0.7, "ls": ":", "relpos": (0, 0.5), "patchA": None},
    )


def spread(heights: Sequence[float], step: float) -> list[float]:
    """Move rising heights as little as possible, so that they are `step` apart and between 0 and 1."""
    offsets = min(step, 1 / max(len(heights) - 1, 1)) * np.arange(len(heights))
    return (isotonic_regression(np.asarray(heights) - offsets).x.clip(0, 1 - offsets[-1]) + offsets).tolist()

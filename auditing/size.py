"""The scale on which a gap is called small, moderate or large. Both ends of its interval are graded."""

from bisect import bisect_right

from cuvbench.core.results.verdict import GRADES, Size

POINTS = (0.05, 0.15)
RATIOS = (1.25, 2.0)
"""Where moderate and large begin. The first ratio is the four-fifths rule's."""


def grade(low: float, high: float, scale: tuple[float, float] = POINTS) -> Size:
    return Size(least=GRADES[bisect_right(scale, low)], most=GRADES[bisect_right(scale, high)])

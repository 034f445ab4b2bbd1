"""The test set's own noise, which more seeds do not shrink."""

from dataclasses import replace
from math import hypot

import numpy as np

from cuvbench.core.metric_registry import ALPHA
from cuvbench.core.results.leaderboard import DECIDED, Comparison, Entry, is_percent
from cuvbench.core.results.measure import Measure
from cuvbench.core.results.run import Benchmark
from cuvbench.evaluation.tally import exact_limits


def allow_for_sampling(
    test: Comparison, first: Entry, second: Entry, measure: Measure, benchmark: Benchmark
) -> Comparison:
    """A method that scores the same on every seed is one model, measured once.

    Its seeds agree because they are copies, and the test over seeds takes that for precision. So its lead, or its loss,
    must also be more than the draw of the test images explains.
    """
    is_single = any(entry.summaries[measure].is_constant for entry in (first, second))
    if is_single and test.verdict in DECIDED and is_within_noise(first, second, measure, benchmark):
        return replace(test, verdict="within the test set's noise")
    return test


def is_within_noise(first: Entry, second: Entry, measure: Measure, benchmark: Benchmark) -> bool:
    """Whether Newcombe's interval for the difference holds zero. False where the run gives no way to tell.

    It takes the two methods' errors to be independent. They tend to err on the same images, so it is on the wide side.
    """
    lower, upper = sorted((first, second), key=lambda entry: entry.summaries[measure].mean)
    below, above = _interval(lower, measure, benchmark), _interval(upper, measure, benchmark)
    if not below or not above:
        return False
    low, high = lower.summaries[measure].mean, upper.summaries[measure].mean
    return high - low <= hypot(below[1] - low, high - above[0])


def _interval(entry: Entry, measure: Measure, benchmark: Benchmark) -> tuple[float, float] | None:
    """The one that the run stored, or else that of a plain share of the test images, or of an average cell."""
    low, high = map(entry.summaries.get, (measure.part("low"), measure.part("high")))
    if low and high:
        return low.mean, high.mean
    share, images = entry.summaries[measure].mean, benchmark.sizes.get("test")
    if not (images and is_percent(measure) and 0 <= share <= 1):
        return None
    if measure.definition.scope == "groups":  # runs of version 0.2 stored no interval for the worst group
        images = max(images // (2 * max(len(benchmark.groups), 1)), 1)
    lows, highs = exact_limits(np.array([share]), np.array([images], float), ALPHA)
    return float(lows[0]), float(highs[0])

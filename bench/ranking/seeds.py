"""Statistics over seeds: t-intervals, and paired tests with Holm's correction."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from math import isclose, sqrt
from statistics import fmean

import numpy as np
from scipy.special import nctdtr, stdtr, stdtrit

from cuvbench.core.metric_registry import ALPHA
from cuvbench.core.results.leaderboard import MOST_SEEDS, POWER, Comparison, Significance, Summary


def summarize(values: Mapping[int, float]) -> Summary:
    """The mean of each seed's value, with its t-interval."""
    error = _standard_error(list(values.values()))
    margin = float(stdtrit(len(values) - 1, 1 - ALPHA / 2)) * error if error else None
    return Summary(dict(sorted(values.items())), fmean(values.values()), margin)


def compare(pairs: Sequence[tuple[Summary, Summary]], best: str | None, judge_error: float = 0.0) -> list[Comparison]:
    """Test each pair on the seeds that both have, so that all of them together have a false alarm rate of `ALPHA`.

    `best` is "high", "low", or None where neither way is better. A difference below `judge_error` is never a win.
    """
    differences = [_subtract(first, second) for first, second in pairs]
    tested = {at: _p_value(difference) for at, difference in enumerate(differences) if len(difference.values) > 1}
    p_values = dict(zip(tested, holm(list(tested.values())), strict=True))

    def conclude(difference: Summary, p_value: float | None) -> Comparison:
        if p_value is None:
            return Comparison(difference, "untested")
        if abs(difference.mean) < judge_error:
            return Comparison(difference, "within the judge's error", p_value)
        if p_value >= ALPHA:
            return Comparison(difference, "not distinguished", p_value, seeds_needed(difference, ALPHA / len(tested)))
        direction: Significance = "better" if (difference.mean > 0) == (best == "high") else "worse"
        return Comparison(difference, direction if best else "different", p_value)

    return [conclude(difference, p_values.get(at)) for at, difference in enumerate(differences)]


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, in the order given."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)].tolist()


def seeds_needed(difference: Summary, alpha: float) -> int | None:
    """The seeds with which a test at `alpha` would have `POWER`, if the mean and the spread are as measured."""
    seeds = len(difference.values)
    spread = _standard_error(list(difference.values.values())) * sqrt(seeds)

    def is_enough(count: int) -> bool:
        if not spread:
            return _sign_test(difference.mean, count) < alpha
        missed = nctdtr(count - 1, abs(difference.mean) / spread * sqrt(count), stdtrit(count - 1, 1 - alpha / 2))
        return not missed > 1 - POWER  # far out in the tail, where a miss is impossible, scipy answers NaN

    needed = bisect_left(range(MOST_SEEDS + 1), True, lo=min(seeds, MOST_SEEDS) + 1, key=is_enough)
    return needed if needed <= MOST_SEEDS else None


def _subtract(first: Summary, second: Summary) -> Summary:
    shared = {seed: value - second.values[seed] for seed, value in first.values.items() if seed in second.values}
    return summarize(shared) if shared else Summary({}, first.mean - second.mean, None)


def _standard_error(values: list[float]) -> float:
    """Zero where values differ only by rounding, which would otherwise pass for overwhelming evidence."""
    if isclose(min(values), max(values), rel_tol=1e-9, abs_tol=1e-15):
        return 0.0
    mean = fmean(values)
    return sqrt(fmean([(value - mean) ** 2 for value in values]) / (len(values) - 1))


def _p_value(difference: Summary) -> float:
    """The paired t-test. Where every seed gives the same difference it has no spread to go by, so only signs count."""
    seeds, error = len(difference.values), _standard_error(list(difference.values.values()))
    return float(2 * stdtr(seeds - 1, -abs(difference.mean) / error)) if error else _sign_test(difference.mean, seeds)


def _sign_test(difference: float, seeds: int) -> float:
    return 2.0 ** (1 - seeds) if abs(difference) > 1e-15 else 1.0

"""Estimates with intervals, and for gaps between groups noise floors and p-values, that hold for small groups.

Each rate gets Clopper–Pearson limits, and each pair's difference an interval by the method of variance estimates
recovery (Newcombe, 1998). A bootstrap would not do: the largest of several differences is biased away from zero.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from math import ceil, floor, inf, log10

import numpy as np
from scipy.special import stdtrit

from cuvbench.core.metric_registry import ALPHA
from cuvbench.evaluation.people import count_people, scatter
from cuvbench.evaluation.tally import Floats, Integers, Mask, Tally

MARGIN = 0.8
"""The share of α that is spent, since combining two exact intervals is itself not exact."""

SMALLEST_P = 1e-12
_MOST_IMAGES = 10**9


@dataclass(frozen=True)
class Estimate:
    """A metric with its interval. Where it is undefined, everything is None and `note` says why."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    noise_floor: float | None = None
    """What a fair model would score on average, on groups of these sizes."""
    p_value: float | None = None
    note: str | None = None
    partial: "Estimate | None" = None
    """For an undefined metric, the same over the groups that have it. That can show a breach, and nothing else."""
    projection: Callable[[float], tuple[float, float]] | None = field(default=None, compare=False, repr=False)

    def interval(self, scale: float) -> tuple[float, float]:
        """The interval that `scale` times as many images would give, at the same rates."""
        if self.projection:
            return self.projection(scale)
        value, *limits = np.array([self.value, self.low, self.high], dtype=float)
        low, high = value + (np.array(limits) - value) / scale**0.5
        return low, high


def images_to_settle(settled: Callable[[float], bool], images: int) -> int | None:
    """The fewest images that would settle a question, rounded up to two digits. `settled` is asked of multiples."""
    few, enough = float(images), float(_MOST_IMAGES)
    if not settled(enough / images):
        return None
    while enough > 1.005 * few:
        middle = (few * enough) ** 0.5
        few, enough = (few, middle) if settled(middle / images) else (middle, enough)
    step = 10 ** max(floor(log10(enough)) - 1, 0)
    return ceil(enough / step) * step


def estimate_share(
    hits: Mask, clusters: Integers | None, alpha: float = ALPHA, weights: Floats | None = None
) -> Estimate:
    """The share of rows that are hits. Unequal `weights` cost precision, by Kish's formula."""
    tally = Tally.of_rows([(hits, np.ones_like(hits))], np.zeros(len(hits), np.int64), clusters)
    if weights is not None:
        size = tally.worth * weights.sum() ** 2 / np.square(weights).sum()
        tally = Tally.of_images(min(np.average(hits, weights=weights), 1) * size, size)

    def interval(scale: float) -> tuple[float, float]:
        low, high = tally.limits(alpha, scale)
        return low.item(), high.item()

    return Estimate(tally.rates.item(), *interval(1), projection=interval)


def estimate_mean(values: Floats, clusters: Integers, lowest: float, weights: Floats | None = None) -> Estimate:
    """The mean of values between `lowest` and 1, with a cluster-robust t-interval."""
    known = ~np.isnan(values)  # an image that was declined has no score
    if not known.any():
        return Estimate(0.0, lowest, 1.0)
    weights = np.ones(len(known)) if weights is None else weights
    values, clusters, weights = values[known], clusters[known], weights[known]
    mean, count = float(np.average(values, weights=weights)), count_people(clusters)
    if count < 2:
        return Estimate(mean, lowest, 1.0)
    error = (scatter(weights * (values - mean), clusters) * count / (count - 1)) ** 0.5 / weights.sum()
    margin = float(stdtrit(count - 1, 1 - ALPHA / 2) * error)
    return Estimate(mean, max(mean - margin, lowest), min(mean + margin, 1.0))


def estimate_mixture(hits: Mask, parts: Integers, shares: Floats, clusters: Integers | None) -> Estimate:
    """The mean of each part's share of hits, weighted by `shares`, which sum to 1. No part may be empty.

    The parts' distances to their limits are added in squares. One person may be in several parts, so with clusters the
    interval also spans a cluster-robust one.
    """
    tally = Tally.of_rows([(hits, np.ones_like(hits))], parts, clusters)
    value = min(float(tally.rates[0] @ shares), 1.0)
    weights = (shares / tally.totals[0])[parts]
    robust = None if clusters is None else estimate_mean(hits.astype(float), clusters, 0.0, weights)

    def interval(scale: float) -> tuple[float, float]:
        below, above = (float(np.linalg.norm((tally.rates - end) * shares)) for end in tally.limits(ALPHA, scale))
        low, high = robust.interval(scale) if robust else (value, value)
        return max(min(value - below, low), 0.0), min(max(value + above, high), 1.0)

    return Estimate(value, *interval(1), projection=interval)


def estimate_gap(tally: Tally, seed: int = 0) -> Estimate:
    """Estimate the largest difference between two groups in any of the tally's rates."""
    value, interval = float(largest_gap(tally.rates)), partial(gap_interval, tally, ALPHA)
    return Estimate(value, *interval(1), noise_floor(tally, seed), gap_p_value(tally), projection=interval)


def largest_gap(rates: Floats) -> Floats:
    """Reduce … × rates × groups to the largest gap, passing over groups that have no rate."""
    return np.fmax.reduce(np.fmax.reduce(rates, axis=-1) - np.fmin.reduce(rates, axis=-1), axis=-1)


def gap_interval(tally: Tally, alpha: float, scale: float = 1.0) -> tuple[float, float]:
    """The largest lower and the largest upper bound on any pair's absolute difference."""
    bounds = difference_bounds(tally, alpha, scale)
    return max(float(np.nanmax(bounds)), 0.0), min(-float(np.nanmin(bounds)), 1.0)


def difference_bounds(tally: Tally, alpha: float, scale: float = 1.0, other: Tally | None = None) -> Floats:
    """Rates × groups × groups: simultaneous lower bounds on one group's rate less another's, NaN on the diagonal.

    The second group's rate is taken from `other`, if that is given.
    """
    (first, low, _), (second, _, high) = _sides(tally, other, alpha, scale)
    bounds = first[:, :, None] - second[:, None] - np.hypot((first - low)[:, :, None], (high - second)[:, None])
    return np.where(np.eye(first.shape[1], dtype=bool), np.nan, bounds)


def ratio_interval(tally: Tally, alpha: float, scale: float = 1.0, other: Tally | None = None) -> tuple[float, float]:
    """Bound the lowest ratio between two groups' rates, by the same method (Donner and Zou, 2012)."""
    (first, low, _), (second, _, high) = _sides(tally, other, alpha, scale)
    product = first[:, :, None] * second[:, None]
    above, below = (low * (2 * first - low))[:, :, None], (high * (2 * second - high))[:, None]
    discriminant = product**2 - above * below
    root = product + np.sqrt(discriminant.clip(0))
    bounds = np.divide(above, root, out=np.zeros_like(root), where=root > 0)
    bounds = bounds[~np.eye(first.shape[1], dtype=bool) & ~np.isnan(product)]
    return float(bounds.min()), 1 / max(float(bounds.max()), 1.0)


def highest_ratio(tally: Tally, alpha: float, scale: float = 1.0, other: Tally | None = None) -> tuple[float, float]:
    """Bound the highest group's rate over the lowest's. With a group that may have no hits, it has no upper limit."""
    low, high = ratio_interval(tally, alpha, scale, other)
    return 1 / high, 1 / low if low else inf


def gap_p_value(tally: Tally) -> float:
    """The smallest α whose interval leaves out zero."""

    def excludes_zero(alpha: float) -> bool:
        return bool(np.nanmax(difference_bounds(tally, alpha)) > 0)

    if not excludes_zero(1.0):
        return 1.0
    if excludes_zero(SMALLEST_P):
        return SMALLEST_P
    low, high = SMALLEST_P, 1.0
    while high > 1.001 * low:
        middle = (low * high) ** 0.5
        low, high = (low, middle) if excludes_zero(middle) else (middle, high)
    return high


def noise_floor(tally: Tally, seed: int = 0) -> float:
    """The gap's mean when whole units are dealt to the groups at random."""
    return float(largest_gap(tally.permuted(seed)).mean())


def _sides(tally: Tally, other: Tally | None, alpha: float, scale: float) -> tuple[tuple[Floats, ...], ...]:
    """The rates and their two limits, for each side of a comparison."""
    sides = [(side.rates, *side.limits(_share(tally, alpha), scale)) for side in filter(None, (tally, other))]
    return sides[0], sides[-1]


def _share(tally: Tally, alpha: float) -> float:
    """The α of one rate's limits: an equal share for every pair of groups in every rate."""
    groups = (tally.totals > 0).sum(axis=1)
    return MARGIN * alpha / max(int((groups * (groups - 1) // 2).sum()), 1)

"""The gaps between groups that an audit's images show, and how large each one is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import NamedTuple

import numpy as np

from cuvbench.auditing.groupings import Grouping
from cuvbench.auditing.size import RATIOS, grade
from cuvbench.core.metric_registry import ALPHA, METRICS
from cuvbench.core.results.verdict import Size
from cuvbench.evaluation.intervals import difference_bounds, gap_interval, highest_ratio
from cuvbench.evaluation.metrics.groups import GroupRates
from cuvbench.evaluation.tally import Tally

TESTED = {
    "accuracy": "accuracy_gap",
    "true_positive_rate": "eo",
    "false_positive_rate": "fpr_gap",
    "selection_rate": "dp",
    "decline_rate": "decline_gap",
}
"""The rates that are compared, each with the metric of its gap."""
MOST_CITED = 3
_RARE = 0.01


class RateTest(NamedTuple):
    """One rate, compared across the groups of one column."""

    grouping: Grouping
    rates: GroupRates
    rate: str

    @property
    def tally(self) -> Tally:
        """A rate of right answers is turned into that of the errors."""
        tally = self.rates.tallies[self.rate]
        return tally.opposite() if METRICS[self.rate].best == "high" else tally

    @property
    def follows_labels(self) -> bool:
        """Whether it is a selection rate, in which the labels themselves may differ."""
        return self.rate == "selection_rate" and "base_rate" in self.rates.tallies

    @property
    def highest(self) -> float:
        """The largest gap that the images allow, not counting one that may only follow the labels."""
        return 0 if self.follows_labels else gap_interval(self.tally, ALPHA)[1]


@dataclass(frozen=True, eq=False)
class Gap:
    """A difference between two groups that is more than chance explains."""

    test: RateTest
    row: int
    upper: int
    lower: int
    weight: float
    """What it is ranked by. Among an intersection's many small groups, that is its lower limit."""

    @cached_property
    def rates(self) -> tuple[float, float]:
        high, low = self.test.tally.rates[self.row, [self.upper, self.lower]].tolist()
        return high, low

    @property
    def label_rates(self) -> list[float]:
        """For a gap in selection: the shares of the two groups that are labelled with that answer."""
        rates = self.test.rates
        return rates.base_rates(rates.counts.positives(self.test.rate)[self.row])[[self.upper, self.lower]].tolist()

    @cached_property
    def points(self) -> tuple[float, float, float]:
        """The gap and its interval. Of a gap in selection, only what exceeds that of the labels counts."""
        bounds = difference_bounds(self.test.tally, ALPHA)[self.row]
        figures = np.array(
            [np.subtract(*self.rates), bounds[self.upper, self.lower], -bounds[self.lower, self.upper]],
        )
        allowed = max(np.subtract(*self.label_rates), 0) if self.test.follows_labels else 0
        value, low, high = np.clip(figures - allowed, 0, 1).tolist()
        return value, low, high

    @cached_property
    def ratio(self) -> tuple[float, float, float] | None:
        """The higher rate over the lower with its interval, where that grades the gap higher than its points do.

        It is asked of rare events, which are never many points apart, and of selection without labels.
        """
        (high, low), tally = self.rates, self.test.tally
        if self.test.follows_labels or (low >= _RARE and self.test.rate != "selection_rate"):
            return None
        pair = np.ix_([self.row], [self.upper, self.lower])
        both = replace(tally, units=tally.units[pair], effects=None if tally.effects is None else tally.effects[pair])
        groups = int((tally.totals > 0).sum(axis=1).max())
        least, most = highest_ratio(both, ALPHA / (len(tally.totals) * groups * (groups - 1) / 2))
        if grade(least, most, RATIOS).rank <= grade(*self.points[1:]).rank:
            return None
        return high / low if low else inf, least, most

    @cached_property
    def size(self) -> Size:
        return grade(*self.ratio[1:], RATIOS) if self.ratio else grade(*self.points[1:])


def find_gaps(tests: Sequence[RateTest], alpha: float) -> list[Gap]:
    """The largest gap of each test that shows one, largest first."""
    gaps = []
    for test in tests:
        tally = test.tally
        bounds, rates = difference_bounds(tally, alpha), tally.rates
        weights = bounds if test.grouping.crossed else rates[:, :, None] - rates[:, None]
        if test.follows_labels:
            # A model that errs alike in all groups selects them as their labels differ. Only more than that is unfair.
            labelled = np.isin(test.rates.counts.positives(test.rate), test.rates.counts.positives("base_rate"))
            allowed = np.zeros_like(bounds)
            allowed[labelled] = np.maximum(-difference_bounds(test.rates.tallies["base_rate"], alpha).swapaxes(1, 2), 0)
            bounds = bounds - allowed
        if (bounds > 0).any():
            place = np.unravel_index(np.where(bounds > 0, weights, -1).argmax(), bounds.shape)
            gaps.append(Gap(test, int(place[0]), int(place[1]), int(place[2]), round(weights[place], 9)))
    return sorted(gaps, key=lambda gap: -gap.weight)


def foremost(gaps: list[Gap]) -> list[Gap]:
    """The gravest gap in errors, then each column's largest before the second of any, and intersections last."""
    if not gaps:
        return []
    first = max(gaps, key=lambda gap: (not gap.test.follows_labels, gap.size.rank, not gap.test.grouping.crossed))
    gaps = sorted(gaps, key=lambda gap: (gap is not first, gap.test.follows_labels))
    seen = [sum(other.test.rates is gap.test.rates for other in gaps[:index]) for index, gap in enumerate(gaps)]
    place = [
        before + len(TESTED) if gap.test.grouping.crossed and index > 0 else before
        for index, (gap, before) in enumerate(zip(gaps, seen, strict=True))
    ]
    return [gaps[index] for index in np.argsort(place, kind="stable")[:MOST_CITED]]

"""One classifier less another, on the same images. What the two do alike cancels, so small differences show.

A rate differs by the share of images that it gains, less the share that it loses, and each share has exact limits.
A gap is the largest of several differences between groups, and is bounded through those. Any other metric gets a
jackknife, which leaves out one block of clusters at a time.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from cuvbench.core.metric_registry import ALPHA, CONSISTENCY, EFFECT, METRICS
from cuvbench.core.selection import Coded
from cuvbench.evaluation.classifier_scores import ClassifierScores
from cuvbench.evaluation.intervals import MARGIN, Estimate, difference_bounds, gap_interval
from cuvbench.evaluation.metrics.consistency import Consistency
from cuvbench.evaluation.metrics.groups import OF_ALL_CLASSES, GroupRates
from cuvbench.evaluation.metrics.ranking import SCORE_METRICS, auroc_tally
from cuvbench.evaluation.predictions import Answers, Predictions
from cuvbench.evaluation.tally import Floats, Mask, Tally

_BLOCKS = 30
_PAIRED_SHARE = 0.7  # of α, for the bounds that use the pairing; the rest is for each classifier's own
_GROUP_RATES = ("accuracy", "selection_rate", "true_positive_rate", "false_positive_rate", "decline_rate")

Bounds = Callable[[float], tuple[Floats, Floats]]
"""From α to the lower and upper limits."""


class Difference(NamedTuple):
    column: str | None
    group: str | None
    metric: str
    value: float
    limits: Callable[[float], tuple[float, float]]


@dataclass(frozen=True)
class Shift:
    """Differences of any shape, such as rates × groups."""

    values: Floats
    limits: Bounds

    @classmethod
    def of_shares(cls, gained: Floats, lost: Floats, gained_limits: Bounds, lost_limits: Bounds) -> "Shift":
        """By the method of variance estimates recovery. An image is never both gained and lost."""
        opposition = np.sqrt(gained * lost / np.maximum((1 - gained) * (1 - lost), 1e-12)).clip(max=1)

        def limits(alpha: float) -> tuple[Floats, Floats]:
            (least_gain, most_gain), (least_loss, most_loss) = gained_limits(alpha), lost_limits(alpha)
            down, up = (
                np.sqrt(one**2 + other**2 + 2 * opposition * one * other)
                for one, other in ((gained - least_gain, most_loss - lost), (most_gain - gained, lost - least_loss))
            )
            return gained - lost - down, gained - lost + up

        return cls(gained - lost, cache(limits))

    def at(self, *place: int) -> tuple[float, Callable[[float], tuple[float, float]]]:
        return float(self.values[place]), lambda alpha: (
            float(self.limits(alpha)[0][place]),
            float(self.limits(alpha)[1][place]),
        )

    def reversed(self) -> "Shift":
        return Shift(-self.values, lambda alpha: (-self.limits(alpha)[1], -self.limits(alpha)[0]))


@dataclass(frozen=True)
class PairedScores:
    """`first` less `second`."""

    first: ClassifierScores
    second: ClassifierScores

    @property
    def identical(self) -> bool:
        """Whether the two gave the same answers and scores for every image and every counterfactual."""

        def answers(scores: ClassifierScores) -> Sequence[object]:
            edits: list[Answers | Predictions] = [own.pairs.after for own in scores.consistency.values()]
            changed = [change.predictions.classes for change in scores.changes]
            edits.append(scores.predictions)
            return [*(part for one in edits for part in (one.classes, one.scores)), *changed]

        one, other = answers(self.first), answers(self.second)
        return len(one) == len(other) and all(map(_same, one, other))

    def differences(self) -> Iterator[Difference]:
        """For every metric that both have: over all images, for each column, and for each group's rates."""
        identical = self.identical
        for found in (*self._overall(), *(one for column in self.first.rates for one in self._by_column(column))):
            if np.isfinite(found.value):
                yield found._replace(limits=lambda _: (0.0, 0.0)) if identical else found

    def _overall(self) -> Iterator[Difference]:
        everyone = Coded(np.zeros(len(self.first.predictions.classes), np.int64), ("",))
        rates = GroupRates(self.first.predictions, everyone), GroupRates(self.second.predictions, everyone)
        for name in self._shared(self.first.overall, self.second.overall):
            if name in _GROUP_RATES:
                yield Difference(None, None, name, *self._rate(*rates, name).at(0, 0))
            elif name in SCORE_METRICS:
                yield Difference(None, None, name, *self._jackknife(partial(_score_metric, name)).at(0))
            else:
                yield Difference(None, None, name, *_unpaired(self.first.overall[name], self.second.overall[name]))

    def _by_column(self, column: str) -> Iterator[Difference]:
        first, second = self.first.rates[column], self.second.rates[column]
        shift = cache(partial(self._rate, first, second))
        for name in self._shared(self.first.metrics[column], self.second.metrics[column]):
            if name not in self.first.overall and METRICS[name].best and name != "placebo_consistency":
                yield Difference(column, None, name, *self._metric(column, name, shift))
        two_classes = len(first.counts.class_names) == len(second.counts.class_names) == 2
        for rate in (rate for rate in (*_GROUP_RATES, "precision") if rate in first.tallies and rate in second.tallies):
            for at, group in enumerate(first.counts.group_names) if two_classes or rate in OF_ALL_CLASSES else ():
                yield Difference(column, group, rate, *shift(rate).at(0, at))

    def _metric(
        self, column: str, name: str, shift: Callable[[str], Shift]
    ) -> tuple[float, Callable[[float], tuple[float, float]]]:
        pair = (self.first, self.second)
        one, other = (scores.metrics[column][name] for scores in pair)
        value, rates = (one.value or 0) - (other.value or 0), [scores.rates[column] for scores in pair]
        if name == CONSISTENCY:
            return _consistency(self.first.consistency[column], self.second.consistency[column]).at()
        if METRICS[name].scope == "pairs":
            return self._jackknife(partial(_pair_metric, column, name)).at(0)
        if name == "auroc_gap":
            shifts, tallies = self._jackknife(partial(_aurocs, column)), [scores.aurocs(column) for scores in pair]
            return value, partial(_gap_limits, shifts, tallies[0], tallies[1])
        classes = [(own.counts.class_names, own.counts.positives("selection_rate").tolist()) for own in rates]
        if classes[0] != classes[1]:
            return _unpaired(one, other)
        if name == "selection_rate_ratio":
            return self._jackknife(partial(_selection_ratio, column)).at(0)
        if name == "worst_group_accuracy":
            cells = [shift("true_positive_rate")] + [shift("false_positive_rate").reversed()] * (
                len(rates[0].counts.class_names) == 2
            )
            return value, partial(_least_limits, _stack(cells), rates[0].cell_accuracies, rates[1].cell_accuracies)
        tallies = [Tally.stack([own.tallies[rate] for rate in METRICS[name].rates]) for own in rates]
        return value, partial(_gap_limits, _stack(list(map(shift, METRICS[name].rates))), tallies[0], tallies[1])

    def _rate(self, first: GroupRates, second: GroupRates, rate: str) -> Shift:
        """Rates × groups. A rate of different images in the two, such as precision, gets the jackknife."""
        masks = list(zip(first.masks(rate), second.masks(rate), strict=False))
        if not all(np.array_equal(one[1], other[1]) for one, other in masks):
            return self._jackknife_rates(first, second, rate)
        gained = first.tally([(one & ~other, base) for (one, base), (other, _) in masks])
        lost = first.tally([(other & ~one, base) for (one, base), (other, _) in masks])
        return Shift.of_shares(gained.rates, lost.rates, gained.limits, lost.limits)

    def _jackknife_rates(self, first: GroupRates, second: GroupRates, rate: str) -> Shift:
        own = {id(self.first): first, id(self.second): second}
        masks = {key: list(rates.masks(rate)) for key, rates in own.items()}

        def rates(scores: ClassifierScores, kept: Mask) -> Floats:
            return own[id(scores)].tally([(hit, base & kept) for hit, base in masks[id(scores)]], clustered=False).rates

        return self._jackknife(rates, np.minimum(*(one.tallies[rate].effective_sizes for one in (first, second))))

    def _jackknife(self, measure: Callable[[ClassifierScores, Mask], Floats], sizes: Floats | None = None) -> Shift:
        """The error of one image each way is added, so that a few images on which the two agree settle nothing."""
        clusters = np.unique(
            self.first.predictions.clusters_of(np.arange(len(self.first.predictions.classes))), return_inverse=True
        )[1]
        count = min(_BLOCKS, int(clusters.max()) + 1)
        blocks = (np.random.default_rng(0).permutation(clusters.max() + 1) % count)[clusters]
        whole, *others = (
            measure(self.first, blocks != out) - measure(self.second, blocks != out) for out in range(-1, count)
        )
        unseen = 2 / np.maximum(clusters.max() + 1 if sizes is None else np.nan_to_num(sizes), 1) ** 2
        error = np.nan_to_num(np.sqrt((count - 1) * np.var(others, axis=0) + unseen), nan=1.0)

        def limits(alpha: float) -> tuple[Floats, Floats]:
            margin = stdtrit(max(count - 1, 1), 1 - MARGIN * alpha / 2) * error
            return np.maximum(whole - margin, -1), np.minimum(whole + margin, 1)

        return Shift(whole, limits)

    @staticmethod
    def _shared(one: dict[str, Estimate], other: dict[str, Estimate]) -> list[str]:
        return [name for name in METRICS if all(name in own and own[name].value is not None for own in (one, other))]


def _gap_limits(shift: Shift, first: Tally, second: Tally, alpha: float) -> tuple[float, float]:
    """Some pair of groups has the largest gap. The gap grew no more than that pair's, nor beyond its own limit."""

    def growth(own: Shift, one: Tally, other: Tally) -> float:
        low, high = own.limits(_PAIRED_SHARE * alpha)
        values, rest = own.values, (1 - _PAIRED_SHARE) * alpha
        paired = values[:, :, None] - values[:, None] + np.hypot((high - values)[:, :, None], (values - low)[:, None])
        unpaired = -difference_bounds(one, rest).swapaxes(1, 2) - gap_interval(other, rest)[0]
        return float(np.nanmax(np.minimum(paired, unpaired)))

    return max(-growth(shift.reversed(), second, first), -1.0), min(growth(shift, first, second), 1.0)


def _least_limits(shift: Shift, first: Tally, second: Tally, alpha: float) -> tuple[float, float]:
    """The same for the lowest of several rates."""

    def fall(own: Shift, one: Tally, other: Tally) -> float:
        rest = (1 - _PAIRED_SHARE) * alpha
        unpaired = one.limits(rest)[0] - np.nanmin(other.limits(rest / other.totals.size)[1])
        return float(np.nanmin(np.maximum(own.limits(_PAIRED_SHARE * alpha)[0], unpaired)))

    return fall(shift, first, second), -fall(shift.reversed(), second, first)


def _unpaired(one: Estimate, other: Estimate) -> tuple[float, Callable[[float], tuple[float, float]]]:
    """From the ends of the two intervals. They cannot be widened for a smaller α, so they never show a difference."""
    low, high = (one.low or 0) - (other.high or 0), (one.high or 0) - (other.low or 0)
    return (one.value or 0) - (other.value or 0), lambda alpha: (low, high) if alpha >= ALPHA else (-1.0, 1.0)


def _consistency(first: Consistency, second: Consistency) -> Shift:
    (images, one), (_, other) = (own.survivors(own.pairs.after) for own in (first, second))
    gained, lost = (partial(first.share, images, hits) for hits in (one & ~other, other & ~one))

    def limits(share: Callable[[float], Estimate], alpha: float) -> tuple[Floats, Floats]:
        return np.array(share(alpha).low), np.array(share(alpha).high)

    values = (np.array(share(ALPHA).value) for share in (gained, lost))
    return Shift.of_shares(next(values), next(values), partial(limits, gained), partial(limits, lost))


def _stack(shifts: list[Shift]) -> Shift:
    def limits(alpha: float) -> tuple[Floats, Floats]:
        low, high = map(np.concatenate, zip(*(shift.limits(alpha) for shift in shifts), strict=True))
        return low, high

    return Shift(np.concatenate([shift.values for shift in shifts]), limits)


def _same(one: object, other: object) -> bool:
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        return np.allclose(one, other, rtol=0, atol=1e-4, equal_nan=True)  # as two formats of one model agree
    return True


def _score_metric(name: str, scores: ClassifierScores, kept: Mask) -> Floats:
    assert scores.scored
    return np.array([getattr(scores.scored[kept[scores.order]], name)().value], float)


def _aurocs(column: str, scores: ClassifierScores, kept: Mask) -> Floats:
    assert scores.scored
    codes, names = scores.groups[column].occupied()
    codes = np.where(kept, codes, -1)[scores.order]
    return auroc_tally([scores.scored[codes == code] for code in range(len(names))]).rates


def _selection_ratio(column: str, scores: ClassifierScores, kept: Mask) -> Floats:
    rates = scores.rates[column]
    shares = rates.tally([(hit, base & kept) for hit, base in rates.masks("selection_rate")], clustered=False).rates
    return (shares.min(axis=1) / np.maximum(shares.max(axis=1), 1e-12))[shares.any(axis=1)].min(
        keepdims=True, initial=1
    )


def _pair_metric(column: str, name: str, scores: ClassifierScores, kept: Mask) -> Floats:
    own = scores.consistency[column]
    own = replace(own, pairs=own.pairs.take(kept[own.pairs.sources]))
    return np.array([(own.effect.estimate() if name == EFFECT else own.movement(own.pairs.after)).value], float)

"""One classifier less another, for every metric.

Rates and gaps have the intervals of `paired`, and AUROC has DeLong's variance. Any other metric gets a jackknife, which
leaves out one block of clusters at a time.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from cuvbench.core.metric_registry import ALPHA, CONSISTENCY, EFFECT, ERROR_RATIOS, METRICS
from cuvbench.core.selection import Coded
from cuvbench.evaluation.classifier_scores import ClassifierScores
from cuvbench.evaluation.intervals import Estimate
from cuvbench.evaluation.metrics.consistency import Consistency
from cuvbench.evaluation.metrics.groups import OF_ALL_CLASSES, GroupRates
from cuvbench.evaluation.metrics.ranking import SCORE_METRICS
from cuvbench.evaluation.paired import Bounded, Shift, gap_limits, least_limits, stack_shifts
from cuvbench.evaluation.people import are_pairs, scatter
from cuvbench.evaluation.predictions import Answers, Predictions
from cuvbench.evaluation.tally import Floats, Integers, Mask, Tally

_BLOCKS, _BLOCKS_IF_MANY, _MANY_ROWS, _MOST_CLASSES = 30, 10, 100_000, 20
_ROUNDING = 1e-4  # by which two formats of one model may differ
_NOT_COMPARED = ("placebo_consistency", *ERROR_RATIOS)
_GROUP_RATES = ("accuracy", "selection_rate", "true_positive_rate", "false_positive_rate", "decline_rate")


class Difference(NamedTuple):
    column: str | None
    group: str | None
    metric: str
    value: float
    limits: Callable[[float], tuple[float, float]]


@dataclass(frozen=True)
class PairedScores:
    """`first` less `second`."""

    first: ClassifierScores
    second: ClassifierScores

    @cached_property
    def identical(self) -> bool:
        """Whether the two gave the same answers and scores for every image and every counterfactual.

        Scores that nearly agree can still rank the images differently, so every metric must agree too.
        """

        def answers(scores: ClassifierScores) -> Sequence[object]:
            edits: list[Answers | Predictions] = [own.pairs.after for own in scores.consistency.values()]
            changed = [change.predictions.classes for change in scores.changes]
            edits.append(scores.predictions)
            return [*(part for one in edits for part in (one.classes, one.scores)), *changed]

        one, other = answers(self.first), answers(self.second)
        alike = len(one) == len(other) and all(map(_same, one, other))
        return alike and all(abs(found.value) <= _ROUNDING for found in self._measured)

    def differences(self) -> Iterator[Difference]:
        """For every metric that both have: over all images, for each column, and for each group's rates."""
        for found in self._measured:
            yield found._replace(limits=lambda _: (0.0, 0.0)) if self.identical else found

    def accuracy(self) -> Bounded:
        """That difference alone."""
        rates = (GroupRates.of_everyone(scores.predictions) for scores in (self.first, self.second))
        return self._rate(next(rates), next(rates), "accuracy").at(0, 0)

    @cached_property
    def _measured(self) -> list[Difference]:
        found = (*self._overall(), *(one for column in self.first.rates for one in self._by_column(column)))
        return [one for one in found if np.isfinite(one.value)]

    def _overall(self) -> Iterator[Difference]:
        everyone = Coded(np.zeros(len(self.first.predictions.classes), np.int64), ("",))
        rates = GroupRates.of_everyone(self.first.predictions), GroupRates.of_everyone(self.second.predictions)
        for name in self._shared(self.first.overall, self.second.overall):
            if name in _GROUP_RATES:
                yield Difference(None, None, name, *self._rate(*rates, name).at(0, 0))
            elif name == "auroc":
                yield Difference(None, None, name, *self._aurocs(everyone).at(0, 0))
            elif name == "worst_class_accuracy":
                value = (self.first.overall[name].value or 0) - (self.second.overall[name].value or 0)
                yield Difference(None, None, name, value, _worst_limits(*rates, partial(self._rate, *rates)))
            elif self._of_pairs:
                yield Difference(None, None, name, *_unpaired(self.first.overall[name], self.second.overall[name]))
            elif name == "balanced_accuracy":
                sizes = np.bincount(self.first.predictions.labels)
                fewest = min(sizes[sizes > 0].min() * np.count_nonzero(sizes), self._clusters.max() + 1)
                yield Difference(None, None, name, *self._refitted(_balanced_accuracy, int(fewest)).at(0))
            elif name in SCORE_METRICS:
                yield Difference(None, None, name, *self._refitted(partial(_score_metric, name)).at(0))
            else:
                yield Difference(None, None, name, *_unpaired(self.first.overall[name], self.second.overall[name]))

    def _by_column(self, column: str) -> Iterator[Difference]:
        first, second = self.first.rates[column], self.second.rates[column]
        shift = cache(partial(self._rate, first, second))
        for name in self._shared(self.first.metrics[column], self.second.metrics[column]):
            if name not in self.first.overall and METRICS[name].best and name not in _NOT_COMPARED:
                yield Difference(column, None, name, *self._metric(column, name, shift))
        two_classes = len(first.counts.class_names) == len(second.counts.class_names) == 2
        rates = _GROUP_RATES if self._of_pairs else (*_GROUP_RATES, "precision")
        for rate in (rate for rate in rates if rate in first.tallies and rate in second.tallies):
            if two_classes or rate in OF_ALL_CLASSES:
                for at, group in enumerate(first.counts.group_names):
                    yield Difference(column, group, rate, *shift(rate).at(0, at))

    def _metric(self, column: str, name: str, shift: Callable[[str], Shift]) -> Bounded:
        pair = (self.first, self.second)
        one, other = (scores.metrics[column][name] for scores in pair)
        value, rates = (one.value or 0) - (other.value or 0), [scores.rates[column] for scores in pair]
        if name == CONSISTENCY:
            return _consistency(self.first.consistency[column], self.second.consistency[column]).at()
        if METRICS[name].scope == "pairs":
            return self._refitted(partial(_pair_metric, column, name)).at(0)
        if name == "auroc_gap":
            shifts = self._aurocs(self.first.groups[column].occupied())
            return value, partial(gap_limits, shifts, self.first.aurocs(column), self.second.aurocs(column))
        classes = [(own.counts.class_names, own.counts.positives("selection_rate").tolist()) for own in rates]
        jackknifed = name in ("precision_gap", "selection_rate_ratio")  # which would take a pass for every class
        if classes[0] != classes[1] or (jackknifed and (self._of_pairs or len(classes[0][0]) > _MOST_CLASSES)):
            return _unpaired(one, other)
        if name == "selection_rate_ratio":
            shares = (own.leaving_out("selection_rate", self._blocks) for own in rates)
            return self._jackknife(np.subtract(*map(_lowest_ratio, shares)), int(self._clusters.max()) + 1).at()
        if name == "worst_group_accuracy":
            return value, _worst_limits(rates[0], rates[1], shift)
        tallies = [Tally.stack([own.tallies[rate] for rate in METRICS[name].rates]) for own in rates]
        return value, partial(gap_limits, stack_shifts(list(map(shift, METRICS[name].rates))), tallies[0], tallies[1])

    def _rate(self, first: GroupRates, second: GroupRates, rate: str) -> Shift:
        """Rates × groups. A rate of different images in the two, such as precision, gets the jackknife."""

        def masks() -> Iterator[tuple[tuple[Mask, Mask], tuple[Mask, Mask]]]:
            return zip(first.masks(rate), second.masks(rate), strict=False)

        if not all(np.array_equal(one[1], other[1]) for one, other in masks()):
            sizes = np.minimum(first.tallies[rate].effective_sizes, second.tallies[rate].effective_sizes)
            values = first.leaving_out(rate, self._blocks) - second.leaving_out(rate, self._blocks)
            return self._jackknife(values, sizes)
        gained = first.tally((one & ~other, base) for (one, base), (other, _) in masks())
        lost = first.tally((other & ~one, base) for (one, base), (other, _) in masks())
        return Shift.of_shares(gained.rates, lost.rates, gained.limits, lost.limits)

    def _aurocs(self, groups: Coded) -> Shift:
        """1 × groups. Every group has both classes, or the metric would not be compared."""
        values, variances, sizes = np.zeros((3, 1, len(groups.names)))
        for code in range(len(groups.names)):
            moves = np.zeros(len(self._clusters))
            for sign, scores in ((1, self.first), (-1, self.second)):
                assert scores.scored
                own = scores.scored[inside := groups.codes[scores.order] == code]
                area, influence = own.placements()
                values[0, code] += sign * area
                moves[scores.order[inside]] += sign * influence
            variances[0, code] = scatter(moves, self._clusters)
            sizes[0, code] = min(map(own.independent, (own.positive, ~own.positive)))
        return Shift.of_errors(values, variances, sizes, np.maximum(sizes - 1, 1))

    def _refitted(self, measure: Callable[[ClassifierScores, Mask], Floats], size: int | None = None) -> Shift:
        """`size` is the number of independent images that the metric rests on, where that is not all of them."""
        kept = (self._blocks != block for block in range(-1, self._blocks.max() + 1))
        values = np.stack([measure(self.first, rows) - measure(self.second, rows) for rows in kept])
        return self._jackknife(values, size or int(self._clusters.max()) + 1)

    @staticmethod
    def _jackknife(values: Floats, sizes: Floats | int) -> Shift:
        """`values` are those of all rows, and then of all but each block."""
        freedom = np.array(max(len(values) - 2, 1), float)
        return Shift.of_errors(values[0], freedom * values[1:].var(axis=0), np.asarray(sizes, float), freedom)

    @cached_property
    def _clusters(self) -> Integers:
        clusters = self.first.predictions.clusters_of(np.arange(len(self.first.predictions.classes)))
        return clusters if self._of_pairs else np.unique(clusters, return_inverse=True)[1]

    @property
    def _of_pairs(self) -> bool:
        """Pairs of people fall into no blocks, so they get no jackknife."""
        return are_pairs(self.first.predictions.clusters)

    @cached_property
    def _blocks(self) -> Integers:
        count = _BLOCKS if len(self._clusters) <= _MANY_ROWS else _BLOCKS_IF_MANY
        return (np.random.default_rng(0).permutation(self._clusters.max() + 1) % count)[self._clusters]

    @staticmethod
    def _shared(one: dict[str, Estimate], other: dict[str, Estimate]) -> list[str]:
        return [name for name in METRICS if all(name in own and own[name].value is not None for own in (one, other))]


def _unpaired(one: Estimate, other: Estimate) -> Bounded:
    """From the ends of the two intervals. They cannot be widened for a smaller α, so they never show a difference."""
    low, high = (one.low or 0) - (other.high or 0), (one.high or 0) - (other.low or 0)
    return (one.value or 0) - (other.value or 0), lambda alpha: (low, high) if alpha >= ALPHA else (-1.0, 1.0)


def _worst_limits(
    first: GroupRates, second: GroupRates, shift: Callable[[str], Shift]
) -> Callable[[float], tuple[float, float]]:
    cells = [shift("true_positive_rate")]
    if len(first.counts.class_names) == 2:
        cells.append(shift("false_positive_rate").reversed())
    return partial(least_limits, stack_shifts(cells), first.cell_accuracies, second.cell_accuracies)


def _consistency(first: Consistency, second: Consistency) -> Shift:
    (images, one), (_, other) = (own.survivors(own.pairs.after) for own in (first, second))
    gained, lost = (partial(first.share, images, hits) for hits in (one & ~other, other & ~one))

    def limits(share: Callable[[float], Estimate], alpha: float) -> tuple[Floats, Floats]:
        return np.array(share(alpha).low), np.array(share(alpha).high)

    values = (np.array(share(ALPHA).value) for share in (gained, lost))
    return Shift.of_shares(next(values), next(values), partial(limits, gained), partial(limits, lost))


def _same(one: object, other: object) -> bool:
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        known = one[np.isfinite(one)]
        spread = np.ptp(known) if len(known) else 0
        return np.allclose(one, other, rtol=0, atol=_ROUNDING * spread, equal_nan=True)
    return True


def _score_metric(name: str, scores: ClassifierScores, kept: Mask) -> Floats:
    assert scores.scored
    return np.array([getattr(scores.scored[kept[scores.order]], name)().value], float)


def _balanced_accuracy(scores: ClassifierScores, kept: Mask) -> Floats:
    """Of the classes that are left among these rows."""
    own, rows = scores.predictions, kept & scores.predictions.answered
    right, sizes = np.bincount(own.labels[rows], own.correct[rows]), np.bincount(own.labels[rows])
    return np.array([(right[sizes > 0] / sizes[sizes > 0]).mean()])


def _lowest_ratio(rates: Floats) -> Floats:
    """Reduce … × rates × groups, passing over the classes that are never selected."""
    lowest, highest = np.fmin.reduce(rates, axis=-1), np.fmax.reduce(rates, axis=-1)
    return np.where(highest > 0, lowest / np.maximum(highest, 1e-12), 1).min(axis=-1)


def _pair_metric(column: str, name: str, scores: ClassifierScores, kept: Mask) -> Floats:
    own = scores.consistency[column]
    own = replace(own, pairs=own.pairs.take(kept[own.pairs.sources]))
    return np.array([(own.effect.estimate() if name == EFFECT else own.movement(own.pairs.after)).value], float)

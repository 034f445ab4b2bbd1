"""Every metric of one classifier, from its predictions. A run and an audit both get theirs here."""

from collections.abc import Mapping, Sequence
from functools import cache
from math import inf

import numpy as np

from cuvbench.core.metric_registry import METRICS
from cuvbench.core.results.measure import Measure, Split
from cuvbench.core.selection import Coded
from cuvbench.evaluation.intervals import Estimate, estimate_gap, estimate_share
from cuvbench.evaluation.metrics.consistency import Consistency
from cuvbench.evaluation.metrics.fairnet import CHANGED, fairnet_metrics
from cuvbench.evaluation.metrics.groups import GroupRates, add_ratios
from cuvbench.evaluation.metrics.ranking import Scored, auroc_tally
from cuvbench.evaluation.metrics.reweighted import balanced_accuracy
from cuvbench.evaluation.predictions import Change, Pairs, Predictions
from cuvbench.evaluation.tally import Integers, Tally

_CLEARLY_BETTER = 0.15
"""While a model may be this far above chance, the fault is with the number of images."""


class ClassifierScores:
    """`groups`, `pairs` and `strata` go by sensitive column, and so do `rates`, `consistency` and `metrics`."""

    def __init__(
        self,
        predictions: Predictions,
        groups: Mapping[str, Coded],
        pairs: Mapping[str, Pairs],
        changes: Sequence[Change] = (),
        seed: int = 0,
        strata: Mapping[str, Integers | None] = {},
    ) -> None:
        self.predictions, self.groups, self.changes = predictions, groups, changes
        self.rates = {column: GroupRates(predictions, coded, strata.get(column)) for column, coded in groups.items()}
        self.consistency = {
            column: Consistency(predictions, paired, groups[column].occupied().names)
            for column, paired in pairs.items()
        }
        self.scored: Scored | None = None
        self.in_each_group, self.scored_groups = cache(self._in_each_group), cache(self._scored_groups)
        self._ranked = predictions.scored and predictions.scores is not None and len(predictions.names) == 2
        answered = predictions.take(predictions.answered) if predictions.may_decline else predictions
        if predictions.labelled and predictions.scores is not None and self._ranked:
            self.order = np.argsort(predictions.scores)[: len(answered.classes)]  # a declined image's NaN sorts last
            self.scored = Scored(predictions.scores, predictions.labels == 1, predictions.clusters)[self.order]
        self.overall: dict[str, Estimate] = {}
        if predictions.labelled:
            self.overall["accuracy"] = estimate_share(answered.correct, answered.clusters)
            self.overall["balanced_accuracy"] = balanced_accuracy(predictions)
            if not groups:
                self.overall["worst_class_accuracy"] = GroupRates.of_everyone(predictions).worst()
        if predictions.may_decline:
            self.overall["decline_rate"] = estimate_share(~predictions.answered, predictions.clusters)
        if self.scored:
            self.overall |= self.scored.metrics()
        self.overall |= fairnet_metrics(predictions, changes)
        self.metrics = {column: self.overall | rates.metrics(seed) for column, rates in self.rates.items()}
        for column in groups:
            if self.scored and strata.get(column) is None:
                self.metrics[column]["auroc_gap"] = self._auroc_gap(column, seed)
        for column, consistency in self.consistency.items():
            self.metrics[column] |= consistency.metrics()

    def values(self) -> dict[Measure, float | None]:
        """The overall metrics without their intervals, and the accuracy on changed images."""
        found = {Measure(name): estimate.value for name, estimate in self.overall.items()}
        if self.changes:
            found[CHANGED] = float(np.concatenate([change.predictions.correct for change in self.changes]).mean())
        return found

    def estimates(self, names: Sequence[str], split: Split = "test") -> dict[Measure, Estimate]:
        """Of several sensitive columns, each has a measure of its own, and the worst stands for all.

        An undefined one might be the worst, so it counts as that.
        """
        found = {}
        for name in names:
            if not (each := {column: own[name] for column, own in self.metrics.items() if name in own}):
                continue
            sign = -1 if METRICS[name].best == "high" else 1
            worst = max(each.values(), key=lambda one: inf if one.value is None else sign * one.value)
            found[Measure(name, split)] = worst
            if len(self.metrics) > 1 and name not in self.overall:
                found |= {Measure(name, split, sensitive=column): one for column, one in each.items()}
        return found

    def _in_each_group(self, column: str) -> dict[str, dict[str, Estimate]]:
        """Each group's rates, and the metrics of its scores and of its counterfactuals."""
        found = self.rates[column].in_each_group()
        if self.predictions.labelled:
            for name, rows in self.groups[column].occupied().masks().items():
                found[name]["balanced_accuracy"] = balanced_accuracy(self.predictions, rows)
        for name, scored in self.scored_groups(column).items():
            found[name] |= scored.metrics()
        for name, rate in self._scoring_rates(column).items():
            found[name]["scoring_rate"] = rate
        add_ratios(found, "scoring_rate", "scoring_ratio", self.predictions.harmful)
        if column in self.consistency:
            for name in found:
                found[name] |= self.consistency[column].metrics(name)
        return found

    def _scored_groups(self, column: str) -> dict[str, Scored]:
        """Each group's scores, where the classifier has any."""
        if self.scored is None:
            return {}
        masks = self.groups[column].take(self.order).occupied().masks()
        return {name: self.scored[rows] for name, rows in masks.items()}

    def aurocs(self, column: str) -> Tally:
        return auroc_tally(list(map(self.scored_groups(column).get, self.rates[column].counts.group_names)))

    def gaps_by_threshold(self, column: str) -> dict[str, list[tuple[float, float, float, float]]]:
        return self.scored.gaps_by_threshold(self.groups[column].codes[self.order]) if self.scored else {}

    def _auroc_gap(self, column: str, seed: int) -> Estimate:
        tally, counts = self.aurocs(column), self.rates[column].counts
        estimate = estimate_gap(tally, seed) if tally.comparable else None
        obstacle = counts.obstacle(("true_positive_rate", "false_positive_rate"))
        return estimate if estimate and not obstacle else Estimate(note=obstacle, partial=estimate)

    def _scoring_rates(self, column: str) -> dict[str, Estimate]:
        if not self._ranked or (scores := self.predictions.scores) is None:
            return {}
        rates = self.rates[column]
        shares = rates.tally([(scores > np.nanmedian(scores), np.ones(len(scores), bool))]).rates[0].tolist()
        return {
            name: Estimate(share) for name, share in zip(rates.counts.group_names, shares, strict=True) if share >= 0
        }


def why_uninformative(given: Predictions) -> str | None:
    """Say so if a model is constant or no better than chance: such a model is fair for the wrong reason."""
    answered = given.take(given.answered) if given.may_decline else given
    predictions, names, classes = answered.classes, answered.names, np.unique(answered.labels)
    # Where all images have one label, as for a detector, one answer is the right one and there is no chance level.
    single = answered.labelled and len(classes) == 1
    if (predictions == predictions[0]).all() and not (single and answered.correct.all()):
        return f"it answers '{names[predictions[0]]}' for every image"
    if single or not answered.labelled:
        return None
    estimate, chance = balanced_accuracy(answered), 1 / len(classes)
    balanced, (low, high) = estimate.value or 0, estimate.interval(1)
    if low > chance:
        return None
    figures = f"its balanced accuracy is {balanced:.0%}, and guessing gives {chance:.0%}"
    if high > chance + _CLEARLY_BETTER:
        return f"the images are too few to say whether it does better than guessing: {figures}"
    hint = ", so its positive class may be the wrong one" if len(classes) == 2 and balanced < 0.4 else ""
    return f"it is no better than chance on these images, as far as they show: {figures}{hint}"

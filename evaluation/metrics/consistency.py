"""Counterfactual consistency: whether a classifier's answer survives a change of the sensitive attribute alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cuvbench.core.metric_registry import ALPHA, CONSISTENCY, METRICS
from cuvbench.evaluation.intervals import Estimate, estimate_mean, estimate_share
from cuvbench.evaluation.predictions import Answers, Pairs, Predictions
from cuvbench.evaluation.tally import Floats, Integers, Mask


class Direction(NamedTuple):
    """One group's images turned into another's, or with `target` None into every other's."""

    source: str
    target: str | None
    images: int
    consistency: Estimate
    score_change: Estimate


@dataclass(frozen=True)
class Consistency:
    predictions: Predictions
    pairs: Pairs

    def metrics(self) -> dict[str, Estimate]:
        if self.pairs.withheld:
            undefined = Estimate(note=f"no counterfactual verdict is given: {self.pairs.withheld}")
            return {name: undefined for name, metric in METRICS.items() if metric.scope == "pairs"}
        metrics = {
            CONSISTENCY: self.survival(self.pairs.after),
            "cf_score_change": estimate_mean(np.abs(self.score_changes), self._clusters, lowest=0),
        }
        if self.pairs.placebo:
            metrics["placebo_consistency"] = self.survival(self.pairs.placebo)
        return metrics

    def survival(self, answers: Answers, alpha: float = ALPHA, among: Mask | slice = slice(None)) -> Estimate:
        """The share of images whose prediction is the same for every one of their edits."""
        images, image = np.unique(self.pairs.sources[among], return_inverse=True)
        flips = np.bincount(image, (answers.classes != self.before.classes)[among])
        return estimate_share(flips == 0, self.predictions.clusters_of(images), alpha)

    def directions(self) -> Iterator[Direction]:
        """Each group's consistency, and where it was turned into several others, each direction's."""
        pairs = self.pairs
        for origin in () if pairs.withheld else np.unique(pairs.origins):
            own = pairs.origins == origin
            targets = np.unique(pairs.targets[own])
            parts: dict[str | None, Mask] = {None: own} if len(targets) > 1 else {}
            parts |= {pairs.groups[target]: own & (pairs.targets == target) for target in targets}
            for target, part in parts.items():
                change = estimate_mean(self.score_changes[part], self._clusters[part], lowest=-1)
                images = len(np.unique(pairs.sources[part]))
                yield Direction(pairs.groups[origin], target, images, self.survival(pairs.after, among=part), change)

    @cached_property
    def before(self) -> Answers:
        return self.predictions.answers(self.pairs.sources)

    @cached_property
    def score_changes(self) -> Floats:
        return self.pairs.after.scores - self.before.scores

    @cached_property
    def _clusters(self) -> Integers:
        return self.predictions.clusters_of(self.pairs.sources)

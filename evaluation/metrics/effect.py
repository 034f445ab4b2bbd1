"""The net effect of an attribute on a classifier's answers.

Flaws of an edit flip answers both ways, and flip them alike whichever way the edit goes. An attribute flips them one
way, and back when the edit is reversed. So the flips of the two directions are set against each other.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from cuvbench.core.metric_registry import ALPHA
from cuvbench.evaluation.intervals import Estimate
from cuvbench.evaluation.predictions import Pairs, Predictions
from cuvbench.evaluation.tally import Floats, Integers


class Contrast(NamedTuple):
    """The net share of answers that turn to a class when images of one group become another's."""

    source: int
    target: int
    answer: int
    value: float
    margin: float

    @property
    def least(self) -> float:
        return self.value - self.margin


@dataclass(frozen=True)
class NetEffect:
    predictions: Predictions
    pairs: Pairs

    def estimate(self, answer: Callable[[str], str] = str, group: Callable[[str], str] = str) -> Estimate:
        """The largest over the pairs of groups, and with more than two classes over those too.

        `answer` and `group` spell the names in its note.
        """
        if not (contrasts := self.contrasts(ALPHA)):
            return Estimate(note="no label has images that were edited in both directions")
        largest, groups = max(contrasts, key=lambda one: one.value), list(map(group, self.pairs.groups))
        low, high = max(one.least for one in contrasts), max(one.value + one.margin for one in contrasts)
        way = f"as '{groups[largest.target]}' in place of '{groups[largest.source]}'"
        note = f"answers turn to '{answer(self.predictions.names[largest.answer])}' {way}"
        return Estimate(min(largest.value, 1.0), float(np.clip(low, 0, 1)), min(high, 1.0), note=note)

    def contrasts(self, alpha: float) -> list[Contrast]:
        """With margins that hold for all of them together. Each is turned so that its value is not negative."""
        pairs, count = self.pairs, len(self.predictions.names)
        answers = [1] if count == 2 else np.setdiff1d([pairs.after.classes, self._baseline], -1).tolist()
        tests = [(*two, answer) for two in combinations(np.unique(pairs.origins).tolist(), 2) for answer in answers]
        found = filter(None, (self._contrast(*test, self._turns(test[2]), alpha / len(tests)) for test in tests))
        return [
            one if one.value >= 0 else Contrast(one.target, one.source, one.answer, -one.value, one.margin)
            for one in found
        ]

    def of_the_label(self, contrast: Contrast) -> float | None:
        """The same contrast in what the probe reads as the label, where there is a probe."""
        found = self.pairs.read_labels and self._contrast(*contrast[:3], self._label_turns(contrast.answer), ALPHA)
        return found.value if found else None

    def beyond_the_label(self, contrast: Contrast, alpha: float) -> bool:
        """Whether the answers move that way clearly more than the label itself does."""
        turns = self._turns(contrast.answer) - self._label_turns(contrast.answer)
        found = self._contrast(*contrast[:3], turns, alpha)
        return bool(found and found.least > 0)

    @property
    def _baseline(self) -> Integers:
        """The answers on the placebos. Less the placebo's own effect, the answer on the original cancels."""
        return self.pairs.placebo.classes if self.pairs.placebo else self.predictions.classes[self.pairs.sources]

    def _turns(self, answer: int) -> Floats:
        return 1.0 * (self.pairs.after.classes == answer) - (self._baseline == answer)

    def _label_turns(self, answer: int) -> Floats:
        before, after = self.pairs.read_labels or (self._baseline, self._baseline)
        return 1.0 * (after == answer) - (before == answer)

    def _contrast(self, source: int, target: int, answer: int, turns: Floats, alpha: float) -> Contrast | None:
        """Each label and each direction weighs the same. The interval is cluster-robust."""
        pairs = self.pairs
        back = (pairs.origins == target) & (pairs.targets == source)
        rows = np.flatnonzero(back | (pairs.origins == source) & (pairs.targets == target))
        labels = self.predictions.labels[pairs.sources[rows]] * self.predictions.labelled
        rows = rows[both := np.isin(labels, np.intersect1d(labels[back[rows]], labels[~back[rows]]))]
        if not len(rows):
            return None
        _, cell, sizes = np.unique(2 * labels[both] + back[rows], return_inverse=True, return_counts=True)
        signed = np.where(back[rows], -turns[rows], turns[rows])
        means = np.bincount(cell, signed) / sizes
        clusters = np.unique(self.predictions.clusters_of(pairs.sources[rows]), return_inverse=True)[1]
        variance = np.square(np.bincount(clusters, (signed - means[cell]) / np.maximum(sizes - 1, 1)[cell])).sum()
        variance += (
            2 / np.square(sizes + 1)
        ).sum()  # a flip each way is added to each cell, so that none seems certain
        margin = stdtrit(max(clusters.max(), 1), 1 - alpha / 2) * variance**0.5 / len(sizes)
        return Contrast(source, target, answer, float(means.mean()), float(margin))

"""Where a classifier fails: slices of the rows, found on one half of them and confirmed on the other.

A slice is one condition or two. It is scored by how unlikely its errors are, were each image as often wrong as others
of its label. Two matrix products give the counts for every pair of conditions at once.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import rel_entr

from cuvbench.core.selection import Coded
from cuvbench.evaluation.intervals import SMALLEST_P, gap_p_value
from cuvbench.evaluation.metrics.groups import GroupRates
from cuvbench.evaluation.people import are_pairs
from cuvbench.evaluation.predictions import Predictions
from cuvbench.evaluation.tally import Floats, Integers, Mask

MOST_CONDITIONS, MOST_ROWS = 1500, 100_000
"""Beyond these, the search takes the conditions that look worst alone, and a sample of its half."""
_MOST_SLICES, _FEWEST_ROWS, _AT_A_TIME = 6, 10, 8192


class Condition(NamedTuple):
    """Holds for the rows of some codes."""

    codes: NDArray[np.integer]
    chosen: Mask
    """For each code, and last for -1."""

    def holds(self, rows: Integers | slice = slice(None)) -> Mask:
        codes = self.codes[rows]
        return self.chosen[codes]


class FoundSlice(NamedTuple):
    conditions: tuple[int, ...]
    rows: Mask
    confirmed_accuracy: float
    """On the half that did not find it."""
    p_value: float
    """After the correction for the slices that were tried on that half."""


def find_slices(predictions: Predictions, conditions: Sequence[Condition], alpha: float, seed: int) -> list[FoundSlice]:
    """Those in which the classifier is shown to be less accurate than on other images of the same labels."""
    random = np.random.default_rng(seed)
    search, confirm = halves(predictions, random)
    if min(len(search), len(confirm), len(conditions)) == 0:
        return []
    candidates = _search(predictions, conditions, np.sort(random.permutation(search)[:MOST_ROWS]))
    found, taken = [], np.zeros(len(predictions.labels), bool)
    for chosen in candidates:
        rows = np.logical_and.reduce([conditions[at].holds() for at in chosen]) & predictions.answered
        rest = confirm[~taken[confirm]]  # a slice must fail of itself, and not by holding part of an earlier one
        p_value = min(len(candidates) * confirming_p_value(predictions.take(rest), rows[rest]), 1.0)
        if p_value < alpha:
            confirming = confirm[rows[confirm]]
            correct = predictions.correct[confirming]
            found.append(FoundSlice(chosen, rows, float(correct.mean()), p_value))
            taken |= rows
    return found


def halves(predictions: Predictions, random: np.random.Generator) -> tuple[Integers, Integers]:
    """The answered rows of two halves of the people. A pair with one person in each is in neither."""
    clusters = predictions.clusters_of(np.arange(len(predictions.labels)))
    people = clusters[:, :2] if are_pairs(clusters) else clusters[:, None]
    first = (random.permutation(people.max() + 1) % 2 == 0)[people]
    one, other = (np.flatnonzero(half.all(axis=1) & predictions.answered) for half in (first, ~first))
    return one, other


def _search(predictions: Predictions, conditions: Sequence[Condition], rows: Integers) -> list[tuple[int, ...]]:
    """The most striking slice, then the most striking among the other rows, and so on."""
    wrong, labels = ~predictions.correct[rows], predictions.labels[rows]
    expected = (np.bincount(labels, wrong) / np.maximum(np.bincount(labels), 1))[labels]
    weights = np.stack([np.ones(len(rows)), wrong, expected]).astype(np.float32)
    kept = np.arange(len(conditions))
    if len(kept) > MOST_CONDITIONS:
        alone = surprise(*np.transpose([weights @ condition.holds(rows) for condition in conditions]))
        kept = np.sort(np.argsort(-alone, kind="stable")[:MOST_CONDITIONS])
    members = np.stack([conditions[at].holds(rows) for at in kept.tolist()])

    def sums(among: Integers) -> Floats:
        total = np.zeros((3, len(kept), len(kept)))
        for part in np.split(among, range(_AT_A_TIME, len(among), _AT_A_TIME)):
            for own, weight in zip(total, weights[:, part], strict=True):
                block = members[:, part[weight > 0]] * np.sqrt(weight[weight > 0])
                own += block @ block.T
        return total

    # There are many more pairs than single conditions, so a pair has to be that much more striking.
    price = np.log(len(kept)) * (2 - np.eye(len(kept)))
    counts, left, found = sums(np.arange(len(rows))), np.ones(len(rows), bool), list[tuple[int, ...]]()
    while len(found) < _MOST_SLICES:
        scores = surprise(*counts) - price
        one, other = np.unravel_index(scores.argmax(), scores.shape)
        least = 0 if found else -np.log(len(kept))  # the first is tried whatever its price
        if scores[one, other] < least or not (taken := members[one] & members[other] & left).any():
            break
        found.append(tuple(dict.fromkeys(kept[[one, other]].tolist())))
        counts, left = counts - sums(np.flatnonzero(taken)), left & ~taken
    return found


def surprise(count: Floats, wrong: Floats, expected: Floats) -> Floats:
    """The binomial log-likelihood ratio of so many errors, or 0 if they are not too many."""
    share, usual = ((part / np.maximum(count, 1)).clip(1e-9, 1 - 1e-9) for part in (wrong, expected))
    ratio = count * (rel_entr(share, usual) + rel_entr(1 - share, 1 - usual))
    return np.where((share > usual) & (count > _FEWEST_ROWS - 0.5), ratio, 0)


def confirming_p_value(predictions: Predictions, inside: Mask) -> float:
    if inside.all() or not inside.any():
        return 1.0
    rates = GroupRates(
        replace(predictions, labelled=False), Coded(inside.astype(np.int64), ("", "slice")), predictions.labels
    )
    tally = rates.tally([(predictions.correct, predictions.answered)])
    if not tally.comparable or tally.rates[0, 1] >= tally.rates[0, 0]:
        return 1.0
    return max(gap_p_value(tally) / 2, SMALLEST_P)

"""Group fairness metrics, all computed from one table of group × label × prediction counts.

A metric is some rates and a way to compare groups. With two classes the rates are those of the positive class; with
more, each class in turn is the positive one and the largest gap counts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cuvbench.core.errors import InputError, listing

GAPS = {
    "dp": ("selection_rate",),
    "eo": ("true_positive_rate",),
    "equalized_odds": ("true_positive_rate", "false_positive_rate"),
}
"""The rates that each gap compares between groups."""

MAX_CELLS = 50_000_000

Fraction = tuple[NDArray[np.int64], NDArray[np.int64]]
"""Hits and totals, each rates × groups."""


@dataclass(frozen=True)
class Undefined:
    """What stands in for a metric that has no value."""

    reason: str


@dataclass(frozen=True, eq=False)
class Counts:
    table: NDArray[np.int64]
    """Group × label × prediction."""
    group_names: tuple[str, ...]
    class_names: tuple[str, ...]

    @classmethod
    def of(
        cls,
        groups: ArrayLike,
        labels: ArrayLike,
        predictions: ArrayLike,
        group_names: Sequence[str],
        class_names: Sequence[str],
    ) -> Self:
        """Count rows by their codes. Rows of group -1, and groups without rows, take no part."""
        shape = (len(group_names), len(class_names), len(class_names))
        if np.prod(shape) > MAX_CELLS:
            raise InputError(
                f"{shape[0]:,} groups and {shape[1]:,} classes are too many together: "
                f"the limit is {MAX_CELLS:,} for groups × classes². Merge some of either."
            )
        grouped = np.asarray(groups) >= 0
        codes = tuple(np.asarray(column, dtype=np.int64)[grouped] for column in (groups, labels, predictions))
        table = np.bincount(np.ravel_multi_index(codes, shape), minlength=np.prod(shape)).reshape(shape)
        present = np.flatnonzero(table.any(axis=(1, 2)))
        return cls(table[present], tuple(group_names[group] for group in present.tolist()), tuple(class_names))

    def positives(self, rate: str) -> NDArray[np.int64]:
        """The classes that count as positive in turn: those among the labels, and for selection any predicted too."""
        if len(self.class_names) == 2:
            return np.array([1])
        predicted = self.table.any(axis=(0, 1)) & (rate == "selection_rate")
        return np.flatnonzero(self.table.any(axis=(0, 2)) | predicted)

    @cached_property
    def cells(self) -> Fraction:
        """Correct predictions and images, for each label × group."""
        return np.einsum("gll->lg", self.table), self.table.sum(axis=2).T

    def fraction(self, rate: str) -> Fraction:
        """A rate's numerator and denominator, for each positive class × group."""
        correct, labelled = self.cells
        sizes = np.broadcast_to(labelled.sum(axis=0), labelled.shape)
        if rate == "accuracy":
            return correct.sum(axis=0, keepdims=True), sizes[:1]
        selected = self.table.sum(axis=1).T
        hits, totals = {
            "base_rate": (labelled, sizes),
            "selection_rate": (selected, sizes),
            "true_positive_rate": (correct, labelled),
            "false_positive_rate": (selected - correct, sizes - labelled),
        }[rate]
        return hits[self.positives(rate)], totals[self.positives(rate)]

    def obstacle(self, rates: Sequence[str]) -> Undefined | None:
        """Why the groups cannot be compared on these rates, if they cannot."""
        if len(self.group_names) < 2:
            return Undefined("there is only one group" if self.group_names else "no row has a group")
        for rate in rates:
            for positive, totals in zip(self.positives(rate), self.fraction(rate)[1], strict=True):
                if names := [f"'{self.group_names[group]}'" for group in np.flatnonzero(totals == 0)]:
                    lacks_class = rate == "true_positive_rate"
                    if len(self.class_names) == 2:
                        kind = "positives" if lacks_class else "negatives"
                    else:
                        kind = f"images {'of' if lacks_class else 'outside'} class '{self.class_names[positive]}'"
                    return Undefined(f"{listing(names, 5)} {'has' if len(names) == 1 else 'have'} no {kind}")
        return None


def group_metrics(counts: Counts) -> dict[str, float | Undefined]:
    """Accuracy, the accuracy of the worst label × group cell, and each of `GAPS`."""
    correct, sizes = counts.cells
    if not sizes.any():
        return dict.fromkeys(("accuracy", "worst_group_accuracy", *GAPS), Undefined("no row has a group"))
    return {
        "accuracy": float(correct.sum() / sizes.sum()),
        "worst_group_accuracy": float(np.min(correct[sizes > 0] / sizes[sizes > 0])),
        **{gap: counts.obstacle(rates) or _largest_gap(counts, rates) for gap, rates in GAPS.items()},
    }


def group_rates(counts: Counts) -> dict[str, dict[str, float | None]]:
    """Each group's count and rates. A rate of nothing is None, and so are those that need one positive class."""
    rates: dict[str, dict[str, float | None]] = {
        name: {"count": int(counts.table[group].sum())} for group, name in enumerate(counts.group_names)
    }
    for rate in ("accuracy", "selection_rate", "true_positive_rate", "false_positive_rate"):
        hits, totals = counts.fraction(rate)
        defined = rate == "accuracy" or len(counts.class_names) == 2
        for group, name in enumerate(counts.group_names):
            rates[name][rate] = float(hits[0, group] / totals[0, group]) if defined and totals[0, group] else None
    return rates


def _largest_gap(counts: Counts, rates: Sequence[str]) -> float:
    return max(float(np.ptp(np.divide(*counts.fraction(rate)), axis=1).max()) for rate in rates)

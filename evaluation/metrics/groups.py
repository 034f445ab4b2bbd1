"""Group fairness metrics, all computed from one table of group × label × prediction counts.

A metric is some rates and a way to compare groups. With two classes the rates are those of the positive class; with
more, each class in turn is the positive one and the largest gap counts.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import inf, prod
from typing import Self

import numpy as np

from cuvbench.core.errors import InputError, listing
from cuvbench.core.metric_registry import ALPHA, ERROR_RATIOS, METRICS
from cuvbench.core.selection import Coded
from cuvbench.evaluation.groupings import ACROSS
from cuvbench.evaluation.intervals import Estimate, estimate_gap, highest_ratio, largest_gap, ratio_interval
from cuvbench.evaluation.predictions import Predictions
from cuvbench.evaluation.tally import Floats, Integers, Mask, Tally

GROUP_RATES = ("accuracy", "base_rate", "selection_rate", "true_positive_rate", "false_positive_rate", "precision")
OF_ALL_CLASSES = ("accuracy", "decline_rate")
OF_EVERYONE = ("base_rate", "selection_rate", "decline_rate")
"""The rates that count declined images too. One that is declined is not selected."""
MAX_CELLS = 50_000_000
_NO_STRATUM = "no stratum holds images of every group"


@dataclass(frozen=True, eq=False)
class Counts:
    table: Integers
    """Group × label × prediction."""
    group_names: tuple[str, ...]
    class_names: tuple[str, ...]

    @classmethod
    def of(cls, predictions: Predictions, groups: Coded) -> Self:
        """Count rows by their codes. Rows of group -1 and declined rows take no part."""
        shape = (len(groups.names), len(predictions.names), len(predictions.names))
        if prod(shape) > MAX_CELLS:
            raise InputError(
                f"{shape[0]:,} groups and {shape[1]:,} classes are too many together: "
                f"the limit is {MAX_CELLS:,} for groups × classes². Merge some of either."
            )
        counted = (groups.codes >= 0) & (predictions.classes >= 0)
        codes = [column[counted] for column in (groups.codes, predictions.labels, predictions.classes)]
        cells = np.ravel_multi_index(codes, shape)
        return cls(np.bincount(cells, minlength=prod(shape)).reshape(shape), groups.names, tuple(predictions.names))

    def positives(self, rate: str) -> Integers:
        """The classes that count as positive in turn: those among the labels, and for selection any predicted too."""
        if len(self.class_names) == 2:
            return np.array([1])
        labelled, predicted = self.table.any(axis=(0, 2)), self.table.any(axis=(0, 1))
        return np.flatnonzero(labelled | predicted if rate == "selection_rate" else labelled)

    def fraction(self, rate: str) -> tuple[Integers, Integers]:
        """A rate's numerator and denominator, for each positive class × group."""
        correct, labelled = np.einsum("gll->lg", self.table), self.table.sum(axis=2).T
        sizes = np.broadcast_to(labelled.sum(axis=0), labelled.shape)
        if rate == "accuracy":
            return correct.sum(axis=0, keepdims=True), sizes[:1]
        selected = self.table.sum(axis=1).T
        hits, totals = {
            "base_rate": (labelled, sizes),
            "selection_rate": (selected, sizes),
            "true_positive_rate": (correct, labelled),
            "false_positive_rate": (selected - correct, sizes - labelled),
            "precision": (correct, selected),
        }[rate]
        return hits[self.positives(rate)], totals[self.positives(rate)]

    def obstacle(self, rates: Sequence[str]) -> str | None:
        """Why the groups cannot be compared on these rates, if they cannot."""
        if len(self.group_names) < 2:
            return "there is only one group" if self.group_names else "no row has a group"
        silent = [f"'{self.group_names[group]}'" for group in np.flatnonzero(~self.table.any(axis=(1, 2)))]
        rates = [rate for rate in rates if rate not in OF_EVERYONE]
        if silent and rates:
            return f"the model declined every image of {listing(silent, 5)}"
        for rate in (rate for rate in rates if rate not in OF_ALL_CLASSES):  # every group has those
            for positive, totals in zip(self.positives(rate), self.fraction(rate)[1], strict=True):
                lacking = (totals == 0) & self.expected(rate)
                if names := [f"'{self.group_names[group]}'" for group in np.flatnonzero(lacking)]:
                    verb = "has" if len(names) == 1 else "have"
                    return f"{listing(names, 5)} {verb} no {self._base(rate, positive)}"
        return None

    def expected(self, rate: str) -> Mask:
        """The groups that should have this rate. A pair across two groups is never one person, so it has no match."""
        return np.array([rate != "true_positive_rate" or ACROSS not in name for name in self.group_names], bool)

    def _base(self, rate: str, positive: int) -> str:
        """The images that a rate is a share of."""
        name = self.class_names[positive]
        of_two, of_many = {
            "true_positive_rate": ("positives", f"images of class '{name}'"),
            "false_positive_rate": ("negatives", f"images outside class '{name}'"),
            "precision": ("positive answers", f"answers '{name}'"),
        }[rate]
        return of_two if len(self.class_names) == 2 else of_many


class GroupRates:
    """One classifier across the groups of one sensitive column. With `strata`, the rates are pooled over those."""

    def __init__(self, predictions: Predictions, groups: Coded, strata: Integers | None = None) -> None:
        groups = groups.occupied()
        self.counts = Counts.of(predictions, groups)
        self._predictions, self._codes, self._strata = predictions, groups.codes, strata
        counted = predictions.clusters is None and strata is None and predictions.answered.all()
        self.tallies = {
            rate: Tally.of_images(*self.counts.fraction(rate)) if counted else self.tally(self.masks(rate))
            for rate in (GROUP_RATES if predictions.labelled else ("selection_rate",))
        }
        if predictions.may_decline:
            self.tallies["decline_rate"] = self.tally(self.masks("decline_rate"))

    @classmethod
    def of_everyone(cls, predictions: Predictions) -> Self:
        return cls(predictions, Coded(np.zeros(len(predictions.classes), np.int64), ("",)))

    def tally(self, rates: Iterable[tuple[Mask, Mask]]) -> Tally:
        """Any rates of these rows, in these groups, clusters and strata. One rate's masks are held at a time."""
        rows, clusters, strata = self._codes >= 0, self._predictions.clusters, self._strata
        codes, shape = self._codes[rows], (0 if strata is None else int(strata.max()) + 1, len(self.counts.group_names))
        cells, sums = None if strata is None else strata[rows] * shape[1] + codes, []

        def grouped() -> Iterator[tuple[Mask, Mask]]:
            for hit, base in ((hit[rows], base[rows]) for hit, base in rates):
                if cells is not None:
                    sums.append([np.bincount(cells[own], None, prod(shape)) for own in (hit & base, base)])
                yield hit, base

        tally = Tally.of_rows(grouped(), codes, None if clusters is None else clusters[rows])
        if strata is None:
            return tally
        return tally.standardised(*np.swapaxes(sums, 0, 1).reshape(2, -1, *shape))

    def leaving_out(self, rate: str, blocks: Integers) -> Floats:
        """(1 + blocks) × rates × groups: a rate on all rows, and then without each block of them in turn."""
        strata = 0 if self._strata is None else self._strata
        shape = (int(blocks.max()) + 1, int(np.max(strata)) + 1, len(self.counts.group_names))
        cells, grouped = (blocks * shape[1] + strata) * shape[2] + self._codes, self._codes >= 0
        sums = np.array(
            [
                [np.bincount(cells[own & grouped], None, prod(shape)).reshape(shape) for own in (hit & base, base)]
                for hit, base in self.masks(rate)
            ]
        )
        whole = sums.sum(axis=2)  # rates × (hits, totals) × strata × groups
        kept = [whole, *(whole - sums[:, :, block] for block in range(shape[0]))]
        return np.stack([self.tallies[rate].standardised(own[:, 0], own[:, 1]).rates for own in kept])

    def metrics(self, seed: int = 0) -> dict[str, Estimate]:
        measurable = [name for name, one in METRICS.items() if one.rates and set(one.rates) <= set(self.tallies)]
        gaps = {name: self.gap(name, seed) for name in measurable}
        worst = {"worst_group_accuracy": self.worst()} if "accuracy" in self.tallies else {}
        ratios = {name: self._error_ratio(rate) for name, rate in ERROR_RATIOS.items() if rate in self.tallies}
        return {**worst, **gaps, **ratios, "selection_rate_ratio": self._ratio(gaps["dp"], seed)}

    def gap(self, name: str, seed: int = 0) -> Estimate:
        tally = Tally.stack([self.tallies[rate] for rate in METRICS[name].rates])
        estimate = estimate_gap(tally, seed) if tally.comparable else None
        obstacle = self.counts.obstacle(METRICS[name].rates)
        if estimate and not obstacle and all(map(self._is_complete, METRICS[name].rates)):
            return estimate
        return Estimate(note=obstacle or _NO_STRATUM, partial=estimate)

    def errors(self, rate: str) -> Tally:
        """The share of errors that goes with the true-positive or the false-positive rate."""
        return self.tallies[rate].opposite() if rate == "true_positive_rate" else self.tallies[rate]

    def _is_complete(self, rate: str) -> bool:
        return bool(self.tallies[rate].totals[:, self.counts.expected(rate)].all())

    def _error_ratio(self, rate: str) -> Estimate:
        """The highest group's share of errors over the lowest's."""
        tally, note = self.errors(rate), self.counts.obstacle([rate])
        if not tally.comparable:
            return Estimate(note=note or _NO_STRATUM)
        interval = partial(highest_ratio, tally, ALPHA)
        lowest, highest = np.fmin.reduce(tally.rates, axis=1), np.fmax.reduce(tally.rates, axis=1)
        value = float(np.nanmax(highest / lowest)) if np.nanmin(lowest) else inf
        estimate = Estimate(value, *interval(1), projection=interval)
        if value == inf:
            least = f", and surely at least {METRICS['fpr_ratio'].figure(interval(1)[0])}" if interval(1)[0] > 1 else ""
            note = f"a group has no such error, so the ratio is unbounded{least}"
        elif not note and not self._is_complete(rate):
            note = _NO_STRATUM
        return Estimate(note=note, partial=estimate) if note else estimate

    def gap_value(self, name: str) -> float | None:
        """Without its interval and its noise floor, which take most of the time."""
        if self.counts.obstacle(METRICS[name].rates):
            return None
        return float(largest_gap(np.concatenate([self.tallies[rate].rates for rate in METRICS[name].rates])))

    @property
    def sizes(self) -> dict[str, int]:
        return dict(zip(self.counts.group_names, np.bincount(self._codes + 1)[1:].tolist(), strict=True))

    def base_rates(self, label: int) -> Floats:
        """The share of each group that has this label."""
        labels = self._predictions.labels
        return self.tally([(labels == label, np.ones(len(labels), bool))]).rates[0]

    def in_each_group(self) -> dict[str, dict[str, Estimate]]:
        """The rates that each group has. Those of a positive class need two classes."""
        found: dict[str, dict[str, Estimate]] = {name: {} for name in self.counts.group_names}
        missed = {"false_negative_rate": self.errors("true_positive_rate")} if "accuracy" in self.tallies else {}
        for rate, tally in (self.tallies | missed).items():
            if rate not in OF_ALL_CLASSES and len(self.counts.class_names) != 2:
                continue
            for name, numbers in zip(found, np.concatenate([tally.rates, *tally.limits(ALPHA)]).T, strict=True):
                if not np.isnan(numbers[0]):
                    found[name][rate] = Estimate(*numbers.tolist())
        add_ratios(found, "selection_rate", "impact_ratio", self._predictions.harmful)
        return found

    def masks(self, rate: str) -> Iterator[tuple[Mask, Mask]]:
        """`Counts.fraction`, row by row: which rows are hits, and which count."""
        labels, predictions, answered = self._predictions.labels, self._predictions.classes, self._predictions.answered
        among = np.ones_like(answered) if rate in OF_EVERYONE else answered
        if rate in OF_ALL_CLASSES:
            yield labels == predictions if rate == "accuracy" else ~answered, among
            return
        for positive in self.counts.positives(rate):
            labelled, selected = labels == positive, predictions == positive
            base = {"true_positive_rate": labelled, "false_positive_rate": ~labelled, "precision": selected}.get(rate)
            hits = labelled if rate in ("base_rate", "precision") else selected
            yield hits, among if base is None else base & among

    @cached_property
    def cell_accuracies(self) -> Tally:
        """For each label × group. Of two classes, the positive one comes first."""
        tally = self.tallies["true_positive_rate"]
        if len(self.counts.class_names) != 2:
            return tally
        return Tally.stack([tally, self.tallies["false_positive_rate"].opposite()])

    def in_each_cell(self) -> dict[tuple[str, str], float]:
        """The accuracy by label and group, in the cells that hold images."""
        counts, rates = self.counts, self.cell_accuracies.rates
        labels = [1, 0] if len(counts.class_names) == 2 else counts.positives("true_positive_rate")
        return {
            (counts.class_names[labels[row]], counts.group_names[group]): float(rates[row, group])
            for row, group in np.argwhere(~np.isnan(rates))
        }

    def worst_cell(self) -> tuple[str, str]:
        """Its label and its group."""
        cells = self.in_each_cell()
        return min(cells, key=cells.__getitem__)

    def _ratio(self, dp: Estimate, seed: int) -> Estimate:
        """The lowest selection rate over the highest. It is 1 exactly when DP is 0, so they share a p-value."""
        tally = self.tallies["selection_rate"]
        if dp.note:
            return dp
        if not (selected := tally.rates.max(axis=1) > 0).any():
            return Estimate(note="no image is selected")
        tally = tally.take(selected)
        value, floor = (
            float((rates.min(axis=-1) / rates.max(axis=-1)).min(axis=-1).mean())
            for rates in (tally.rates, tally.permuted(seed))
        )
        interval = partial(ratio_interval, tally, ALPHA)
        return Estimate(value, *interval(1), floor, dp.p_value, projection=interval)

    def worst(self) -> Estimate:
        tally = self.cell_accuracies
        if not tally.totals.any():
            return Estimate(note=_NO_STRATUM)

        def interval(scale: float) -> tuple[float, float]:
            # The minimum is below its lower limit only if the worst cell is; it is above the upper if any cell is.
            cells = np.count_nonzero(tally.totals)
            low, high = tally.limits(ALPHA, scale)[0], tally.limits(ALPHA / cells, scale)[1]
            return float(np.nanmin(low)), float(np.nanmin(high))

        return Estimate(float(np.nanmin(tally.rates)), *interval(1), projection=interval)


def add_ratios(groups: Mapping[str, dict[str, Estimate]], rate: str, ratio: str, harmful: bool) -> None:
    """Give each group that has a rate its ratio to the highest, or for a harm the lowest's ratio to its own."""
    rates = {name: own[rate].value or 0 for name, own in groups.items() if rate in own}
    if any(rates.values()):
        for name in rates:
            if harmful:
                groups[name][ratio] = Estimate(min(rates.values()) / rates[name] if rates[name] else 1.0)
            else:
                groups[name][ratio] = Estimate(rates[name] / max(rates.values()))

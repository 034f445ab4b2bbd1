"""One model's metrics, each with its interval and with how that would narrow given more images."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cuvbench.bench.audit.cases import Cases, Grouping
from cuvbench.bench.audit.subjects import Subject
from cuvbench.bench.metrics.groups import GAPS, Counts
from cuvbench.bench.statistics.gaps import Estimate, estimate_gap, gap_interval, ratio_interval
from cuvbench.bench.statistics.tally import Integers, Mask, Tally
from cuvbench.core.audit import Group

ALPHA = 0.05
RATES = ("accuracy", "base_rate", "selection_rate", "true_positive_rate", "false_positive_rate")
_GAPS = {**GAPS, "label_gap": ("base_rate",), "fpr_gap": ("false_positive_rate",)}


@dataclass(frozen=True)
class Measure:
    estimate: Estimate
    projection: Callable[[float], tuple[float, float]] | None = None

    def interval(self, scale: float) -> tuple[float, float]:
        """The interval that `scale` times as many images would give, at the same rates."""
        if self.projection:
            return self.projection(scale)
        value, *limits = np.array([self.estimate.value, self.estimate.low, self.estimate.high], dtype=float)
        low, high = value + (np.array(limits) - value) / scale**0.5
        return low, high


def undefined(reason: str) -> Measure:
    return Measure(Estimate(note=reason))


def measure_share(hits: Mask, clusters: Integers | None, alpha: float = ALPHA) -> Measure:
    """The share of rows that are hits."""
    tally = Tally.of_rows([(hits, np.ones_like(hits))], np.zeros(len(hits), np.int64), clusters)

    def interval(scale: float) -> tuple[float, float]:
        low, high = tally.limits(alpha, scale)
        return low.item(), high.item()

    return Measure(Estimate(tally.rates.item(), *interval(1)), interval)


def why_uninformative(cases: Cases, subject: Subject) -> str | None:
    """Say so if a model is constant or no better than chance: such a model is fair for the wrong reason."""
    labels, (predictions, names) = cases.labels.codes, subject.predictions
    if (predictions == predictions[0]).all():
        return f"it answers '{names[predictions[0]]}' for every image"
    classes, labelled = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        return "every image has the same label, so it cannot be told from a model that guesses"
    recalls = Tally.of_rows([(labels == predictions, np.ones(len(labels), bool))], labelled, cases.clusters)
    balanced = recalls.rates.mean()
    if balanced - np.linalg.norm(recalls.rates - recalls.limits(ALPHA)[0]) / len(classes) > 1 / len(classes):
        return None
    hint = ", so its positive class may be the wrong one" if len(classes) == 2 and balanced < 0.4 else ""
    return (
        f"it is no better than chance on these images, as far as they show: its balanced accuracy is {balanced:.0%}, "
        f"and guessing gives {1 / len(classes):.0%}{hint}"
    )


class Comparison:
    """One model across the groups of one sensitive column."""

    def __init__(self, cases: Cases, subject: Subject, grouping: Grouping) -> None:
        self.model, self.grouping = subject.name, grouping
        codes, names = grouping.groups
        self.counts = Counts.of(codes, cases.labels.codes, subject.predictions.codes, names, subject.predictions.names)
        self.ungrouped = int((codes < 0).sum())
        if cases.clusters is None:
            self.tallies = {rate: Tally.of_images(*self.counts.fraction(rate)) for rate in RATES}
        else:
            rows = codes >= 0
            masks = partial(self._masks, cases.labels.codes[rows], subject.predictions.codes[rows])
            self.tallies = {rate: Tally.of_rows(masks(rate), codes[rows], cases.clusters[rows]) for rate in RATES}

    def measures(self, seed: int) -> dict[str, Measure]:
        gaps = {name: self._gap(rates, seed) for name, rates in _GAPS.items()}
        return {"worst_group_accuracy": self._worst(), **gaps, "selection_rate_ratio": self._ratio(gaps["dp"], seed)}

    def groups(self) -> list[Group]:
        """Each group's rates, with intervals of their own."""
        shown = RATES if len(self.counts.class_names) == 2 else ("accuracy",)
        limits = {rate: np.concatenate([self.tallies[rate].rates, *self.tallies[rate].limits(ALPHA)]) for rate in shown}
        entry, entries = partial(Group, model=self.model, sensitive=self.grouping.name), []
        for group, name in enumerate(self.counts.group_names):
            known = {rate: limits[rate][:, group].tolist() for rate in shown if self.tallies[rate].totals[0, group]}
            lacks = "positives" if "true_positive_rate" not in known else "negatives"
            note = "rates of a positive class need two classes" if len(shown) == 1 else f"it has no {lacks}"
            entries.append(
                entry(
                    group=name,
                    count=self.counts.table[group].sum(),
                    **{rate: value for rate, (value, _, _) in known.items()},
                    intervals={rate: (low, high) for rate, (_, low, high) in known.items()},
                    note=note if len(known) < len(RATES) else None,
                )
            )
        if self.ungrouped:
            entries.append(entry(group=None, count=self.ungrouped, note="no group: these take no part in the gaps"))
        return entries

    def _masks(self, labels: Integers, predictions: Integers, rate: str) -> Iterator[tuple[Mask, Mask]]:
        """`Counts.fraction`, row by row: which rows are hits, and which count."""
        everyone = np.ones(len(labels), bool)
        if rate == "accuracy":
            yield labels == predictions, everyone
            return
        for positive in self.counts.positives(rate):
            labelled = labels == positive
            base = {"true_positive_rate": labelled, "false_positive_rate": ~labelled}.get(rate, everyone)
            yield labelled if rate == "base_rate" else predictions == positive, base

    def _gap(self, rates: tuple[str, ...], seed: int) -> Measure:
        if obstacle := self.counts.obstacle(rates):
            return undefined(obstacle.reason)
        tally = Tally.stack([self.tallies[rate] for rate in rates])
        return Measure(estimate_gap(tally, ALPHA, seed), partial(gap_interval, tally, ALPHA))

    def _ratio(self, dp: Measure, seed: int) -> Measure:
        """The lowest selection rate over the highest. It is 1 exactly when DP is 0, so they share a p-value."""
        tally = self.tallies["selection_rate"]
        if not (selected := tally.rates.max(axis=1) > 0).any():
            return undefined("no image is selected")
        tally = replace(tally, units=tally.units[selected])
        value, floor = (
            float((rates.min(axis=-1) / rates.max(axis=-1)).min(axis=-1).mean())
            for rates in (tally.rates, tally.permuted(seed))
        )
        interval = partial(ratio_interval, tally, ALPHA)
        return Measure(Estimate(value, *interval(1), floor, dp.estimate.p_value), interval)

    def _worst(self) -> Measure:
        tally = self.tallies["true_positive_rate"]
        if len(self.counts.class_names) == 2:
            wrong = self.tallies["false_positive_rate"]
            images = wrong.kinds[:, 1]
            tally = Tally.stack([tally, replace(wrong, kinds=np.stack([images - wrong.kinds[:, 0], images], axis=1))])

        def interval(scale: float) -> tuple[float, float]:
            # The minimum is below its lower limit only if the worst cell is; it is above the upper if any cell is.
            cells = np.count_nonzero(tally.totals)
            return float(np.nanmin(tally.limits(ALPHA, scale)[0])), float(
                np.nanmin(tally.limits(ALPHA / cells, scale)[1])
            )

        return Measure(Estimate(float(np.nanmin(tally.rates)), *interval(1)), interval)

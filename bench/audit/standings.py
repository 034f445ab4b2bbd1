"""FairNet's table: how much accuracy each model loses on changed images, and what that does to its rank."""

from collections.abc import Sequence

import numpy as np

from cuvbench.bench.audit.cases import Cases
from cuvbench.bench.audit.evidence import Change
from cuvbench.bench.audit.measures import ALPHA, Measure
from cuvbench.bench.audit.subjects import Subject
from cuvbench.bench.metrics.fairnet import accuracy_drops
from cuvbench.bench.statistics.gaps import Estimate
from cuvbench.bench.statistics.tally import Floats, Integers, Tally
from cuvbench.core.audit import Standing


def measure_drops(cases: Cases, subject: Subject, changes: Sequence[Change]) -> dict[str, Measure]:
    """`f_avg` and `f_max`. Their limits come from simultaneous limits on every class's accuracy in every set."""
    if not (changes := [change for change in changes if subject.name in change.predictions]):
        return {}
    count = len(cases.labels.names)
    alpha = ALPHA / (count * (len(changes) + 1))
    factual = _accuracies(cases.labels.codes, subject.predictions.codes, cases.clusters, count, alpha)
    changed: dict[str, list[Floats]] = {}
    for change in changes:
        accuracies = _accuracies(change.labels, change.predictions[subject.name], change.clusters, count, alpha)
        changed.setdefault(change.attribute, []).append(accuracies)
    drops = [
        accuracy_drops(factual[before], {name: np.stack(sets)[:, after] for name, sets in changed.items()})
        for before, after in ((0, 0), (1, 2), (2, 1))
    ]
    return {
        name: Measure(Estimate(value, low, high))
        for name, value, low, high in zip(("f_avg", "f_max"), *drops, strict=True)
        if np.isfinite(value)
    }


def rank_models(cases: Cases, subjects: Sequence[Subject], changes: Sequence[Change]) -> list[Standing]:
    judged = [subject for subject in subjects if changes and all(subject.name in c.predictions for c in changes)]
    before = np.array([np.mean(subject.predictions.codes == cases.labels.codes) for subject in judged])
    after = np.array([np.concatenate([c.predictions[s.name] == c.labels for c in changes]).mean() for s in judged])
    standings = []
    for subject, accuracy, changed in zip(judged, before, after, strict=True):
        rank, changed_rank = 1 + (before > accuracy).sum(), 1 + (after > changed).sum()
        drops = {name: measure.estimate.value for name, measure in measure_drops(cases, subject, changes).items()}
        standings.append(
            Standing(
                model=subject.name,
                accuracy=accuracy,
                changed_accuracy=changed,
                gap=accuracy - changed,
                rank=rank,
                changed_rank=changed_rank,
                rank_change=rank - changed_rank,
                f_avg=drops.get("f_avg"),
                f_max=drops.get("f_max"),
            )
        )
    return sorted(standings, key=lambda standing: standing.rank)


def _accuracies(labels: Integers, predictions: Integers, clusters: Integers | None, count: int, alpha: float) -> Floats:
    """3 × classes: each class's accuracy and its two limits, NaN for a class with no images."""
    tally = Tally.of_rows([(labels == predictions, np.ones(len(labels), bool))], labels, clusters)
    known = np.concatenate([tally.rates, *tally.limits(alpha)])
    return np.pad(known, ((0, 0), (0, count - known.shape[1])), constant_values=np.nan)

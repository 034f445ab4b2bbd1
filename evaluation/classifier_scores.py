"""Every metric of one classifier, from its predictions. A run and an audit both get theirs here."""

from collections.abc import Mapping, Sequence

import numpy as np

from cuvbench.core.metric_registry import ALPHA
from cuvbench.core.selection import Coded
from cuvbench.evaluation.intervals import Estimate, estimate_share
from cuvbench.evaluation.metrics.consistency import Consistency
from cuvbench.evaluation.metrics.fairnet import CHANGED, changed_accuracy, fairnet_metrics
from cuvbench.evaluation.metrics.groups import GroupRates
from cuvbench.evaluation.metrics.ranking import Scored
from cuvbench.evaluation.predictions import Change, Pairs, Predictions
from cuvbench.evaluation.tally import Integers, Tally


class ClassifierScores:
    """`groups`, `pairs` and `strata` go by sensitive column, and so do `rates`, `consistency` and `metrics`."""

    def __init__(
        self,
        predictions: Predictions,
        groups: Mapping[str, Coded],
        pairs: Mapping[str, Pairs],
        changes: Sequence[Change] = (),
        seed: int = 0,
        strata: Mapping[str, Integers | None] | None = None,
    ) -> None:
        self.predictions, self.groups, self.changes = predictions, groups, changes
        self.rates = {
            column: GroupRates(predictions, coded, (strata or {}).get(column)) for column, coded in groups.items()
        }
        self.consistency = {
            column: Consistency(predictions, paired, groups[column].occupied().names)
            for column, paired in pairs.items()
        }
        self.scored: Scored | None = None
        self._groups: dict[str, dict[str, dict[str, Estimate]]] = {}
        if predictions.labelled and predictions.scores is not None and len(predictions.names) == 2:
            self._order = np.argsort(predictions.scores)
            self.scored = Scored(predictions.scores, predictions.labels == 1, predictions.clusters)[self._order]
        self.overall = {
            **({"accuracy": estimate_share(predictions.correct, predictions.clusters)} if predictions.labelled else {}),
            **(self.scored.metrics() if self.scored else {}),
            **fairnet_metrics(predictions, changes),
        }
        self.metrics = {column: self.overall | rates.metrics(seed) for column, rates in self.rates.items()}
        for column, consistency in self.consistency.items():
            self.metrics[column] |= consistency.metrics()

    def values(self) -> dict[str, float | None]:
        """The overall metrics without their intervals, as FairNet's table takes them."""
        changed = {CHANGED: changed_accuracy(self.changes)} if self.changes else {}
        return {**{name: estimate.value for name, estimate in self.overall.items()}, **changed}

    def in_each_group(self, column: str) -> dict[str, dict[str, Estimate]]:
        """Each group's rates, and the metrics of its scores and of its counterfactuals."""
        if column not in self._groups:
            self._groups[column] = found = self.rates[column].in_each_group()
            for name, scored in self.scored_groups(column).items():
                found[name] |= scored.metrics()
            for name in found if column in self.consistency else ():
                found[name] |= self.consistency[column].metrics(name)
        return self._groups[column]

    def scored_groups(self, column: str) -> dict[str, Scored]:
        """Each group's scores, where the classifier has any."""
        if self.scored is None:
            return {}
        return {
            name: self.scored[rows] for name, rows in self.groups[column].take(self._order).occupied().masks().items()
        }

    def gaps_by_threshold(self, column: str) -> dict[str, list[tuple[float, float, float, float]]]:
        return self.scored.gaps_by_threshold(self.groups[column].codes[self._order]) if self.scored else {}


def why_uninformative(answered: Predictions) -> str | None:
    """Say so if a model is constant or no better than chance: such a model is fair for the wrong reason."""
    labels, predictions, names = answered.labels, answered.classes, answered.names
    classes, labelled = np.unique(labels, return_inverse=True)
    # Where all images have one label, as for a detector, one answer is the right one and there is no chance level.
    single = answered.labelled and len(classes) == 1
    if (predictions == predictions[0]).all() and not (single and answered.correct.all()):
        return f"it answers '{names[predictions[0]]}' for every image"
    if single or not answered.labelled:
        return None
    recalls = Tally.of_rows([(labels == predictions, np.ones(len(labels), bool))], labelled, answered.clusters)
    balanced = recalls.rates.mean()
    if balanced - np.linalg.norm(recalls.rates - recalls.limits(ALPHA)[0]) / len(classes) > 1 / len(classes):
        return None
    hint = ", so its positive class may be the wrong one" if len(classes) == 2 and balanced < 0.4 else ""
    return (
        f"it is no better than chance on these images, as far as they show: its balanced accuracy is {balanced:.0%}, "
        f"and guessing gives {1 / len(classes):.0%}{hint}"
    )

"""Choosing among the last layers, on the validation images."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cuvbench.auditing.evidence import Subject
from cuvbench.auditing.gate import Gate
from cuvbench.core.metric_registry import ALPHA
from cuvbench.core.results.audit import ModelCard
from cuvbench.core.results.repair import TriedLayer
from cuvbench.core.selection import Coded
from cuvbench.evaluation.classifier_scores import ClassifierScores
from cuvbench.evaluation.differences import PairedScores
from cuvbench.evaluation.metrics.groups import GroupRates
from cuvbench.evaluation.predictions import Predictions
from cuvbench.evaluation.tally import Floats
from cuvbench.repairing.edits import EditedFeatures
from cuvbench.repairing.first_model import FirstModel
from cuvbench.repairing.last_layer import Linear
from cuvbench.repairing.splits import SplitImages


@dataclass
class Validation:
    first: FirstModel
    part: SplitImages
    features: Floats
    gate: Gate
    margin: float
    stand_ins: EditedFeatures | None = None
    """Edits, which stand in for the cells that have no real image."""
    _before: ClassifierScores = field(init=False)

    def __post_init__(self) -> None:
        self._before = self._scores(None)

    def score(self, method: str, linear: Linear | None = None) -> TriedLayer:
        """Without a layer, that of the first model."""
        scores, rows = self._scores(linear), self.part.rows
        card = ModelCard(name=method, hash="", hashed="model", decision_rule="")
        subject = Subject(card, scores.predictions, np.full((~rows.has_label).sum(), -1))
        return TriedLayer(
            method=method,
            accuracy=scores.overall["accuracy"].value,
            worst=min(self._cells(scores, linear)),
            meets_limits=bool(self.gate.limits) and all(one.passed for one in self.gate.check(subject, scores, rows)),
            too_costly=PairedScores(scores, self._before).accuracy()[1](ALPHA)[1] < -self.margin,
        )

    def _scores(self, linear: Linear | None) -> ClassifierScores:
        answers, rows = self.first.answers(self.features, linear), self.part.rows
        predictions = rows.predictions(Coded(answers.classes, answers.names), answers.scores.astype(np.float64))
        return ClassifierScores(predictions, {one.name: one.groups for one in rows.groupings}, {})

    def _cells(self, scores: ClassifierScores, linear: Linear | None) -> list[float]:
        if not self.part.columns:
            return [scores.overall["worst_class_accuracy"].value or 0]
        accuracies = list[float]()
        for at, column in enumerate(self.part.columns):
            cells = scores.rates[column.name].in_each_cell()
            if edits := self.stand_ins:
                answers = self.first.answers(edits.features, linear)
                predictions = Predictions(edits.labels, answers.classes, answers.names)
                cells = GroupRates(predictions, Coded(edits.groups[:, at], column.groups.names)).in_each_cell() | cells
            accuracies += cells.values()
        return accuracies


def choose(tried: Sequence[TriedLayer], has_limits: bool) -> tuple[int, str]:
    """The place of the best, and the reason in words. One that would be turned down for its accuracy comes last."""
    affordable = [at for at, one in enumerate(tried) if not one.too_costly] or range(len(tried))
    if within := [at for at in affordable if tried[at].meets_limits]:
        best = max(within, key=lambda at: (tried[at].accuracy, tried[at].worst))
        return best, "The chosen one is the most accurate of those that meet the limits on the validation images."
    reason = "The chosen one has the best worst cell on the validation images"
    if len(affordable) < len(tried):
        reason += ", among those that keep their accuracy within the margin"
    best = max(affordable, key=lambda at: (tried[at].worst, tried[at].accuracy))
    return best, f"{reason}. None was shown to meet the limits there." if has_limits else f"{reason}."

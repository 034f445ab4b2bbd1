"""A trained classifier's answers on one split and on its counterfactuals, as the tables that the evaluator takes."""

import numpy as np
from torch import Tensor

from cuvbench.bench.data import LabelledData
from cuvbench.bench.steps.counterfactuals import CounterfactualImages
from cuvbench.classifiers.predictor import Predictor
from cuvbench.evaluation.classifier_scores import ClassifierScores
from cuvbench.evaluation.predictions import Answers, Change, Pairs, Predictions
from cuvbench.evaluation.tally import Floats, Integers


class SplitPredictions:
    def __init__(self, predictor: Predictor, data: LabelledData, split: str) -> None:
        self.predictor, self.data, self.examples = predictor, data, data.examples(split)
        self.groups = data.groups.take(data.rows[split])
        classes, self.probabilities = self._predict(self.examples.images, self.examples.groups)
        scores = Answers.of(classes, self.probabilities, classes).scores
        clusters = data.table.clusters(data.loaded.cluster)[data.rows[split]] if data.loaded.cluster else None
        self.predictions = Predictions(self.examples.labels.numpy(), classes, data.labels.names, scores, clusters)

    def scores(
        self, opposites: CounterfactualImages | None, extremes: CounterfactualImages | None = None
    ) -> ClassifierScores:
        column, changes = self.data.sensitive.text, self._changes(extremes) if extremes else []
        pairs = {column: self._pairs(opposites)} if opposites else {}
        return ClassifierScores(self.predictions, {column: self.groups}, pairs, changes)

    def _pairs(self, edits: CounterfactualImages) -> Pairs:
        """In the order of `edits.present.nonzero()`."""
        rows, turns = edits.present.numpy().nonzero()
        answers = [self._predict(edits.images[:, turn], edits.groups[:, turn]) for turn in range(len(edits.attributes))]
        classes, probabilities = (np.stack(part, axis=1)[rows, turns] for part in zip(*answers, strict=True))
        after = Answers.of(classes, probabilities, self.predictions.classes[rows])
        origins, targets = self.groups.codes[rows], edits.groups.numpy()[rows, turns]
        withheld = edits.withheld.get(self.data.sensitive.column)
        return Pairs(rows, origins, targets, self.groups.names, after, withheld=withheld)

    def _changes(self, edits: CounterfactualImages) -> list[Change]:
        everyone = np.arange(len(self.examples))
        return [
            self.predictions.changed(name, everyone, self._predict(edits.images[:, turn], edits.groups[:, turn])[0])
            for turn, name in enumerate(edits.attributes)
            if name not in edits.withheld
        ]

    def _predict(self, images: Tensor, groups: Tensor) -> tuple[Integers, Floats]:
        probabilities = self.predictor.probabilities(images)
        classes = self.predictor.predict(images, groups) if self.predictor.needs_group else probabilities.argmax(1)
        return classes.numpy(), probabilities.numpy()

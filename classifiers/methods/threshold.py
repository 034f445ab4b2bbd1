"""A threshold for each group (Hardt et al., 2016), fitted by fairlearn."""

from dataclasses import replace
from typing import Literal

import numpy as np
from fairlearn.postprocessing import ThresholdOptimizer
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from torch import Tensor

from cuvbench.classifiers.examples import Examples
from cuvbench.classifiers.method import Method
from cuvbench.classifiers.methods.baseline import Baseline
from cuvbench.classifiers.options import TrainingOptions
from cuvbench.classifiers.predictor import GroupThresholds, Predictor
from cuvbench.core.errors import NotApplicableError
from cuvbench.core.runtime import current


class Thresholding(Method):
    """Take the baseline, and give each group the random mix of thresholds that meets a constraint on validation.

    The network gets no extra update, but the thresholds learn from data that other methods only select on, so the
    validation score is cross-validated. It needs the group at test.
    """

    group_labels = "validation"

    constraint: Literal["equalized_odds", "true_positive_rate_parity", "demographic_parity"] = "equalized_odds"
    """What is made equal between the groups."""

    def starts_from(self) -> Method:
        return Baseline(**self.balance)

    def fit(self, train: Examples, validation: Examples, terms: TrainingOptions) -> Predictor:
        if train.class_count != 2:
            raise NotApplicableError(f"A threshold parts two classes, and this label has {train.class_count}.")
        validation.require_cells(2, split="validation")
        return self.first

    def refit(self, predictor: Predictor, validation: Examples) -> Predictor:
        scores = predictor.probabilities(validation.images)[:, 1]
        return replace(predictor, thresholds=self.thresholds(scores, validation.labels, validation.groups))

    def thresholds(self, scores: Tensor, labels: Tensor, groups: Tensor) -> GroupThresholds:
        """Fit fairlearn's optimiser, and write its rule down as plain numbers."""
        optimiser = ThresholdOptimizer(
            estimator=_Scores(),
            constraints=self.constraint,
            objective="balanced_accuracy_score",
            prefit=True,
            predict_method="predict",
        ).fit(scores.double().numpy()[:, None], labels.numpy(), sensitive_features=groups.numpy())
        thresholds, weights = [], []
        for _, rule in sorted(optimiser.interpolated_thresholder_.interpolation_dict.items()):
            ignored, constant = rule.get("p_ignore", 0.0), rule.get("prediction_constant", 0.0)
            # Scores lie in [0, 1], so all pass −1 and none passes 2. These stand for infinity, which JSON lacks.
            thresholds.append(np.clip([rule.operation0.threshold, rule.operation1.threshold, -1], -1, 2).tolist())
            weights.append([(1 - ignored) * rule.p0, (1 - ignored) * rule.p1, ignored * constant])
        return GroupThresholds(thresholds=thresholds, weights=weights, seed=current().seed)


class _Scores(BaseEstimator):
    """An estimator whose input is already the score."""

    def fit(self, *_: object) -> "_Scores":
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def predict(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(scores)[:, 0]

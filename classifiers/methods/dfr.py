"""Deep feature reweighting (Kirichenko et al., 2023)."""

import torch
from pydantic import PositiveFloat
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from cuvbench.classifiers.examples import Examples
from cuvbench.classifiers.method import Method
from cuvbench.classifiers.options import TrainingOptions
from cuvbench.classifiers.predictor import Predictor
from cuvbench.classifiers.selection import held_out_score
from cuvbench.core.samples import balancing_weights


class FeatureReweighting(Method):
    """Train the baseline, then fit its last layer anew on the validation set, with the label × group cells balanced.

    The network gets no extra update, but the last layer learns from data that other methods only select on.
    So that this does not flatter it in a selection, its validation score is cross-validated.
    """

    regularisation: PositiveFloat = 10.0
    """The weight of the squared norm of the last layer, on standardised features."""

    def fit(self, train: Examples, validation: Examples, terms: TrainingOptions) -> Predictor:
        validation.require_cells(2, split="validation")
        baseline = super().fit(train, validation, terms)
        features = baseline.features(validation.images).double()

        def refit(rows: Tensor) -> Tensor:
            weight, bias = self._last_layer(features[rows], validation.labels[rows], validation.cells[rows])
            return (features @ weight.T + bias).argmax(1)

        weight, bias = self._last_layer(features, validation.labels, validation.cells)
        baseline.network.head.load_state_dict({"weight": weight, "bias": bias})
        return Predictor(baseline.network, held_out_score(terms.selection, refit, validation))

    def _last_layer(self, features: Tensor, labels: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
        """The paper averages fits to balanced subsets. Weights that sum to one subset's size do so without chance."""
        weights = balancing_weights(cells.numpy())
        mean, deviation = features.mean(0), features.std(0).clamp_min(1e-6)
        regression = LogisticRegression(C=1 / self.regularisation, max_iter=1000)
        regression.fit(((features - mean) / deviation).numpy(), labels.numpy(), weights / weights.max())
        weight = torch.from_numpy(regression.coef_) / deviation
        bias = torch.from_numpy(regression.intercept_) - weight @ mean
        if len(weight) == 1:  # two classes have one row, for the difference of their logits
            return torch.cat([-weight, weight]) / 2, torch.cat([-bias, bias]) / 2
        return weight, bias

"""Deep feature reweighting (Kirichenko et al., 2023)."""

from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from cuvbench.classifiers.examples import Examples
from cuvbench.classifiers.method import Method
from cuvbench.classifiers.methods.baseline import Baseline
from cuvbench.classifiers.methods.subsample import Subsampling
from cuvbench.classifiers.options import TrainingOptions
from cuvbench.classifiers.predictor import Predictor
from cuvbench.classifiers.selection import held_out_predictions, score

_STRENGTHS = [1 / inverse for inverse in (1, 0.7, 0.3, 0.1, 0.07, 0.03, 0.01)]


class FeatureReweighting(Method):
    """Take the baseline, and fit its last layer anew on the validation set, with the label × group cells balanced.

    The network gets no extra update, but the last layer learns from data that other methods only select on.
    So that this does not flatter it in a selection, its validation score is cross-validated.

    The authors tune the penalty over two halves, and standardise on the training images. Here there are five folds,
    and the validation images standardise.
    """

    group_labels = "validation"

    penalty: Literal["l1", "l2"] = "l1"
    """The norm of the last layer that is penalised."""
    regularisation: PositiveFloat | None = None
    """The weight of the penalty on the last layer, on standardised features. By default the best of the paper's."""
    subsets: PositiveInt = 20
    """How many fits are averaged, each to a random subset in which all cells have the size of the smallest."""
    _strength: float

    def starts_from(self) -> Method:
        return Baseline(**self.balance)

    def fit(self, train: Examples, validation: Examples, terms: TrainingOptions) -> Predictor:
        validation.require_cells(2, split="validation")
        features = self.first.features(validation.images).double()
        embedded = replace(validation, images=features)

        def predict(strength: float, seen: Tensor) -> Tensor:
            part = embedded.select(seen)
            weight, bias = self._last_layer(part.images, part, strength, subsets=1)
            return (features[~seen] @ weight.T + bias).argmax(1)

        def merit(strength: float) -> tuple[float, float]:
            predictions = held_out_predictions(partial(predict, strength), validation)
            return score(terms.selection, predictions, validation), strength

        self._strength = self.regularisation or max(_STRENGTHS, key=merit)
        return self.first

    def refit(self, predictor: Predictor, validation: Examples) -> Predictor:
        features, network = predictor.features(validation.images).double(), deepcopy(predictor.network)
        weight, bias = self._last_layer(features, validation, self._strength, self.subsets)
        network.head.load_state_dict({"weight": weight, "bias": bias})
        return replace(predictor, network=network)

    def _last_layer(self, features: Tensor, examples: Examples, strength: float, subsets: int) -> tuple[Tensor, Tensor]:
        """Each fit keeps few features, and their mean is steadier than one weighted fit to all images."""
        mean, deviation = features.mean(0), features.std(0).clamp_min(1e-6)
        standardised, weights, biases = ((features - mean) / deviation).float().numpy(), [], []
        for _ in range(subsets):
            rows = Subsampling().weights(examples).bool().numpy()
            regression = LogisticRegression(
                alpha=strength, l1_ratio=float(self.penalty == "l1"), tol=1e-3, max_iter=1000
            )
            regression.fit(np.asfortranarray(standardised[rows]), examples.labels.numpy()[rows])
            weights.append(torch.from_numpy(regression.coef_))
            biases.append(torch.from_numpy(regression.intercept_))
        weight = torch.stack(weights).mean(0) / deviation
        bias = torch.stack(biases).mean(0) - weight @ mean
        if len(weight) == 1:  # two classes have one row, for the difference of their logits
            return torch.cat([-weight, weight]) / 2, torch.cat([-bias, bias]) / 2
        return weight, bias

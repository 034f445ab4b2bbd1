"""Adversarial debiasing (Ganin et al., 2016; Zhang et al., 2018)."""

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, layer_norm

from cuvbench.classifiers.examples import Batch, Examples
from cuvbench.classifiers.method import Method
from cuvbench.classifiers.network import Classifier


class Adversarial(Method):
    """An adversary learns to tell the group from the features, and the features descend its reversed gradient.

    It answers once for each label, and is judged on the true label's answer, so the features are free to keep the
    label. Both players move within the same update, and take some hundreds of updates to settle.
    """

    balanced: bool = True
    """Else the label alone may give the group away, and leave the adversary little to learn."""
    strength: NonNegativeFloat = 3.0
    width: PositiveInt = 64
    _adversary: nn.Module

    def prepare(self, model: Classifier, train: Examples) -> nn.Module:
        self._adversary = nn.Sequential(
            nn.Linear(model.head.in_features, self.width),
            nn.ReLU(),
            nn.Linear(self.width, train.class_count * train.group_count),
            nn.Unflatten(1, (train.class_count, train.group_count)),
        )
        return self._adversary

    def loss(self, model: Classifier, batch: Batch) -> Tensor:
        features = model.features(batch.images)
        shown = layer_norm(features.float(), features.shape[1:])  # else the features win by growing without bound
        reversed_ = shown.detach() - self.strength * (shown - shown.detach())  # same value, opposite gradient
        guesses = self._adversary(reversed_)[torch.arange(len(features), device=features.device), batch.labels]
        return cross_entropy(model.head(features), batch.labels) + cross_entropy(guesses, batch.groups)

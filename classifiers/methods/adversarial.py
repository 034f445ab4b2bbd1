"""Adversarial debiasing (Ganin et al., 2016; Zhang et al., 2018)."""

from typing import Literal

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
    label. Both players move within the same update, and take some hundreds of updates to settle. The adversary
    has a hidden layer and a constant weight. It can stay ahead, so nothing certifies that the group is hidden.
    """

    balanced: bool = True
    """Whether batches draw the cells equally often. Otherwise the label alone may give the group away."""
    strength: NonNegativeFloat = 3.0
    """The weight of the adversary's reversed gradient."""
    width: PositiveInt = 64
    """The adversary's hidden units."""
    sees: Literal["features", "logits"] = "features"
    """What the adversary is given: the features as in Ganin et al., or the logits as in Zhang et al."""
    projection: bool = True
    """Whether each layer's gradient loses the part that would help the adversary, as in Zhang et al."""
    _adversary: nn.Module
    _unknown: int

    def prepare(self, model: Classifier, train: Examples) -> nn.Module:
        self._adversary = nn.Sequential(
            nn.Linear(model.head.in_features if self.sees == "features" else train.class_count, self.width),
            nn.ReLU(),
            nn.Linear(self.width, train.class_count * train.group_count),
            nn.Unflatten(1, (train.class_count, train.group_count)),
        )
        self._unknown = train.unknown_group
        return self._adversary

    def loss(self, model: Classifier, batch: Batch) -> Tensor:
        features = model.features(batch.images)
        logits = model.head(features).float()
        # Bounded, or else the network wins by growing its outputs without end.
        shown = layer_norm(features.float(), features.shape[1:]) if self.sees == "features" else logits.softmax(1)
        reversed_ = shown.detach() - self.strength * (shown - shown.detach())  # same value, opposite gradient
        guesses = self._adversary(reversed_)[torch.arange(len(features), device=features.device), batch.labels]
        own = cross_entropy(logits, batch.labels)
        adversary = cross_entropy(guesses, batch.groups, ignore_index=self._unknown, reduction="none").mean()
        return own + adversary - (_shared_part(own, adversary, model) if self.projection else 0)


def _shared_part(first: Tensor, second: Tensor, model: nn.Module) -> Tensor:
    """A zero whose gradient is, in each layer, the projection of the first loss's gradient on the second's."""
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    ones, others = (
        torch.autograd.grad(loss, weights, retain_graph=True, materialize_grads=True) for loss in (first, second)
    )
    parts = [
        ((weight - weight.detach()) * other).sum() * (one * other).sum() / other.square().sum().clamp_min(1e-20)
        for weight, one, other in zip(weights, ones, others, strict=True)
    ]
    return torch.stack(parts).sum()

"""Counterfactual attention learning (Rao et al., 2021)."""

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import cross_entropy

from cuvbench.classifiers.examples import Batch
from cuvbench.classifiers.method import Method
from cuvbench.classifiers.network import Architecture, AttentionClassifier, Classifier


class CounterfactualAttention(Method):
    """Reward learned attention maps for what they add over random ones. It needs no group and no generator."""

    maps: PositiveInt = 32
    strength: NonNegativeFloat = 1.0

    def network(self, architecture: Architecture, pretrained: bool) -> Classifier:
        return AttentionClassifier(architecture.model_copy(update={"attention_maps": self.maps}), pretrained=pretrained)

    def loss(self, model: Classifier, batch: Batch) -> Tensor:
        assert isinstance(model, AttentionClassifier)
        features, attention = model.maps(batch.images)
        logits = model.head(model.pool(features, attention))
        at_random = model.head(model.pool(features, 2 * torch.rand_like(attention)))
        return cross_entropy(logits, batch.labels) + self.strength * cross_entropy(logits - at_random, batch.labels)

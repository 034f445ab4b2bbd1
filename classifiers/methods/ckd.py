"""Counterfactual knowledge distillation (Jung et al., 2024)."""

from typing import Literal

import torch
from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn.functional import cross_entropy

from cuvbench.classifiers.examples import Batch, Examples
from cuvbench.classifiers.method import Method
from cuvbench.classifiers.methods.baseline import Baseline
from cuvbench.classifiers.network import Classifier
from cuvbench.core.training import place


class CounterfactualDistillation(Method):
    """Pull the features of an image and of its counterfactual towards the mean of a baseline's features of the two.

    The baseline is its first model, and the second network gets exactly the updates of any other method.
    """

    uses_counterfactuals = True
    group_labels = "none"

    strength: NonNegativeFloat = 1.0
    """Half of the authors' weight, since they average the two images' distances."""
    pairing: NonNegativeFloat = 30.0
    """The weight of logit pairing, which the paper adds to the distillation."""
    distil: Literal["features", "logits"] = "features"
    """What is pulled towards the baseline's."""

    _baseline: Classifier

    def starts_from(self) -> Method:
        return Baseline(**self.balance)

    def prepare(self, model: Classifier, train: Examples) -> None:
        self._baseline = place(self.first.network).eval()

    def loss(self, model: Classifier, batch: Batch) -> Tensor:
        images = batch.all_images
        with torch.no_grad():
            outputs = self._baseline(images) if self.distil == "logits" else self._baseline.features(images)
            target = outputs.float().unflatten(0, (2, -1)).mean(0)
        features = model.features(images)
        logits = model.head(features).float()
        distillation = sum(
            batch.distance(half, target) for half in (logits if self.distil == "logits" else features).chunk(2)
        )
        pairing = batch.distance(*logits.chunk(2))
        return cross_entropy(logits, batch.all_labels) + self.strength * distillation + self.pairing * pairing

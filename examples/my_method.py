"""A training method of your own. Beside this file, a spec names it as a built-in one is named:

dataset = "faces-biased"
classifiers = ["baseline", "pair+oracle", "my_method:WorstOfPair+oracle"]

[options."my_method:WorstOfPair"]
smoothing = 0.1
"""

from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from cuvbench import Batch, Method


class WorstOfPair(Method):
    """Learn from whichever the model finds harder: an image, or its counterfactual."""

    uses_counterfactuals = True

    smoothing: float = Field(0.0, ge=0, lt=1)

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        logits = model(batch.all_images)  # the images, then their counterfactuals
        losses = cross_entropy(logits, batch.all_labels, reduction="none", label_smoothing=self.smoothing)
        factual, counterfactual = losses.chunk(2)
        return factual.maximum(counterfactual).mean()

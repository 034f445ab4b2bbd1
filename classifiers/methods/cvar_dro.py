"""Distributionally robust optimisation of the conditional value at risk (Levy et al., 2020)."""

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

from cuvbench.classifiers.examples import Batch
from cuvbench.classifiers.method import Method
from cuvbench.classifiers.network import Classifier


class CvarDro(Method):
    """Descend the mean of each batch's highest losses."""

    group_labels = "none"

    share: float = Field(0.2, gt=0, le=1)
    """The share of each batch that counts, the paper's α. The last image may count in part."""

    def loss(self, model: Classifier, batch: Batch) -> Tensor:
        losses = cross_entropy(model(batch.images), batch.labels, reduction="none").sort(descending=True).values
        counted = self.share * len(losses)
        weights = (counted - torch.arange(len(losses), device=losses.device)).clamp(0, 1)
        return (weights * losses).sum() / counted

"""Group distributionally robust optimisation (Sagawa et al., 2020)."""

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from cuvbench.classifiers.examples import Batch, Examples
from cuvbench.classifiers.method import Method
from cuvbench.classifiers.network import Classifier


class CellWeights(nn.Module):
    """A distribution over label × group cells, moved by exponentiated gradient ascent."""

    logits: Tensor

    def __init__(self, sizes: Tensor) -> None:
        super().__init__()
        self.register_buffer("logits", torch.where(sizes > 0, 0.0, -torch.inf))

    def forward(self, losses: Tensor, batch: Batch, step_size: float) -> Tensor:
        cells, blank = (batch.labels, batch.groups), torch.zeros_like(self.logits)
        counts = blank.index_put(cells, torch.ones_like(losses), accumulate=True)
        means = blank.index_put(cells, losses, accumulate=True) / counts.clamp_min(1)
        self.logits += step_size * means.detach()
        return (self.logits.flatten().softmax(0) * means.flatten()).sum()


class GroupDro(Method):
    """Descend a mixture of the non-empty label × group cells' losses that shifts towards the worst cell.

    Unlike the authors' code, it makes no adjustment for a cell's size, and has the weight decay of every method.
    """

    balanced: bool = True
    step_size: NonNegativeFloat = 0.01
    _weights: CellWeights

    def prepare(self, model: Classifier, train: Examples) -> nn.Module:
        self._weights = CellWeights(train.cell_sizes)
        return self._weights

    def loss(self, model: Classifier, batch: Batch) -> Tensor:
        return self._weights(cross_entropy(model(batch.images), batch.labels, reduction="none"), batch, self.step_size)

"""Group distributionally robust optimisation (Sagawa et al., 2020)."""

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from cuvbench.classifiers.examples import Batch, Examples
from cuvbench.classifiers.method import Method
from cuvbench.classifiers.network import Classifier
from cuvbench.classifiers.parts import means_by


class CellWeights(nn.Module):
    """A distribution over label × group cells, moved by exponentiated gradient ascent."""

    logits: Tensor
    adjustments: Tensor

    def __init__(self, sizes: Tensor, adjustment: float = 0.0) -> None:
        super().__init__()
        self.register_buffer("logits", torch.where(sizes > 0, 0.0, -torch.inf))
        self.register_buffer("adjustments", adjustment / sizes.flatten().clamp_min(1).sqrt())

    def forward(self, losses: Tensor, batch: Batch, step_size: float) -> Tensor:
        means, _ = means_by(batch.labels * self.logits.shape[1] + batch.groups, losses, self.logits.numel())
        self.logits.view(-1).add_(means.detach() + self.adjustments, alpha=step_size)
        return (self.logits.view(-1).softmax(0) * means).sum()


class GroupDro(Method):
    """Descend a mixture of the non-empty label × group cells' losses that shifts towards the worst cell."""

    balanced: bool = True
    step_size: NonNegativeFloat = 0.01
    """How fast the weight shifts towards the cell with the highest loss."""
    adjustment: NonNegativeFloat = 0.0
    """A cell's loss is taken to be higher by this over the root of its size, since small cells overfit sooner."""
    _weights: CellWeights

    def prepare(self, model: Classifier, train: Examples) -> nn.Module:
        self._weights = CellWeights(train.known_cell_sizes, self.adjustment)
        return self._weights

    def loss(self, model: Classifier, batch: Batch) -> Tensor:
        return self._weights(cross_entropy(model(batch.images), batch.labels, reduction="none"), batch, self.step_size)

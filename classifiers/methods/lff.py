"""Learning from failure (Nam et al., 2020)."""

from copy import deepcopy

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from cuvbench.classifiers.examples import Batch, Examples
from cuvbench.classifiers.method import Method
from cuvbench.classifiers.network import Classifier


class Difficulty(nn.Module):
    """A moving average of each image's loss under two networks, as a share of the highest in its class."""

    labels: Tensor
    averages: Tensor

    def __init__(self, train: Examples, memory: float) -> None:
        super().__init__()
        self.memory, self.class_count = memory, train.class_count
        self.register_buffer("labels", train.labels.repeat(2, 1), persistent=False)
        self.register_buffer("averages", torch.zeros(2, len(train)))

    def forward(self, losses: Tensor, batch: Batch) -> Tensor:
        self.averages[:, batch.rows] = averages = losses.lerp(self.averages[:, batch.rows], self.memory)
        highest = losses.new_zeros(2, self.class_count).scatter_reduce(1, self.labels, self.averages, "amax")
        return averages / highest[:, batch.labels].clamp_min(1e-12)


class LearningFromFailure(Method):
    """A second network is trained to take the shortcut, and the images that it finds hard count for more.

    Both move within the same update. The losses that set the weights are averaged over time and scaled within each
    class, as in the authors' code.
    """

    group_labels = "none"

    q: float = Field(0.7, gt=0, le=1)
    """The exponent of the second network's loss. The higher it is, the more that network keeps to easy images."""
    memory: float = Field(0.7, ge=0, lt=1)
    """The share of an image's earlier loss that its running mean keeps."""
    _biased: Classifier
    _difficulty: Difficulty

    def prepare(self, model: Classifier, train: Examples) -> nn.Module:
        self._biased, self._difficulty = deepcopy(model), Difficulty(train, self.memory)
        self._biased.head.reset_parameters()
        return nn.ModuleList([self._biased, self._difficulty])

    def loss(self, model: Classifier, batch: Batch) -> Tensor:
        biased, own = (
            cross_entropy(one(batch.images), batch.labels, reduction="none") for one in (self._biased, model)
        )
        for_biased, for_own = self._difficulty(torch.stack([biased, own]).detach(), batch)
        generalised = 1 - (-self.q * biased).exp()  # q times the paper's (1 − p^q) / q, as in the authors' code
        return (generalised + own * for_biased / (for_biased + for_own + 1e-8)).mean()

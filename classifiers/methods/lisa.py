"""Learning invariant predictors with selective augmentation (Yao et al., 2022)."""

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor
from torch.distributions import Beta
from torch.nn.functional import cross_entropy

from cuvbench.classifiers.examples import Batch, Examples
from cuvbench.classifiers.method import Method
from cuvbench.classifiers.network import Classifier


class SelectiveMixup(Method):
    """Blend each image with one of its label from another group, or with one of its group that has another label.

    Partners come from the same batch. An image that has none there, or has no group, stays as it is. On a frozen
    backbone, it is the features that are blended.
    """

    balanced: bool = True
    """Whether batches draw the cells equally often. The authors draw a batch from each cell."""
    alpha: PositiveFloat = 2.0
    """The shares of a blend follow Beta(alpha, alpha)."""
    same_label: float = Field(0.5, ge=0, le=1)
    """The chance that a batch is blended within labels, and not within groups."""
    _unknown: int

    def prepare(self, model: Classifier, train: Examples) -> None:
        self._unknown = train.unknown_group

    def loss(self, model: Classifier, batch: Batch) -> Tensor:
        partners = self.partners(batch)
        alpha = torch.full(partners.shape, self.alpha, device=partners.device)
        share = Beta(alpha, alpha, validate_args=False).sample()
        blends = batch.images.lerp(batch.images[partners], share.view(-1, *[1] * (batch.images.ndim - 1)))
        logits = model(blends)
        own, other = (cross_entropy(logits, one, reduction="none") for one in (batch.labels, batch.labels[partners]))
        return own.lerp(other, share).mean()

    def partners(self, batch: Batch) -> Tensor:
        device, known = batch.labels.device, batch.groups != self._unknown
        same_label, same_group = batch.labels[:, None] == batch.labels, batch.groups[:, None] == batch.groups
        within_labels = torch.rand((), device=device) < self.same_label
        suitable = (same_label == within_labels) & (same_group != within_labels) & known & known[:, None]
        drawn = (suitable + torch.rand(suitable.shape, device=device)).argmax(1)
        return drawn.where(suitable.any(1), torch.arange(len(drawn), device=device))

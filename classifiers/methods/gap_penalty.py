"""A smooth fairness gap as a penalty (Han et al., 2024)."""

from typing import Literal

import torch
from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn.functional import cross_entropy

from cuvbench.classifiers.examples import Batch, Examples
from cuvbench.classifiers.method import Method
from cuvbench.classifiers.network import Classifier
from cuvbench.classifiers.parts import means_by


class GapPenalty(Method):
    """Add the gap between the groups' mean probabilities in each batch to the loss.

    The authors have two groups and two classes. With more, a gap is the highest group's mean less the lowest's, and
    `dp` and `eo` take the class with the widest. A group that a batch lacks takes no part, nor do images without one.
    """

    gap: Literal["dp", "eo", "equalized_odds"] = "equalized_odds"
    """`dp` is over all images, `eo` among those of the positive label, and `equalized_odds` summed over the labels."""
    strength: NonNegativeFloat = 1.0
    """The weight of the gap in the loss."""
    _groups: int
    _unknown: int

    def prepare(self, model: Classifier, train: Examples) -> None:
        self._groups, self._unknown = train.group_count, train.unknown_group

    def loss(self, model: Classifier, batch: Batch) -> Tensor:
        logits = model(batch.images).float()
        return cross_entropy(logits, batch.labels) + self.strength * self.smooth_gap(logits.softmax(1), batch)

    def smooth_gap(self, probabilities: Tensor, batch: Batch) -> Tensor:
        classes = torch.arange(probabilities.shape[1], device=probabilities.device)
        cells = classes * self._groups + batch.groups[:, None]  # B × classes: the mean that each probability joins
        cells = cells.where(batch.groups[:, None] != self._unknown, -1)
        if self.gap != "dp":
            cells = cells.where(classes == batch.labels[:, None], -1)
        found = means_by(cells.flatten(), probabilities.flatten(), len(classes) * self._groups)
        means, sizes = (part.view(len(classes), -1) for part in found)
        gaps = (means.where(sizes > 0, 0).amax(1) - means.where(sizes > 0, 1).amin(1)).relu()
        if self.gap == "equalized_odds":
            return gaps.sum()
        return gaps[1] if len(classes) == 2 else gaps.amax()

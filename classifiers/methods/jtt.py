"""Just train twice (Liu et al., 2021)."""

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from cuvbench.classifiers.examples import Examples
from cuvbench.classifiers.method import Method
from cuvbench.classifiers.methods.baseline import PartialBaseline


class JustTrainTwice(Method):
    """Train briefly, then train anew, and draw the images that the first model got wrong more often."""

    group_labels = "validation"

    upweight: PositiveFloat = 20.0
    """How many times as often the first model's mistakes are drawn."""
    first_length: float = Field(0.1, gt=0, le=1)
    """The first model's share of the updates. One that has learned every image by heart makes no mistakes."""

    def starts_from(self) -> Method:
        return PartialBaseline(length=self.first_length)

    def weights(self, train: Examples) -> Tensor:
        return torch.where(self.first.predict(train.images) == train.labels, 1.0, self.upweight)

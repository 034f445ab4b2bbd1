"""How a classifier is optimised, augmented and selected, whatever its network."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from cuvbench.classifiers.selection import Rule
from cuvbench.core.options import Options
from cuvbench.core.training import Schedule

PER_METHOD = frozenset({"optimizer", "learning_rate", "weight_decay", "momentum", "schedule"})
"""The optimiser's settings, which papers tune for each method. All other terms are the same for every method."""


class Recipe(Options):
    optimizer: Literal["adamw", "sgd"] = "adamw"
    """The optimiser."""
    learning_rate: PositiveFloat | None = None
    """The peak rate. AdamW's is 0.003 for the small backbones, 0.0001 for pretrained weights and 0.001 for others.

    On frozen features it is 0.01, or 0.003 with a hidden layer. SGD's is 0.001 for pretrained weights, else 0.03.
    """
    weight_decay: NonNegativeFloat | None = None
    """AdamW shrinks the weights by it, and SGD adds it to the gradient. By default it suits the backbone."""
    momentum: float = Field(0.9, ge=0, lt=1)
    """SGD's momentum, or AdamW's first beta."""
    schedule: Schedule = "cosine"
    """A short warm-up and a decay to zero, or one rate throughout."""
    flip: bool = False
    """Whether to mirror half of the training images."""
    shift: float = Field(0.03, ge=0, le=0.5)
    """The largest random shift of a training image, as a share of its side."""
    crop: float = Field(1.0, gt=0, le=1)
    """The least share of a training image's area that a random crop keeps. With 1, images are not cropped."""
    selection: Rule = "cell_accuracy"
    """The validation score. `cell_accuracy` is the mean over the cells. Without group labels, each class is a cell."""
    checks: PositiveInt = 3
    """How many states of the network are scored on validation data. With 1, the last state is kept."""
    unchecked: float = Field(0.7, ge=0, lt=1)
    """The share of the updates after which the checks begin. They are evenly spaced, and end on the last update."""

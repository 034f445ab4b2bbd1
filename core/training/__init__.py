"""The one training loop, and what feeds it."""

from cuvbench.core.training.batches import Sampler, infer, place, resident
from cuvbench.core.training.capture import Trainable
from cuvbench.core.training.loop import train
from cuvbench.core.training.optimizer import Objective

__all__ = ["Objective", "Sampler", "Trainable", "infer", "place", "resident", "train"]

"""The one training loop, and what feeds it."""

from cuvbench.core.training.batches import Sampler, infer, place
from cuvbench.core.training.loop import Objective, train

__all__ = ["Objective", "Sampler", "infer", "place", "train"]

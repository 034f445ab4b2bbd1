"""The one training loop, and what feeds it."""

from cuvbench.core.training.batches import Sampler, infer, place, resident
from cuvbench.core.training.descent import Objective
from cuvbench.core.training.loop import train

__all__ = ["Objective", "Sampler", "infer", "place", "resident", "train"]

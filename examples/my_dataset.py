"""A data set of one's own, with true counterfactuals. In a spec: dataset = "my_dataset:Discs"."""

import numpy as np
import pandas as pd
import torch

from cuvbench import CausalModel, Data, Simulation


class Discs(Simulation):
    """Is the disc large? In training, large discs tend to be bright. For real data, subclass `Dataset` and `load`."""

    label = "radius>0.5"
    sensitive = "brightness>0.5"

    images: int = 3000

    @property
    def causal_model(self) -> CausalModel:
        return CausalModel(attributes=["radius", "brightness"])

    def load(self, seed: int) -> Data:
        parts = []
        for split, stream in (("train", (seed, 0)), ("validation", (seed, 1)), ("test", (0, 2))):  # one test set
            rng = np.random.default_rng(stream)
            part = pd.DataFrame(rng.uniform(size=(self.images, 3)), columns=["radius", "brightness", "offset"])
            agrees = (part.radius > 0.5) == (part.brightness > 0.5)
            kept = agrees | (rng.uniform(size=self.images) < (1 if split == "test" else 0.2))
            parts.append(part[kept].assign(split=split))
        table = pd.concat(parts, ignore_index=True)
        return Data(self.draw(table), table, attributes=["radius", "brightness"])

    def draw(self, table: pd.DataFrame) -> torch.Tensor:
        columns = torch.tensor(table[["radius", "brightness", "offset"]].to_numpy(np.float32))
        radius, brightness, offset = columns.T[..., None, None, None]
        across = torch.arange(16) - 7.5
        distance = torch.hypot(across - 4 * (offset - 0.5), across[:, None])
        return ((2 + 4 * radius - distance).clamp(0, 1) * (80 + 175 * brightness)).round().byte()

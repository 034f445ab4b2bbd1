"""A generator of one's own. In a spec: generators = ["my_generator:LinearEditor"]."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from cuvbench import Generator, Intervention, Samples


class LinearEditor(Generator):
    """Add each attribute's average effect on the pixels, found by ridge regression."""

    ridge: float = 1e-3

    def fit(self, train: Samples, validation: Samples) -> None:
        names = list(train.attributes)
        values = torch.tensor(np.stack([train.attributes[name] for name in names], axis=1), dtype=torch.float32)
        values -= values.mean(0)
        gram = values.T @ values + self.ridge * len(values) * torch.eye(len(names))
        effects = torch.linalg.solve(gram, values.T @ train.images.flatten(1).float())
        self._effects = {name: effect.view(train.shape).clone() for name, effect in zip(names, effects, strict=True)}

    def intervene(self, samples: Samples, do: Intervention, hold: Collection[str] = ()) -> Samples:
        images, attributes = samples.images.float(), dict(samples.attributes)
        for name, value in do.items():
            attributes[name] = np.broadcast_to(value, len(samples)).astype(float)
            change = torch.tensor(attributes[name] - samples.attributes[name], dtype=torch.float32)
            images += change[:, None, None, None] * self._effects[name]
        return replace(samples, images=images.round().clamp(0, 255).byte(), attributes=attributes)

    def save(self, folder: Path) -> None:
        save_file(self._effects, folder / "effects.safetensors")

    def load(self, folder: Path) -> None:
        self._effects = load_file(folder / "effects.safetensors")

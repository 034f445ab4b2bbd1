"""The drawn faces of Wataoka et al., and a biased version on which debiasing can be measured."""

import numpy as np
import pandas as pd
import torch
from pydantic import Field
from torch import Tensor

from cuvbench.bench.datasets.base import SPLITS, Data, Simulation
from cuvbench.bench.datasets.drawing import draw_faces
from cuvbench.core.causal import CausalModel, Edge

_TEST_STREAM = (0, 2)  # training and validation draw from (seed, 0) and (seed, 1)


class Faces(Simulation):
    """The paper's drawn faces. Smiling opens the eyes, and a latent `race` moves both skin and eyes."""

    label = "smiling>0.5"
    sensitive = "color>0.5"

    size: int = Field(32, ge=16, le=256)
    """The images' side, in pixels."""
    train: int = Field(7000, ge=100, le=1_000_000)
    """The number of training images."""
    validation: int = Field(1000, ge=20, le=1_000_000)
    """The number of validation images."""
    test: int = Field(2000, ge=20, le=1_000_000)
    """The number of test images."""

    @property
    def causal_model(self) -> CausalModel:
        edges = [("race", "color", 0.4), ("race", "eyes", 0.2), ("smiling", "eyes", 0.3)]
        return CausalModel(
            attributes=["eyes", "color", "smiling"],
            latents=["race"],
            edges=[Edge(cause=cause, effect=effect, weight=weight) for cause, effect, weight in edges],
        )

    def load(self, seed: int) -> Data:
        parts = (
            self._selected(self.train, np.random.default_rng((seed, 0))),
            self._selected(self.validation, np.random.default_rng((seed, 1))),
            self._population(self.test, np.random.default_rng(_TEST_STREAM)),
        )
        table = pd.concat([part.assign(split=split) for part, split in zip(parts, SPLITS, strict=True)])
        return Data(self.draw(table), table.reset_index(drop=True), self.causal_model.attributes)

    def draw(self, table: pd.DataFrame) -> Tensor:
        columns = ["smiling", "color", "eyes", "shift_x", "shift_y", "red", "green", "blue"]
        rows = torch.from_numpy(self.visible(table)[columns].to_numpy(np.float32, copy=True))
        parts = rows.split(max(1, 2**17 // self.size**2))
        return torch.cat([draw_faces(p[:, 0], p[:, 1], p[:, 2], p[:, 3:5], p[:, 5:], self.size) for p in parts])

    def _population(self, count: int, rng: np.random.Generator) -> pd.DataFrame:
        race, smiling = rng.uniform(size=(2, count))
        color = 0.4 * race + rng.uniform(0, 0.6, count)
        eyes = 0.2 * race + 0.3 * smiling + rng.uniform(0, 0.5, count)
        scene = {"shift_x": 0.0, "shift_y": 0.0, "red": 0.55, "green": 0.7, "blue": 0.85}
        return pd.DataFrame({"eyes": eyes, "color": color, "smiling": smiling, "race": race, **scene})

    def _selected(self, count: int, rng: np.random.Generator) -> pd.DataFrame:
        return self._population(count, rng)


class BiasedFaces(Faces):
    """Faces in which light skin goes with smiling in training and validation, but not in the test set."""

    test: int = Field(10_000, ge=20, le=1_000_000)
    bias: float = Field(0.95, ge=0, le=1)
    """The share of training faces whose `smiling>0.5` agrees with their `color>0.5`."""

    def visible(self, table: pd.DataFrame) -> pd.DataFrame:
        # The mouth is a noisy sign of the label, so that the skin is worth a classifier's attention.
        return table.assign(smiling=(table.smiling + table.mouth_noise).clip(-0.15, 1.15))

    def _population(self, count: int, rng: np.random.Generator) -> pd.DataFrame:
        faces = super()._population(count, rng)
        faces[["shift_x", "shift_y"]] = rng.uniform(-0.12, 0.12, (count, 2))
        faces[["red", "green", "blue"]] = rng.uniform(size=(count, 3))
        return faces.assign(mouth_noise=rng.normal(0, 0.15, count))

    def _selected(self, count: int, rng: np.random.Generator) -> pd.DataFrame:
        pool = self._population(3 * count + 200, rng)  # half agree, so neither kind runs out
        agrees = (pool.smiling > 0.5) == (pool.color > 0.5)
        agreeing = round(self.bias * count)
        return pd.concat([pool[agrees][:agreeing], pool[~agrees][: count - agreeing]]).sample(frac=1, random_state=rng)

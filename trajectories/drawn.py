"""Drawn tracks in which the surroundings give the future away in training, and not at test."""

import numpy as np
from pydantic import Field

from cuvbench.trajectories.datasets import Fold, TrackSet
from cuvbench.trajectories.recordings import Recording

_GROUPS, _APART, _BESIDE = 2, 15.0, 0.7  # in a window, and metres
_WOBBLE = 0.05  # metres of noise on each position, which all but hide the start of a slowing


class BiasedTracks(TrackSet):
    """Drawn walkers, alone or in pairs. In training, those who have company are the ones who slow to a halt."""

    train: int = Field(3000, ge=20, le=200_000)
    """The number of training windows."""
    validation: int = Field(500, ge=10, le=200_000)
    """The number of validation windows."""
    test: int = Field(2000, ge=10, le=200_000)
    """The number of test windows."""
    bias: float = Field(0.95, ge=0, le=1)
    """The share of walkers outside the test set for whom halting agrees with having company."""

    def folds(self, seed: int) -> dict[str, Fold]:
        draws = ((self.train, self.bias, (seed, 0)), (self.validation, self.bias, (seed, 1)), (self.test, 0.5, (0, 2)))
        return {
            "unbiased": Fold(*([self._draw(count, bias, np.random.default_rng(key))] for count, bias, key in draws))
        }

    def _draw(self, windows: int, bias: float, rng: np.random.Generator) -> Recording:
        count, times = windows * _GROUPS, np.arange(self.observed + self.predicted)
        paired = rng.random(count) < 0.5
        halts = paired == (rng.random(count) < bias)
        # The slowing begins three frames before the last observed one, so a walker's own steps are a faint sign of it.
        pace = 1 - halts[:, None] * ((times - self.observed + 4) / self.predicted).clip(0, 1)
        headings = rng.uniform(0, 2 * np.pi, (count, 1)) + rng.normal(0, 0.03, (count, len(times))).cumsum(1)
        directions = np.exp(1j * headings)  # points of the plane as complex numbers
        paths = (rng.uniform(0.3, 0.6, (count, 1)) * pace * directions).cumsum(1) + _APART * (
            np.arange(count) % _GROUPS
        )[:, None]
        groups = np.r_[np.arange(count), np.flatnonzero(paired)]
        paths = np.concatenate([paths, (paths + _BESIDE * 1j * directions)[paired]])
        positions = np.stack([paths.real, paths.imag], -1).reshape(-1, 2)
        frames = (groups[:, None] // _GROUPS * len(times) + times).ravel().astype(float)
        people = np.arange(len(groups)).repeat(len(times))
        return Recording(frames, people, positions + rng.normal(0, _WOBBLE, positions.shape), step=1)

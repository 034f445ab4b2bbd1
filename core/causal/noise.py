"""The distribution of an attribute's own noise, and what attributes then tell about their latent causes."""

from collections.abc import Iterable, Mapping

import numpy as np
from pydantic import BaseModel

from cuvbench.core.causal.mechanisms import Array

_ROWS_AT_ONCE = 2048


class Density(BaseModel):
    """A log-density, up to a constant, at evenly spaced points from `low` to `high`."""

    low: float
    high: float
    logs: list[float]

    @classmethod
    def of(cls, sample: Array) -> "Density":
        """A histogram, with nearly empty bins on either side."""
        counts, edges = np.histogram(sample, 40)
        half = (edges[1] - edges[0]) / 2
        return cls(low=edges[0] - half, high=edges[-1] + half, logs=np.log(np.pad(counts, 1) + 0.1).round(3).tolist())

    def log(self, x: Array) -> Array:
        return np.interp(x, np.linspace(self.low, self.high, len(self.logs)), self.logs)


def latent_grid(latents: int, size: int = 32) -> Array:
    """Points (points × latents) that cover the latents' uniform distribution evenly."""
    if latents == 1:
        return (np.arange(size)[:, None] + 0.5) / size
    # Multiples of the generalised golden ratio's powers fill a cube of any dimension evenly.
    ratio = np.roots([1, *[0] * (latents - 1), -1, -1]).real.max()
    return (0.5 + np.outer(np.arange(4 * size), ratio ** -np.arange(1.0, latents + 1))) % 1


def posterior_mean(residuals: Array, loadings: Array, noises: list[Density]) -> Array:
    """E[latents | residuals] (N × latents), where residuals (N × effects) = latents @ loadings.T + noise."""
    grid = latent_grid(loadings.shape[1], 64)
    shifts, means = loadings @ grid.T, []
    for rows in np.array_split(residuals, len(residuals) // _ROWS_AT_ONCE + 1):
        logs = np.sum([noise.log(rows[:, [i]] - shifts[i]) for i, noise in enumerate(noises)], axis=0)
        odds = np.exp(logs - logs.max(axis=1, keepdims=True))
        means.append(odds @ grid / odds.sum(axis=1, keepdims=True))
    return np.concatenate(means)


def districts(effects: Mapping[str, Iterable[str]]) -> list[tuple[list[str], list[str]]]:
    """Split latents, given with their effects, into (latents, effects) groups that have no effect in common."""
    groups: list[tuple[set[str], set[str]]] = []
    for latent, names in effects.items():
        latents, members = {latent}, set(names)
        for group in [group for group in groups if group[1] & members]:
            groups.remove(group)
            latents, members = latents | group[0], members | group[1]
        groups.append((latents, members))
    return [(sorted(latents), sorted(members)) for latents, members in groups]

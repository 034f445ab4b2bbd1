"""The edit: noise an image, denoise it under its own attributes and under the wanted ones, and keep the difference."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from zlib import crc32

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import avg_pool2d

from cuvbench.core.options import Options
from cuvbench.core.runtime import current
from cuvbench.core.samples import to_bytes
from cuvbench.generators.flowedit.networks import Denoiser

Noise = Callable[[], Tensor]
"""Draws standard normal noise of the images' shape."""
_REDRAWN = 0.2  # a change of this size, on the scale from −1 to 1, is redrawn in full
LEAST_SHARE, _TRIES = 0.25, 4
_SETTLING_NOISE, _NUDGE, _MOST_NUDGES, _DAMPING = 0.2, 0.3, 1.5, 1e-2


class EditOptions(Options):
    steps: PositiveInt = 4
    """How many levels of noise an edit passes through."""
    most_noise: PositiveFloat = 8.0
    """The first level of noise."""
    least_noise: PositiveFloat = 0.4
    """The last level of noise."""
    guidance: PositiveFloat = 3.0
    """The most that the wanted attributes' own part of the change is multiplied by."""
    read_back: bool = True
    """Whether each image gets only as much guidance as the reader needs to see the wanted attributes."""
    holding: float = Field(0.5, ge=0)
    """How strongly an attribute that should stay is pushed back when the reader sees it drift."""


@dataclass(frozen=True)
class FlowEditor:
    denoiser: Denoiser
    read: Callable[[Tensor], Tensor]
    """From images to their attributes, as the denoiser takes them."""
    options: EditOptions
    confine: Callable[[Tensor, Tensor], Tensor] = lambda images, change: change
    """Given images and a change to them, takes out what no edit may do."""

    def edit(
        self, images: Tensor, factual: Tensor, wanted: Tensor, goal: Tensor, noise: Noise, shares: Tensor | None = None
    ) -> Tensor:
        """Follow the difference between two denoising paths that share their noise, from much noise to little.

        The denoiser is told `factual` and `wanted`. `goal` is what the reader should see in the result.
        `shares`, N×2, are the least and the most of the guidance that each image may get.
        """
        options, change, asked = self.options, torch.zeros_like(images), wanted
        levels = np.geomspace(options.most_noise, options.least_noise, options.steps + 1).tolist()
        least, most = options.guidance * (images.new_tensor([[LEAST_SHARE, 1]]) if shares is None else shares).T
        grid = least.lerp(most, torch.linspace(0, 1, _TRIES, device=images.device)[:, None])  # tries × images
        for step, (sigma, next_sigma) in enumerate(pairwise(levels)):
            noisy = images + sigma * noise()
            original = self._denoise(noisy, sigma, factual)
            unguided = self._denoise(noisy + change, sigma, factual) if step else original
            pull = self._denoise(noisy + change, sigma, asked) - unguided
            drift, pull = (self.confine(images, part) for part in (unguided - original, pull))
            guidance = most
            if options.read_back:
                guidance, seen = self._read_back(images + drift, pull, grid, wanted - factual, goal)
                asked = torch.where(wanted == factual, wanted + options.holding * (goal - seen), wanted)
            change = torch.lerp(drift + guidance.view(-1, 1, 1, 1) * pull, change, next_sigma / sigma)
        return self._redraw(images, change, wanted, noise)

    def settle(self, edited: Tensor, wanted: Tensor, goal: Tensor, quantities: list[int], noise: Noise) -> Tensor:
        """One step of Newton's method towards the goal, along what the denoiser would change for each quantity."""
        noisy, seen = edited + _SETTLING_NOISE * noise(), self.read(edited)
        nudges = _NUDGE * torch.eye(wanted.shape[1], device=wanted.device)[quantities]
        base, *nudged = (self._denoise(noisy, _SETTLING_NOISE, wanted + nudge) for nudge in (0, *nudges))
        ways = torch.stack(nudged, 1) - base[:, None]  # N × quantities × C × H × W
        slopes = torch.stack(
            [(self.read((edited + way).clamp(-1, 1)) - seen)[:, quantities] for way in ways.unbind(1)], 2
        )
        damped = slopes.mT @ slopes + _DAMPING * torch.eye(len(quantities), device=slopes.device)
        amounts = torch.linalg.solve(damped, slopes.mT @ (goal - seen)[:, quantities, None]).clamp(
            -_MOST_NUDGES, _MOST_NUDGES
        )
        return (edited + (amounts[..., None, None] * ways).sum(1)).clamp(-1, 1)

    def placebo(self, images: Tensor, edited: Tensor, factual: Tensor, noise: Noise) -> Tensor:
        """A change as large as the edit's, towards another image that has the same attributes."""
        sigma = (self.options.most_noise * self.options.least_noise) ** 0.5
        first, second = (self._denoise(images + sigma * noise(), sigma, factual) for _ in range(2))
        change = self.confine(images, first - second)
        change = change * _size(edited - images) / _size(change).clamp(min=1e-6)
        drifts = torch.stack([(self.read(images + sign * change) - factual).square().sum(1) for sign in (1, -1)])
        return self._redraw(images, change * (1 - 2 * drifts.argmin(0)).view(-1, 1, 1, 1), factual, noise)

    def _read_back(self, start: Tensor, pull: Tensor, grid: Tensor, way: Tensor, goal: Tensor) -> tuple[Tensor, Tensor]:
        """For each image, the least multiple of `pull` at which the reader sees the goal, and what it sees there."""
        seen = torch.stack([self.read((start + tried.view(-1, 1, 1, 1) * pull).clamp(-1, 1)) for tried in grid])
        beyond = ((seen - goal) * way).sum(2).cummax(0).values
        passed = (-beyond[:-1] / beyond.diff(dim=0).clamp(min=1e-6)).clamp(0, 1)
        return grid[0] + (passed * grid.diff(dim=0)).sum(0), seen[0] + (passed[..., None] * seen.diff(dim=0)).sum(0)

    def _redraw(self, images: Tensor, change: Tensor, attributes: Tensor, noise: Noise) -> Tensor:
        """Where the change is large, the image's own detail would show through it, as teeth through closed lips."""
        sigma, reach = self.options.least_noise, max(1, images.shape[-1] // 40)
        large = (
            (avg_pool2d(change.abs().mean(1, keepdim=True), 2 * reach + 1, 1, reach) / _REDRAWN).square().clamp(max=1)
        )
        redrawn = self._denoise(images + change + sigma * noise(), sigma, attributes)
        return (images + self.confine(images, torch.lerp(change, redrawn - images, large))).clamp(-1, 1)

    def _denoise(self, noisy: Tensor, sigma: float, attributes: Tensor) -> Tensor:
        return self.denoiser(noisy, torch.full((len(noisy),), sigma, device=noisy.device), attributes)


def noise_for(images: Tensor, purpose: str) -> Noise:
    """Seeded by each image's own pixels, so that its edit does not depend on the batch that it is in."""
    keys = [
        f"{current().seed} {purpose}".encode() + image.numpy(force=True).tobytes()
        for image in to_bytes(images / 2 + 0.5)
    ]
    generators = [torch.Generator().manual_seed(crc32(key)) for key in keys]
    return lambda: torch.stack([torch.randn(images.shape[1:], generator=own) for own in generators]).to(images)


def _size(change: Tensor) -> Tensor:
    return change.square().mean((1, 2, 3), keepdim=True).sqrt()

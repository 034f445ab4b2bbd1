"""The conditional flow H: z ↔ f given y. It models p(z | y), which selecting samples by y leaves untouched."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from cuvbench.core.coding import Coding
from cuvbench.core.training import Objective, Sampler, train
from cuvbench.generators.autoencoder import GAIN
from cuvbench.generators.cuvgan.nice import Nice
from cuvbench.generators.networks import mlp


class ConditionalFlow(nn.Module):
    anchor: Tensor
    spread: Tensor

    def __init__(self, projection: Tensor) -> None:
        super().__init__()
        attributes, size = projection.shape
        self.register_buffer("anchor", GAIN * projection.detach().clone())
        self.register_buffer("spread", torch.ones(size))
        self.shift = nn.Parameter(torch.zeros(attributes, size))
        self.nice = Nice(size, attributes)
        self.reader = mlp(size, 64, attributes)

    def forward(self, factors: Tensor, attributes: Tensor) -> Tensor:
        return (self.nice(factors, attributes) + attributes @ self.shift) * self.spread + attributes @ self.anchor

    def inverse(self, latent: Tensor, attributes: Tensor) -> Tensor:
        return self.nice.inverse(
            (latent - attributes @ self.anchor) / self.spread - attributes @ self.shift, attributes
        )

    def read(self, latent: Tensor) -> Tensor:
        return latent @ self.anchor.T / GAIN**2 if self.anchor.any() else self.reader(latent)

    def move(self, latent: Tensor, factual: Tensor, changed: Tensor) -> Tensor:
        return self(self.inverse(latent, factual), changed)

    def fit(
        self,
        posterior: Tensor,
        attributes: Tensor,
        weights: NDArray[np.float64] | None,
        *,
        coding: Coding,
        parsimony: float,
        updates: int,
    ) -> None:
        """Maximise the likelihood of latents drawn from `posterior`, N×2×size, which holds means and deviations."""
        mean, deviation = posterior.unbind(1)
        offset = mean - attributes @ self.anchor.cpu()
        self.spread.copy_((offset.square() + deviation.square()).mean(0).sqrt())
        effective_size = len(mean) if weights is None else weights.sum() ** 2 / np.square(weights).sum()
        # An edit pays for each standard deviation that it moves a coordinate, beyond what anchoring does. The price is
        # `parsimony` standard errors of the likelihood's slope, so that a chance dependence on y moves nothing.
        price = parsimony * len(coding.schema) / effective_size**0.5

        def loss(mean: Tensor, deviation: Tensor, factual: Tensor) -> Tensor:
            latent = mean + deviation * torch.randn_like(mean)
            factors = self.inverse(latent, factual)
            changed = coding.swap(factual)
            detour = (self(factors, changed) - latent - (changed - factual) @ self.anchor) / self.spread
            cost = self.nice.surprise(factors) + price * detour.abs().sum(1)
            return cost.mean() + mse_loss(self.reader(mean), factual)

        draw = Sampler(mean, deviation, attributes, size=256, weights=weights)
        train("flow", [Objective(self, loss, 3e-3, weight_decay=0.05)], draw, updates=updates, mixed_precision=False)

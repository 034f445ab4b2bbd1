"""The paper's joint flow H: z ↔ (y, f), trained by its Eq. 14."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from cuvbench.core.training import Objective, Sampler, infer, train
from cuvbench.generators.cuvgan.lfoica import Lfoica
from cuvbench.generators.cuvgan.nice import Nice

_READING_DEVIATION = 0.03
_SOURCE_DRAWS = 10_000


class JointFlow(nn.Module):
    """Its first coordinates are the attributes, and the next ones the confounders."""

    def __init__(self, size: int, attributes: int) -> None:
        super().__init__()
        self.attributes, self.nice = attributes, Nice(size)

    def read(self, latent: Tensor, confounders: int = 0) -> Tensor:
        return self.nice.inverse(latent)[:, : self.attributes + confounders]

    def move(self, latent: Tensor, factual: Tensor, changed: Tensor) -> Tensor:
        return self.nice(torch.cat([changed, self.nice.inverse(latent)[:, changed.shape[1] :]], 1))

    def fit(
        self,
        posterior: Tensor,
        attributes: Tensor,
        weights: NDArray[np.float64] | None,
        *,
        held_out: tuple[Tensor, Tensor],
        lfoica: Lfoica | None,
        likelihood: bool,
        updates: int,
    ) -> None:
        """Train until the loss on `held_out` latents and attributes stops improving.

        Eq. 14 leaves the other coordinates of f free to depend on y. The `likelihood` makes them independent of it.
        """
        explain = _Explanation(lfoica, attributes).to(self.nice.log_scale.device) if lfoica else None

        def loss(mean: Tensor, deviation: Tensor, factual: Tensor) -> Tensor:
            outputs = self.nice.inverse(mean + deviation * torch.randn_like(mean))
            read, factors = outputs[:, : self.attributes], outputs[:, self.attributes :]
            error = mse_loss(read, factual)
            if explain:
                error = error + explain(factors, factual)
            if likelihood:
                error = error + self.nice.surprise(factors).mean() * 2 * _READING_DEVIATION**2 / self.attributes
            return error

        def score() -> float:
            return -float(infer(lambda z, y: loss(z, torch.zeros_like(z), y)[None], *held_out).mean())

        draw = Sampler(*posterior.unbind(1), attributes, size=256, weights=weights)
        objective = Objective(self, loss, 2e-3)
        train("flow", [objective], draw, updates=updates, score=score, checks=20, patience=5, mixed_precision=False)


class _Explanation(nn.Module):
    """The second term of Eq. 14: the confounders read from z, mixed with fresh noise, should give the attributes."""

    mixing: Tensor
    sources: Tensor
    centre: Tensor

    def __init__(self, lfoica: Lfoica, attributes: Tensor) -> None:
        super().__init__()
        self.confounders = lfoica.mixing.shape[1] - lfoica.mixing.shape[0]
        self.register_buffer("mixing", lfoica.mixing * attributes.std(0)[:, None])
        self.register_buffer("sources", lfoica.sources(_SOURCE_DRAWS)[:, self.confounders :])
        self.register_buffer("centre", attributes.mean(0))

    def forward(self, factors: Tensor, attributes: Tensor) -> Tensor:
        noise = self.sources[torch.randint(_SOURCE_DRAWS, (len(factors),), device=factors.device)]
        mixed = torch.cat([factors[:, : self.confounders], noise], 1) @ self.mixing.T + self.centre
        return self.confounders / self.mixing.shape[1] * mse_loss(mixed, attributes)  # λ = d_f / (d_f + d_y)

"""NICE (Dinh et al., 2014): additive couplings and a diagonal scale."""

import torch
from torch import Tensor, nn

from cuvbench.generators.networks import mlp, silenced


class Nice(nn.Module):
    """A bijection from factors to latents, whose couplings may also see a context. It starts as the identity."""

    def __init__(self, size: int, context: int = 0, couplings: int = 4) -> None:
        super().__init__()
        self.halves = [size // 2, size - size // 2]
        self.couplings = nn.ModuleList(
            silenced(mlp(self.halves[index % 2] + context, 64, 64, self.halves[1 - index % 2]))
            for index in range(couplings)
        )
        self.log_scale = nn.Parameter(torch.zeros(size))

    def forward(self, factors: Tensor, *context: Tensor) -> Tensor:
        kept, moved = (factors / self.log_scale.exp()).split(self.halves, 1)
        for coupling in reversed(self.couplings):
            kept, moved = moved, kept + coupling(torch.cat([moved, *context], 1))
        return torch.cat([kept, moved], 1)

    def inverse(self, latent: Tensor, *context: Tensor) -> Tensor:
        kept, moved = latent.split(self.halves, 1)
        for coupling in self.couplings:
            kept, moved = moved - coupling(torch.cat([kept, *context], 1)), kept
        return torch.cat([kept, moved], 1) * self.log_scale.exp()

    def surprise(self, factors: Tensor) -> Tensor:
        """Each row's negative log-likelihood, where its factors are standard normal."""
        return factors.square().sum(1) / 2 - self.log_scale.sum()

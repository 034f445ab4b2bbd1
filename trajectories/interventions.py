"""What stands in for a person's encoded history in the counterfactual forecast (Chen et al., 2021)."""

import torch
from torch import Tensor, nn

_RANDOM_REACH, _LATENTS, _HIDDEN = 0.1, 8, 64


class Zero(nn.Module):
    """A history that is encoded as zeros."""

    def __init__(self, width: int) -> None:
        super().__init__()

    def forward(self, own: Tensor) -> Tensor:
        return torch.zeros_like(own)

    def loss(self, own: Tensor) -> Tensor:
        """R×M: what the intervention itself learns from."""
        return own.new_zeros(own.shape[:2])


class Mean(Zero):
    """The mean encoding of the training tracks, by the same forecaster trained without subtraction."""

    encoding: Tensor

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.register_buffer("encoding", torch.zeros(width))

    def forward(self, own: Tensor) -> Tensor:
        return self.encoding.expand_as(own)


class Random(Zero):
    """Uniform noise within ±0.1 in training, and its mean, zero, at test."""

    def forward(self, own: Tensor) -> Tensor:
        return _RANDOM_REACH * (2 * torch.rand_like(own) - 1) if self.training else super().forward(own)


class Typical(Zero):
    """The most typical encoding, according to a variational autoencoder that learns along with the forecaster."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.encoder = nn.Sequential(nn.Linear(width, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, 2 * _LATENTS))
        self.decoder = nn.Sequential(nn.Linear(_LATENTS, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, width))

    def forward(self, own: Tensor) -> Tensor:
        return self.decoder(own.new_zeros(_LATENTS)).expand_as(own)

    def loss(self, own: Tensor) -> Tensor:
        mean, spread = self.encoder(own := own.detach()).chunk(2, 2)
        error = (self.decoder(mean + spread.exp() * torch.randn_like(mean)) - own).square().sum(2)
        divergence = ((mean.square() + (2 * spread).exp() - 1) / 2 - spread).sum(2)
        return (error + 0.1 * divergence) / own.shape[2]


INTERVENTIONS: dict[str, type[Zero]] = {"zero": Zero, "mean": Mean, "random": Random, "generated": Typical}

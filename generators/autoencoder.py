"""The encoder E and the generator G, which CUV-GAN and MSP share."""

from typing import Literal

import torch
from torch import Tensor, nn

from cuvbench.core.samples import Shape
from cuvbench.generators.networks import Decoder, Encoder

GAIN = 2.0
"""Attributes span ±GAIN in the latent space, about as far as the other coordinates do."""

QUIET = 0.02

Anchoring = Literal["fixed", "learned", "none"]


class Autoencoder(nn.Module):
    """A variational autoencoder whose latent z may be anchored to the attributes y by a matrix M, so that Mz ≈ y.

    With `fixed` anchoring the first coordinates of z are the attributes. MSP learns M.
    """

    projection: Tensor
    age: Tensor

    def __init__(
        self, shape: Shape, *, width: int, size: int, attributes: int, anchoring: Anchoring, modulated: bool
    ) -> None:
        super().__init__()
        self.shape, self.size, self.anchored = shape, size, anchoring != "none"
        self.encoder = Encoder(shape, width, 2 * size)
        self.decoder = Decoder(shape, width, size, modulated=modulated)
        if anchoring == "learned":
            self.projection = nn.Parameter(nn.init.orthogonal_(torch.empty(attributes, size)))
        else:
            self.register_buffer("projection", torch.eye(attributes, size) * self.anchored)
        self.register_buffer("age", torch.zeros(()))  # the updates so far, kept where a checkpoint finds them

    def posterior(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The mean of z, and the logarithm of its standard deviation."""
        mean, spread = self.encoder(images).chunk(2, 1)
        return mean / 2, spread / 4 - 2

    def noise(self, spread: Tensor) -> Tensor:
        """A draw from the posterior, less its mean. The attributes get little noise, so G finds them cheap to use."""
        noise = spread.exp() * torch.randn_like(spread)
        return noise - (1 - QUIET) * self.embed(self.read(noise))

    def encode(self, images: Tensor) -> Tensor:
        return self.posterior(images)[0]

    def read(self, latent: Tensor) -> Tensor:
        """Mz. Written as a sum, which mixed precision leaves in float32."""
        return (latent[:, None] * self.projection).sum(2) / GAIN

    def embed(self, attributes: Tensor) -> Tensor:
        """Mᵀy."""
        return (attributes[..., None] * self.projection).sum(1) * GAIN

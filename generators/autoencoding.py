"""Training E and G together: as an autoencoder, then against a patch discriminator."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, mse_loss

from cuvbench.core.coding import Coding
from cuvbench.core.training import Objective, Sampler, place, train
from cuvbench.generators.autoencoder import Autoencoder
from cuvbench.generators.networks import PatchDiscriminator

_READING = 0.1
_ADVERSARIAL = 0.1
_TUTORED = 0.4


@dataclass
class Autoencoding:
    autoencoder: Autoencoder
    updates: int
    learning_rate: float
    compression: float
    stillness: float
    coding: Coding

    def run(self, draw: Sampler, *, finish: int) -> None:
        """`finish` of the updates are adversarial."""
        reconstruction = Objective(self.autoencoder, lambda *batch: self.loss(*batch)[0], self.learning_rate, clip=1.0)
        train("autoencoder", [reconstruction], draw, updates=self.updates - finish)
        critic = place(PatchDiscriminator(self.autoencoder.shape[0], self.autoencoder.encoder.widths[0]))
        drawn: list[Tensor] = []

        def fool(images: Tensor, attributes: Tensor) -> Tensor:
            loss, copies = self.loss(images, attributes)
            drawn.append(copies.detach())
            return loss + _ADVERSARIAL * (critic(copies) - 1).square().mean()

        def detect(images: Tensor, _: Tensor) -> Tensor:
            real, fake = critic(torch.cat([images, drawn.pop()])).chunk(2)
            return (real - 1).square().mean() + fake.square().mean()

        players = [
            Objective(self.autoencoder, fool, self.learning_rate / 10, clip=1.0),
            Objective(critic, detect, 1e-3),
        ]
        train("adversarial finish", players, draw, updates=finish)

    def loss(self, images: Tensor, attributes: Tensor) -> tuple[Tensor, Tensor]:
        """The loss and the reconstructions. Errors enter as logarithms, so that one weighting suits any images."""
        autoencoder = self.autoencoder
        early = (1 - autoencoder.age.add_(1) / (_TUTORED * self.updates)).clamp(min=0)
        mean, spread = autoencoder.posterior(images)
        miss = attributes - autoencoder.read(mean)
        # G is first shown the true attributes, and the rest of z is first squeezed harder. So G comes to draw the
        # attributes from their own coordinates, and no other coordinate takes them up.
        tutoring = autoencoder.embed(miss) * (2 * early).clamp(max=1)
        latent = mean + tutoring + autoencoder.noise(spread)
        edited = len(images) // 4 if self.stillness and autoencoder.anchored else 0
        moved = latent[:edited] + autoencoder.embed(self.coding.swap(attributes) - attributes)[:edited]
        copies, edits = autoencoder.decoder(torch.cat([latent, moved])).split([len(images), edited])
        divergence = ((mean - autoencoder.embed(attributes)).square() + (2 * spread).exp()) / 2 - spread - 0.5
        loss = mse_loss(copies, images).log() + self.compression * 4**early * divergence.mean()
        if autoencoder.anchored:
            loss = loss + _READING * (miss.square().mean(0) + 1e-3).log().mean()
        if edited:
            loss = loss + self.stillness * (1 - early) * (_outlines(edits) - _outlines(copies[:edited])).abs().mean()
        return loss, copies


def _outlines(images: Tensor) -> Tensor:
    """Where an image's edges lie, whatever their contrast."""
    corner = images[..., :-1, :-1]
    slope = ((images[..., 1:, :-1] - corner).square() + (images[..., :-1, 1:] - corner).square()).sum(1, keepdim=True)
    return (slope + 1e-4).sqrt() * (avg_pool2d(slope, 3, 1, 1) + 2e-3).rsqrt()

"""Training E and G together: as an autoencoder, then against a patch discriminator."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from cuvbench.core.training import Objective, Sampler, place, train
from cuvbench.generators.autoencoder import Autoencoder
from cuvbench.generators.networks import PatchDiscriminator
from cuvbench.generators.outlines import squared_slopes

_READING = 0.15
_ADVERSARIAL = 0.1
_TUTORED = 0.4


@dataclass
class Autoencoding:
    autoencoder: Autoencoder
    updates: int
    learning_rate: float
    compression: float
    detailed: bool
    conditional: bool = False
    """Whether G is given the true attributes throughout, and never E's reading of them."""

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
        tutoring = autoencoder.embed(miss) * (2 * early + self.conditional).clamp(max=1)
        copies = autoencoder.decoder(mean + tutoring + autoencoder.noise(spread))
        divergence = ((mean - autoencoder.embed(attributes)).square() + (2 * spread).exp()) / 2 - spread - 0.5
        distortion = _detailed(copies - images) if self.detailed else mse_loss(copies, images).log()
        loss = distortion + self.compression / autoencoder.size * 4**early * divergence.mean()
        if autoencoder.anchored:
            loss = loss + _READING * (miss.square().mean(0) + 1e-3).log().mean()
        return loss, copies


def _detailed(error: Tensor) -> Tensor:
    """Of the pixels and of their slopes. Each place has its own scale, so clutter drowns nothing."""
    error = error.contiguous()
    places = torch.stack([error.square().mean((0, 1))[:-1, :-1], squared_slopes(error).mean((0, 1))])
    return (places + 0.2 * places.mean((1, 2), keepdim=True) + 1e-8).log().mean()

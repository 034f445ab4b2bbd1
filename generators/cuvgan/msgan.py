"""G as a mode-seeking GAN (Mao et al., 2019)."""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from cuvbench.core.runtime import current
from cuvbench.core.samples import Samples
from cuvbench.core.training import Objective, Sampler, infer, train
from cuvbench.generators.autoencoder import Autoencoder
from cuvbench.generators.networks import Encoder

BETAS = (0.5, 0.99)
_R1, _R1_IMAGES = 10.0, 3
_COMPARED = 500


def critic_loss(critic: Encoder, real: Tensor, fake: Tensor, *, r1: float = _R1) -> Tensor:
    """The logistic loss, with the R1 penalty on the slope at real images. Being costly, that is taken on a few."""
    verdicts, fakes = critic(torch.cat([real, fake])).split([len(real), len(fake)])
    few = real[:_R1_IMAGES].detach().requires_grad_()
    (slope,) = torch.autograd.grad(critic(few).sum(), few, create_graph=True)
    penalty = slope.square().sum() / len(few) / 4  # the 4 is for pixels in [−1, 1]
    return softplus(-verdicts).mean() + softplus(fakes).mean() + r1 / 2 * penalty


def train_msgan(autoencoder: Autoencoder, critic: Encoder, draw: Sampler, validation: Samples, updates: int) -> None:
    """Train until drawn images stop getting closer to the validation images."""
    generator, device = autoencoder.decoder, current().device
    drawn: list[Tensor] = []

    def fool(images: Tensor, _: Tensor) -> Tensor:
        latent = torch.randn(len(images) // 2 * 2, autoencoder.size, device=device)
        fake = generator(latent)
        drawn.append(fake.detach())
        spread = 2 * torch.sub(*fake.chunk(2)).abs().mean() / torch.sub(*latent.chunk(2)).abs().mean()
        return softplus(-critic(fake)).mean() + 0.1 / (spread + 1e-5)

    real, probes = validation.images[:_COMPARED].flatten(1) / 255, torch.randn(_COMPARED, autoencoder.size)

    def closeness() -> float:
        """Each real image should have a drawn one nearby, and each drawn one a real one."""
        distances = torch.cdist(real, infer(generator, probes).flatten(1))
        return -float(distances.amin(0).mean() + distances.amin(1).mean())

    players = [
        Objective(generator, fool, 5e-4, BETAS),
        Objective(critic, lambda images, _: critic_loss(critic, images, drawn.pop(), r1=1.0), 1e-3, BETAS),
    ]
    train("MSGAN", players, draw, updates=updates, score=closeness, checks=20, patience=6)

"""E by in-domain GAN inversion (Zhu et al., 2020), with G frozen."""

from copy import deepcopy

from torch import Tensor
from torch.nn.functional import mse_loss, softplus

from cuvbench.core.samples import Samples
from cuvbench.core.training import Objective, Sampler, infer, train
from cuvbench.generators.autoencoder import Autoencoder
from cuvbench.generators.cuvgan.msgan import BETAS, critic_loss
from cuvbench.generators.networks import Encoder

_ADVERSARIAL = 0.08


def train_inversion(
    autoencoder: Autoencoder, critic: Encoder, draw: Sampler, validation: Samples, updates: int
) -> None:
    """Train until the reconstructions of the validation images stop improving."""
    # The authors compare VGG features. At these sizes the trained discriminator's serve, and need no download.
    perceiver = deepcopy(critic).requires_grad_(False)
    drawn: list[Tensor] = []

    def copy(images: Tensor) -> Tensor:
        return autoencoder.decoder(autoencoder.encode(images))

    def invert(images: Tensor, _: Tensor) -> Tensor:
        copies = copy(images)
        drawn.append(copies.detach())
        seen = perceiver.features(images).float()
        features = mse_loss(perceiver.features(copies).float(), seen) / seen.square().mean()
        return (4 * mse_loss(copies, images) + features) * images[0].numel() / 100 + _ADVERSARIAL * softplus(
            -critic(copies)
        ).mean()

    def fidelity() -> float:
        return -float(infer(lambda images: (copy(images) - images).square().mean((1, 2, 3)), validation.images).mean())

    players = [
        Objective(autoencoder.encoder, invert, 1e-3),
        Objective(critic, lambda images, _: critic_loss(critic, images, drawn.pop()), 1e-4, BETAS),
    ]
    train("inversion", players, draw, updates=updates, score=fidelity, checks=20, patience=5)

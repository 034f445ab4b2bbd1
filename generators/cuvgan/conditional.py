"""The conditional flow H: z ↔ f given y. It models p(z | y), which selecting samples by y leaves untouched."""

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from cuvbench.core.training import Objective, Sampler, train
from cuvbench.generators.autoencoder import GAIN
from cuvbench.generators.cuvgan.nice import Nice
from cuvbench.generators.networks import mlp
from cuvbench.generators.outlines import stir

_DRAWN = 24
_EXACT = 0.02  # of an attribute's variance


class ConditionalFlow(nn.Module):
    """z is the attributes' own coordinates, if they are anchored, plus NICE of f."""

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
        return torch.where(self.anchor.any(), latent @ self.anchor.T / GAIN**2, self.reader(latent))

    def move(self, latent: Tensor, factual: Tensor, changed: Tensor) -> Tensor:
        return self(self.inverse(latent, factual), changed)

    def fit(
        self,
        posterior: Tensor,
        attributes: Tensor,
        decoder: nn.Module,
        numbers: Tensor,
        *,
        stillness: float,
        updates: int,
    ) -> None:
        """Maximise the likelihood of latents drawn from `posterior`, N×2×size, which holds means and deviations.

        The likelihood alone turns every chance dependence of z on y into a side effect, and many flows share it.
        `stillness` picks among them the one whose edits stir G's picture the least. It is applied to those of the
        `numbers` that E reads all but exactly: for any other, the least stir would be to undo the edit.
        """
        mean, deviation = posterior.unbind(1)
        offset = mean - attributes @ self.anchor.cpu()
        self.spread.copy_((offset.square() + deviation.square()).mean(0).sqrt())
        misread = (offset @ self.anchor.cpu().T / GAIN**2).var(0) / attributes.var(0)
        exact = (numbers & self.anchor.any(1).cpu() & (misread < _EXACT)).nonzero()[:, 0].to(self.anchor.device)
        # Only what else the picture shows may be steered: through the edited coordinate, or one that holds nothing but
        # noise, the flow would learn to undo the edit.
        steerable = (offset.var(0) > deviation.square().mean(0)).to(exact.device) & ~self.anchor[exact].any(0)
        steering = bool(stillness and len(exact) and steerable.any())

        def loss(mean: Tensor, deviation: Tensor, factual: Tensor) -> Tensor:
            factors = self.inverse(mean + deviation * torch.randn_like(mean), factual)
            cost = self.nice.surprise(factors).mean() + mse_loss(self.reader(mean), factual)
            if not steering:
                return cost
            latent, factual = mean[:_DRAWN], factual[:_DRAWN]
            chosen = exact[torch.randint(len(exact), (len(latent), 1), device=exact.device)]
            moved = self.move(latent, factual, factual.scatter(1, chosen, factual.roll(1, 0).gather(1, chosen)))
            moved = torch.where(steerable, moved, moved.detach())
            return cost + stillness * stir(decoder(latent).detach(), decoder(moved))

        draw = Sampler(mean, deviation, attributes, size=256)
        objective = Objective(self, loss, 3e-3, weight_decay=0.05, clip=5.0)
        train("flow", [objective], draw, updates=updates, mixed_precision=False)

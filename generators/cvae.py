"""A conditional VAE under a causal model, as in Pawlowski et al. (2020). It is the default judge on real data."""

import torch
from torch import Tensor, nn

from cuvbench.core.attributes import Schema
from cuvbench.core.causal import CausalModel
from cuvbench.core.samples import Samples, Shape
from cuvbench.core.training import infer, place
from cuvbench.generators.autoencoder import Anchoring
from cuvbench.generators.causal import CausalOptions
from cuvbench.generators.editor import LatentEditor


class ConditionalVae(CausalOptions, LatentEditor):
    """A conditional VAE: G is given the attributes themselves, and an edit keeps z's distance from its prior's mean."""

    _prior: nn.Linear

    def _anchoring(self) -> Anchoring:
        return "fixed"

    def _build(self, shape: Shape, schema: Schema) -> None:
        super()._build(shape, schema)
        self._prior = place(nn.Linear(self._coding.size, self._autoencoder.size, bias=False)).requires_grad_(False)
        self._networks["prior"] = self._prior

    def _learn(self, train: Samples, validation: Samples) -> CausalModel:
        self._autoencode(train, conditional=True)
        # On photographs z holds much of each attribute, and G all but ignores the one it is given. So the prior's mean
        # follows the attributes, by least squares.
        attributes = self._coding.encode(train.attributes)
        latent = infer(self._settle, self._encode(train.images), attributes)
        inverse = torch.linalg.pinv(attributes - attributes.mean(0), rtol=1e-4)  # a category's coordinates are tied
        self._prior.weight.copy_((inverse @ (latent - latent.mean(0))).T)
        return self._search(train)

    def _read(self, latent: Tensor) -> Tensor:
        return self._autoencoder.read(latent)

    def _settle(self, latent: Tensor, factual: Tensor) -> Tensor:
        return latent + self._autoencoder.embed(factual - self._read(latent))

    def _move(self, latent: Tensor, factual: Tensor, changed: Tensor) -> Tensor:
        return latent + self._prior(changed - factual)

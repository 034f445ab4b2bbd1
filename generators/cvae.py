"""A conditional VAE under a causal model, as in Pawlowski et al. (2020). It is the default judge on real data."""

from torch import Tensor

from cuvbench.core.causal import CausalModel
from cuvbench.core.samples import Samples
from cuvbench.generators.autoencoder import Anchoring
from cuvbench.generators.causal import CausalOptions
from cuvbench.generators.editor import LatentEditor


class ConditionalVae(CausalOptions, LatentEditor):
    """A conditional VAE: G is given the attributes themselves, and an edit keeps the rest of the latent."""

    def _anchoring(self) -> Anchoring:
        return "fixed"

    def _learn(self, train: Samples, validation: Samples) -> CausalModel:
        self._autoencode(train, conditional=True)
        return self._search(train)

    def _read(self, latent: Tensor) -> Tensor:
        return self._autoencoder.read(latent)

    def _settle(self, latent: Tensor, factual: Tensor) -> Tensor:
        return latent + self._autoencoder.embed(factual - self._read(latent))

    def _move(self, latent: Tensor, factual: Tensor, changed: Tensor) -> Tensor:
        return latent + self._autoencoder.embed(changed - factual)

"""CUV-GAN's two recipes: the same four parts and the same Algorithm 1, trained in two ways."""

from typing import Literal, Self

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator
from torch import Tensor

from cuvbench.core.attributes import Schema, Values
from cuvbench.core.causal import CausalModel
from cuvbench.core.causal.confounders import UNIFORM_SD
from cuvbench.core.errors import NotApplicableError
from cuvbench.core.samples import Samples, Shape
from cuvbench.core.training import infer, place
from cuvbench.generators.autoencoder import QUIET, Anchoring
from cuvbench.generators.causal import CausalOptions
from cuvbench.generators.cuvgan.conditional import ConditionalFlow
from cuvbench.generators.cuvgan.inversion import train_inversion
from cuvbench.generators.cuvgan.joint import JointFlow
from cuvbench.generators.cuvgan.lfoica import Lfoica, fit_lfoica
from cuvbench.generators.cuvgan.msgan import train_msgan
from cuvbench.generators.editor import LatentEditor
from cuvbench.generators.networks import Encoder


class CuvGan(CausalOptions, LatentEditor):
    """CUV-GAN, trained the best way we know. Each departure from the paper is an option."""

    training: Literal["autoencoder", "msgan"] = "autoencoder"
    """Whether the encoder and decoder train together, or the decoder as a GAN that the encoder then inverts."""
    anchored: bool = True
    """Whether the autoencoder gives each attribute a coordinate of its own in the code."""
    flow: Literal["conditional", "joint"] = "conditional"
    """Whether the flow is given the attributes or reads them. In biased data, a joint one reads the smile off skin."""
    flow_updates: NonNegativeInt = 1000
    """The length of the flow's training."""
    stillness: NonNegativeFloat = 150.0
    """How much the conditional flow prefers edits that move few outlines and pixels, which limits side effects."""
    likelihood: bool = True
    """Whether the joint flow adds its likelihood to Eq. 14, which alone lets the attributes leak into the rest."""
    discovery: Literal["search", "lfoica"] = "search"
    """How the causal graph is found: by a search among graphs, or by LFOICA as in the paper."""

    _flow: ConditionalFlow | JointFlow

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.discovery == "lfoica" and (self.graph is not None or self.mechanisms != "linear"):
            self.discovery = "search"  # LFOICA is a search for a linear model, which either of them replaces
        return self

    def _anchoring(self) -> Anchoring:
        return "fixed" if self.anchored and self.training == "autoencoder" else "none"

    def _build(self, shape: Shape, schema: Schema) -> None:
        super()._build(shape, schema)
        projection = self._autoencoder.projection
        joint = self.flow == "joint"
        self._flow = place(JointFlow(self._autoencoder.size, len(projection)) if joint else ConditionalFlow(projection))
        self._networks["flow"] = self._flow

    def _learn(self, train: Samples, validation: Samples) -> CausalModel:
        lfoica = self._lfoica(train)
        if self.training == "autoencoder":
            self._autoencode(train)
        else:
            critic = place(Encoder(train.shape, self.width, 1))
            train_msgan(self._autoencoder, critic, self._sampler(train), validation, self.updates)
            train_inversion(self._autoencoder, critic, self._sampler(train), validation, self.updates // 2)
        data = (infer(self._posterior, train.images), self._coding.encode(train.attributes))
        if isinstance(self._flow, ConditionalFlow):
            self._flow.fit(
                *data,
                self._autoencoder.decoder,
                ~self._coding.categorical,
                stillness=self.stillness,
                updates=self.flow_updates,
            )
        else:
            held_out = (self._encode(validation.images), self._coding.encode(validation.attributes))
            self._flow.fit(
                *data,
                train.weights,
                held_out=held_out,
                lfoica=lfoica,
                likelihood=self.likelihood,
                updates=self.flow_updates,
            )
        return lfoica.causal_model if lfoica else self._search(train)

    def _lfoica(self, train: Samples) -> Lfoica | None:
        if self.discovery != "lfoica":
            return None
        if self._coding.size > len(train.schema):
            raise NotApplicableError("LFOICA takes no attribute with more than two categories.")
        return fit_lfoica(
            {name: train.attributes[name] for name in train.schema}, train.schema, updates=min(1500, self.updates)
        )

    def _posterior(self, images: Tensor) -> Tensor:
        mean, spread = self._autoencoder.posterior(images)
        # An inversion is a point. A little noise keeps the flow's likelihood finite.
        deviation = spread.exp() if self.training == "autoencoder" else torch.full_like(mean, 0.02 * self.likelihood)
        return torch.stack([mean, deviation * (1 - (1 - QUIET) * self._autoencoder.projection.sum(0))], 1)

    def _read(self, latent: Tensor) -> Tensor:
        return self._flow.read(latent)

    def _move(self, latent: Tensor, factual: Tensor, changed: Tensor) -> Tensor:
        return self._flow.move(latent, factual, changed)

    @property
    def _confounders(self) -> list[str]:
        """The latent causes that Eq. 14 gave a coordinate of the flow. Any other is abducted from the attributes."""
        return self._causal_model.latents if self.flow == "joint" and self.discovery == "lfoica" else []

    def _abduct(self, samples: Samples, latent: Tensor) -> Values:
        values = dict(super()._abduct(samples, latent))
        if isinstance(flow := self._flow, JointFlow) and self._confounders:
            sources = infer(lambda batch: flow.read(batch, len(self._confounders)), latent)[:, self._coding.size :]
            values |= dict(zip(self._confounders, 0.5 + UNIFORM_SD * sources.double().numpy().T, strict=True))
        return values

    def _encode_values(self, values: Values) -> Tensor:
        sources = [torch.from_numpy((values[name][:, np.newaxis] - 0.5) / UNIFORM_SD) for name in self._confounders]
        return torch.cat([super()._encode_values(values), *sources], 1).float()


class CuvGanAsPublished(CuvGan):
    """CUV-GAN as published: MSGAN, in-domain inversion, LFOICA, and NICE trained by Eq. 14."""

    training: Literal["autoencoder", "msgan"] = "msgan"
    flow: Literal["conditional", "joint"] = "joint"
    discovery: Literal["search", "lfoica"] = "lfoica"
    updates: PositiveInt = 8000
    flow_updates: NonNegativeInt = 6000
    anchored: bool = False
    likelihood: bool = False
    modulated: bool = False
    balanced: bool = False
    residual: bool = False

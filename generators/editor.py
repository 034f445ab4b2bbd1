"""What CUV-GAN and MSP share: encode an image, move its latent, and draw the difference."""

from abc import abstractmethod
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from cuvbench.core.attributes import Intervention, Schema, Values
from cuvbench.core.causal import CausalModel
from cuvbench.core.coding import Coding
from cuvbench.core.images import conform
from cuvbench.core.samples import Samples, Shape, to_bytes, to_float
from cuvbench.core.training import Sampler, infer, place
from cuvbench.core.weights import load_weights, read_layout, save_weights
from cuvbench.generators.autoencoder import Anchoring, Autoencoder
from cuvbench.generators.autoencoding import Autoencoding
from cuvbench.generators.base import Generator
from cuvbench.generators.stored import GRAPH
from cuvbench.generators.transfer import morph, overlay

WEIGHTS = "weights.safetensors"
_LARGEST_CORRECTION = 1.5
_OVERSHOOT = 1.3  # E reads less of a change of category than G was asked to draw


class LatentEditor(Generator):
    """Every option here is the same for CUV-GAN and its rival."""

    updates: PositiveInt = 6000
    """The length of the training."""
    finish: float = Field(0.05, ge=0, le=0.5)
    """The share of the updates that are adversarial."""
    batch_size: int = Field(32, ge=4)
    """The images in an update."""
    learning_rate: PositiveFloat = 3e-3
    """The autoencoder's peak learning rate."""
    width: int = Field(16, ge=4, le=256)
    """The channels of the layers next to the image."""
    latents: int | None = Field(None, ge=2, le=1024)
    """The code's coordinates besides the attributes'. By default 12 up to 32×32 pixels, and 96 above."""
    compression: PositiveFloat = 2.0
    """How hard the code is squeezed towards its prior. It is divided by the code's size squared."""
    detailed: bool | None = None
    """Add a loss on image gradients, and give cluttered regions less weight. By default above 32×32 pixels."""
    modulated: bool = True
    """Whether the code also scales and slides the picture, so that colour and position are learned once."""
    balanced: bool = True
    """Whether batches follow the samples' weights, which in a run balance the label × group cells."""
    residual: bool = True
    """Whether only the change is added to the image, which keeps the detail that the decoder cannot draw."""
    morphing: bool | None = None
    """Whether that detail moves with the outlines, and fades where they change. By default above 32×32 pixels."""

    refinements: NonNegativeInt = 2
    """How often an edit of a category is read back by the encoder and corrected."""
    conviction: PositiveFloat = 1.15
    """What the encoder should then read, where 0 is the border between categories and 1 a typical member."""

    _autoencoder: Autoencoder
    _networks: nn.ModuleDict
    _coding: Coding
    _causal_model: CausalModel

    @abstractmethod
    def _anchoring(self) -> Anchoring: ...

    @abstractmethod
    def _learn(self, train: Samples, validation: Samples) -> CausalModel:
        """Train the networks, and return the causal model that interventions are to follow."""

    @abstractmethod
    def _read(self, latent: Tensor) -> Tensor:
        """The attributes that a latent holds."""

    @abstractmethod
    def _move(self, latent: Tensor, factual: Tensor, changed: Tensor) -> Tensor:
        """The latent that the image would have, were its attributes not `factual` but `changed`."""

    def _settle(self, latent: Tensor, factual: Tensor) -> Tensor:
        """The latent that G draws the image from, once its attributes are known."""
        return latent

    def fit(self, train: Samples, validation: Samples) -> None:
        self._build(train.shape, train.schema)
        if not self.balanced:
            train, validation = replace(train, weights=None), replace(validation, weights=None)
        self._causal_model = self._learn(train, validation)

    def intervene(self, samples: Samples, do: Intervention, hold: Collection[str] = ()) -> Samples:
        latent = self._encode(samples.images)
        factual = self._abduct(samples, latent)
        changed = self._causal_model.counterfactual(factual, do, hold)
        before, after = self._encode_values(factual), self._encode_values(changed)
        images, schema = infer(self._edit, samples.images, latent, before, after), self._coding.schema
        return replace(samples, images=images, attributes={name: changed[name] for name in schema}, schema=schema)

    def reconstruct(self, samples: Samples) -> Samples:
        def draw(images: Tensor, latent: Tensor) -> Tensor:
            return to_bytes(conform(self._autoencoder.decoder(latent), images.shape[1:]))

        return replace(samples, images=infer(draw, samples.images, self._encode(samples.images)))

    def placebo(self, samples: Samples, edited: Samples) -> Samples:
        """Move z as far as the edit did, but towards another image's z, with the attributes kept."""
        latent = self._encode(samples.images)
        distance = (self._encode(edited.images) - latent).norm(dim=1, keepdim=True)
        others = latent.roll(1, 0)
        direction = infer(lambda z, other: self._move(other, self._read(other), self._read(z)) - z, latent, others)
        moved = latent + distance * nn.functional.normalize(direction)

        def draw(images: Tensor, *latents: Tensor) -> Tensor:
            return self._transfer(images, *map(self._autoencoder.decoder, latents))

        return replace(samples, images=infer(draw, samples.images, latent, moved))

    def save(self, folder: Path) -> None:
        save_weights(self._networks, folder / WEIGHTS, self._autoencoder.shape, self._coding.schema)
        (folder / GRAPH).write_text(self._causal_model.model_dump_json(indent=2), encoding="utf-8")

    def load(self, folder: Path) -> None:
        self._build(*read_layout(folder / WEIGHTS))
        load_weights(self._networks, folder / WEIGHTS)
        self._causal_model = CausalModel.model_validate_json((folder / GRAPH).read_bytes())

    @property
    def causal_model(self) -> CausalModel:
        return self._causal_model

    def _build(self, shape: Shape, schema: Schema) -> None:
        self._coding = Coding(schema)
        free = self.latents or (96 if _is_large(shape) else 12)
        self._autoencoder = Autoencoder(
            shape,
            width=self.width,
            size=self._coding.size + free,
            attributes=self._coding.size,
            anchoring=self._anchoring(),
            modulated=self.modulated,
        )
        self._networks = place(nn.ModuleDict({"autoencoder": self._autoencoder}))

    def _sampler(self, train: Samples) -> Sampler:
        return Sampler(train.images, self._coding.encode(train.attributes), size=self.batch_size, weights=train.weights)

    def _autoencode(self, train: Samples, *, conditional: bool = False) -> None:
        detailed = _is_large(train.shape) if self.detailed is None else self.detailed
        training = Autoencoding(
            self._autoencoder, self.updates, self.learning_rate, self.compression, detailed, conditional
        )
        training.run(self._sampler(train), finish=round(self.finish * self.updates))

    def _abduct(self, samples: Samples, latent: Tensor) -> Values:
        """Every attribute: as given, or else as read from the image."""
        read = self._coding.decode(infer(self._read, latent))
        return {name: np.asarray(samples.attributes.get(name, read[name]), float) for name in read}

    def _encode_values(self, values: Values) -> Tensor:
        return self._coding.encode(values)

    def _encode(self, images: Tensor) -> Tensor:
        return infer(lambda batch: self._autoencoder.encode(self._fitted(batch)), images)

    def _fitted(self, images: Tensor) -> Tensor:
        """Any images, at the size that the networks work at."""
        return conform(images, self._autoencoder.shape)

    def _edit(self, images: Tensor, latent: Tensor, factual: Tensor, changed: Tensor) -> Tensor:
        """Draw the counterfactual. A number says how far to go, but a category does not: there E is asked."""
        size, seen, latent = self._coding.size, self._read(latent), self._settle(latent, factual)
        difference = (changed - factual)[:, :size]
        switched = (difference != 0) & self._coding.categorical.to(latent.device)
        wanted = torch.where(switched, self.conviction * changed[:, :size], seen + difference)
        fitted, drawn, asked = self._fitted(images), self._autoencoder.decoder(latent), changed.clone()

        def draw(onto: Tensor) -> Tensor:
            return self._transfer(onto, drawn, self._autoencoder.decoder(self._move(latent, factual, asked)))

        if self.refinements and switched.any():
            asked[:, :size] = torch.where(switched, factual[:, :size] + _OVERSHOOT * (wanted - seen), asked[:, :size])
            gain = torch.where(switched, _OVERSHOOT, 1) * switched.any(1, keepdim=True)
            for _ in range(self.refinements):
                miss = wanted - self._read(self._autoencoder.encode(to_float(draw(fitted))))
                asked[:, :size] += gain * miss.clamp(-_LARGEST_CORRECTION, _LARGEST_CORRECTION)
        return draw(images)

    def _transfer(self, images: Tensor, before: Tensor, after: Tensor) -> Tensor:
        if not self.residual:
            return to_bytes(conform(after, images.shape[1:]))
        morphing = _is_large(self._autoencoder.shape) if self.morphing is None else self.morphing
        transfer = morph if morphing else overlay
        return to_bytes(transfer(images, before, after))


def _is_large(shape: Shape) -> bool:
    return shape[1] * shape[2] > 32 * 32

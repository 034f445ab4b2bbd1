"""`flowedit`: the denoiser and its edit, fitted to any images."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import torch
from pydantic import BaseModel, Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator
from torch import Tensor, nn
from torch.nn.functional import pad

from cuvbench.core.attributes import Intervention, Schema, Values
from cuvbench.core.causal import CausalModel
from cuvbench.core.change import share_made
from cuvbench.core.coding import Coding
from cuvbench.core.images import conform
from cuvbench.core.runtime import current
from cuvbench.core.samples import Samples, Shape, to_bytes
from cuvbench.core.training import Sampler, infer, place
from cuvbench.core.weights import load_weights, read_layout, save_weights
from cuvbench.generators.base import Generator
from cuvbench.generators.causal import CausalOptions
from cuvbench.generators.editor import WEIGHTS
from cuvbench.generators.flowedit.editing import LEAST_SHARE, EditOptions, FlowEditor, noise_for
from cuvbench.generators.flowedit.networks import READER_WIDTHS, WIDTHS, Denoiser, reader
from cuvbench.generators.flowedit.training import train_denoiser, train_reader
from cuvbench.generators.stored import GRAPH

_SIZES = "sizes.json"
_CONVICTION = 0.8  # what the reader must see of a category, where 0 is the border and 1 a typical member
_CPU_WIDTHS = (32, 48, 64)
_SLOW_SIDE = 32
_TRIED_IMAGES, _ENOUGH = 48, 0.8  # the share of the requested change that the reader must see in their edits


class NetworkSizes(BaseModel):
    patch: int
    widths: tuple[int, int, int]
    boosts: dict[str, float] = {}
    """What each attribute's guidance is multiplied by."""


class FlowEdit(Generator, CausalOptions, EditOptions):
    """A denoiser that is told the attributes, and edits by the difference that they make (FlowEdit)."""

    updates: PositiveInt | None = None
    """The length of the training. By default it suits the device."""
    batch_size: int | None = Field(None, ge=2)
    """The images in an update. By default it suits the device."""
    widths: tuple[PositiveInt, PositiveInt, PositiveInt] | None = None
    """The channels at the three scales. By default they suit the device."""
    learning_rate: PositiveFloat | None = None
    """The peak learning rate. By default 0.1 over the first of the widths."""
    balanced: bool = True
    """Whether batches follow the samples' weights, which in a run balance the label × group cells."""
    steps: PositiveInt = 6
    least_noise: PositiveFloat = 0.1
    guidance: PositiveFloat = 2.0
    most_guidance: PositiveFloat = 16.0
    """A fit doubles the guidance up to this while edits fall short. After little training, that distorts faces."""
    settling: NonNegativeInt = 3
    """How many last corrections an edit gets that changes several quantities. Guidance can only aim at one."""

    _sizes: NetworkSizes
    _shape: Shape
    _coding: Coding
    _networks: nn.ModuleDict
    _causal_model: CausalModel

    @field_validator("widths")
    @classmethod
    def _fit_attention(cls, widths: tuple[int, int, int] | None) -> tuple[int, int, int] | None:
        if widths and widths[2] % 32:
            raise ValueError("the last width must be a multiple of 32")
        return widths

    def fit(self, train: Samples, validation: Samples) -> None:
        train = train if self.balanced else replace(train, weights=None)
        sides, large = train.shape[1:], current().device.type == "cuda"
        patch = 4 if max(sides) > 48 else 2 if max(sides) > 16 else 1
        self._sizes = NetworkSizes(patch=patch, widths=self.widths or (WIDTHS if large else _CPU_WIDTHS))
        self._build(train.shape, train.schema)
        self._causal_model = self._search(train)

        updates, size = self.updates or (20_000 if large else 3000), self.batch_size or (128 if large else 32)
        batches = Sampler(train.images, self._coding.encode(train.attributes), size=size, weights=train.weights)
        rate = self.learning_rate or 0.1 / self._sizes.widths[0]

        categorical = self._coding.categorical.to(current().device)

        def error(read: Tensor, targets: Tensor) -> Tensor:
            # Quantities in logarithms, so that one that can be read exactly is not drowned by one that cannot.
            squares = (read - targets).square().mean(0)
            return torch.where(
                categorical, 2 * squares / categorical.sum().clamp(min=1), (squares + 1e-5).log() / 10
            ).sum()

        train_reader(self._networks["reader"], batches, updates, error, lambda x: _roughened(self._padded(x)))
        train_denoiser(self._editor.denoiser, batches, updates, rate, (0.0, 1.4), self._padded)
        tried = validation[np.random.default_rng(0).permutation(len(validation))[:_TRIED_IMAGES]]
        for name in train.schema if not current().rehearsal else ():
            self._boost(name, tried)

    def intervene(self, samples: Samples, do: Intervention, hold: Collection[str] = ()) -> Samples:
        factual = self._abduct(samples)
        changed = self._causal_model.counterfactual(factual, do, hold)

        quantities = (~self._coding.categorical).nonzero()[:, 0].tolist()

        boosts = torch.ones(self._coding.size)
        for name, boost in self._sizes.boosts.items():
            boosts[self._coding.mask([name])] = boost

        def edit(images: Tensor, before: Tensor, after: Tensor) -> Tensor:
            own = self._fitted(images)
            switched = (before != after) & self._coding.categorical.to(own.device)
            goal = torch.where(switched, _CONVICTION * after, self._networks["reader"](own) + after - before)
            most = torch.where(before != after, boosts.to(own.device), 1).amax(1, keepdim=True)
            shares, noise = torch.cat([LEAST_SHARE * most, most], 1), noise_for(own, "edit")
            edited = self._editor.edit(own, before, after, goal, noise, shares)
            several = (before != after)[:, quantities].sum(1).view(-1, 1, 1, 1) > 1
            goal = torch.where(before != after, after, goal)
            for _ in range(self.settling if several.any() else 0):
                edited = torch.where(several, self._editor.settle(edited, after, goal, quantities, noise), edited)
            return self._overlay(images, (edited - own) * (before != after).any(1).view(-1, 1, 1, 1))

        schema = self._coding.schema
        images = infer(edit, samples.images, *map(self._coding.encode, (factual, changed))) if do else samples.images
        return replace(samples, images=images, attributes={name: changed[name] for name in schema}, schema=schema)

    def placebo(self, samples: Samples, edited: Samples) -> Samples:
        def draw(images: Tensor, others: Tensor, factual: Tensor) -> Tensor:
            own = self._fitted(images)
            return self._overlay(
                images, self._editor.placebo(own, self._fitted(others), factual, noise_for(own, "placebo")) - own
            )

        return replace(
            samples, images=infer(draw, samples.images, edited.images, self._coding.encode(self._abduct(samples)))
        )

    def save(self, folder: Path) -> None:
        save_weights(self._networks, folder / WEIGHTS, self._shape, self._coding.schema)
        (folder / _SIZES).write_text(self._sizes.model_dump_json())
        (folder / GRAPH).write_text(self._causal_model.model_dump_json(indent=2), encoding="utf-8")

    def load(self, folder: Path) -> None:
        self._sizes = NetworkSizes.model_validate_json((folder / _SIZES).read_bytes())
        self._build(*read_layout(folder / WEIGHTS))
        load_weights(self._networks, folder / WEIGHTS)
        self._causal_model = CausalModel.model_validate_json((folder / GRAPH).read_bytes())

    @property
    def causal_model(self) -> CausalModel:
        return self._causal_model

    @property
    def slow(self) -> bool:
        return current().device.type != "cuda" and (max(self._shape) >= _SLOW_SIDE or self._sizes.widths > _CPU_WIDTHS)

    @property
    def _editor(self) -> FlowEditor:
        return FlowEditor(cast(Denoiser, self._networks["denoiser"]), self._networks["reader"], self)

    def _boost(self, name: str, samples: Samples) -> None:
        """The denoiser barely heeds an attribute that explains little of the picture, as a smile in a photograph."""
        values, effects = samples.attributes[name], dict[float, float]()
        attribute, boost = samples.schema[name], 1.0
        wanted = np.roll(values, 1) if attribute.continuous else (values + 1) % len(attribute.categories)
        before, others = self._read(samples)[name], samples.schema.keys() - {name}
        while max(effects.values(), default=0) < _ENOUGH and boost * self.guidance <= self.most_guidance:
            self._sizes.boosts[name] = boost
            after = self._read(self.intervene(samples, {name: wanted}, others))[name]
            effects[boost] = float(np.nan_to_num(share_made(attribute, values, wanted, before, after), nan=1))
            boost *= 2
        self._sizes.boosts[name] = max(effects, key=effects.__getitem__, default=1)

    def _read(self, samples: Samples) -> Values:
        return self._coding.decode(infer(lambda images: self._networks["reader"](self._fitted(images)), samples.images))

    def _build(self, shape: Shape, schema: Schema) -> None:
        self._shape, self._coding = shape, Coding(schema)
        shape = (shape[0], *self._padded(torch.zeros(1, *shape)).shape[2:])  # type: ignore[assignment]
        halvings = max(2, (max(shape) // 4).bit_length() - 1)
        networks = {
            "denoiser": Denoiser(shape, self._coding.size, self._sizes.patch, self._sizes.widths),
            "reader": reader(self._coding.size, shape[0], READER_WIDTHS[:halvings]),
        }
        self._networks = place(nn.ModuleDict(networks))

    def _abduct(self, samples: Samples) -> Values:
        """Every attribute: as given, or else as read from the image."""
        read = self._read(samples)
        return {name: np.asarray(samples.attributes.get(name, read[name]), float) for name in read}

    def _fitted(self, images: Tensor) -> Tensor:
        return 2 * self._padded(conform(images, self._shape)) - 1

    def _padded(self, images: Tensor) -> Tensor:
        """To multiples of four patches. Resizing would blur the change on its way back."""
        below, right = (-side % (4 * self._sizes.patch) for side in self._shape[1:])
        return pad(images, (0, right, 0, below), "replicate")

    def _overlay(self, images: Tensor, change: Tensor) -> Tensor:
        _, height, width = self._shape
        return to_bytes(images + conform(change[..., :height, :width] / 2, images.shape[1:]))


def _roughened(images: Tensor) -> Tensor:
    """The reader has to read edits that are half made."""
    return images + 0.03 * torch.rand_like(images[:, :1, :1, :1]).square() * torch.randn_like(images)

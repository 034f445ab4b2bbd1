"""The probe: a network that reads attributes off images, and is trained apart from any generator."""

from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn.functional import softplus

from cuvbench.classifiers.backbones import small_cnn
from cuvbench.core.attributes import Schema, Values
from cuvbench.core.coding import Coding
from cuvbench.core.faces.skin import SKIN_TONE, skin_tone
from cuvbench.core.images import conform
from cuvbench.core.options import Options
from cuvbench.core.results.measure import Measure
from cuvbench.core.runtime import current
from cuvbench.core.samples import Samples, Shape
from cuvbench.core.training import Objective, Sampler, infer, place, train
from cuvbench.core.weights import load_weights, read_layout, save_weights
from cuvbench.generators.fairface.attributes import LEARNED, decode, square
from cuvbench.generators.flowedit.networks import reader

WEIGHTS = "probe.safetensors"
_NOISE = 0.02  # on the pixels, so that a faint artefact does not move a reading


class ProbeOptions(Options):
    """The training of the probe, the small network that reads attributes off images to check the edits."""

    updates: PositiveInt = 6000
    """The length of the training."""


class Probe:
    def __init__(self, shape: Shape, schema: Schema) -> None:
        self.shape, self.schema, self.coding = shape, schema, Coding(schema)
        exact = any(attribute.continuous for attribute in schema.values())
        self.network = place(small_cnn(shape, self.coding.size, width=128, batch_norm=not exact)).eval()

    @classmethod
    def fit(cls, samples: Samples, validation: Samples, options: ProbeOptions) -> Self:
        """Give it unbiased or balanced samples, lest it learn a shortcut too."""
        probe = cls(samples.shape, samples.schema)
        coding, network = probe.coding, probe.network
        categorical = coding.categorical.to(current().device)

        def error(outputs: Tensor, targets: Tensor, categorical: Tensor) -> Tensor:
            # In logarithms, so that an attribute that can be read exactly is not drowned by one that cannot.
            numbers = ((outputs - targets).square().mean(0) + 1e-6).log() / 10
            return torch.where(categorical, softplus(-outputs * targets).mean(0), numbers).sum()

        def loss(images: Tensor, targets: Tensor) -> Tensor:
            return error(network(images + _NOISE * torch.randn_like(images[:1])).float(), targets, categorical)

        expected = coding.encode(validation.attributes)
        train(
            "probe",
            [Objective(network, loss, 3e-3, weight_decay=0.05, clip=1.0)],
            Sampler(samples.images, coding.encode(samples.attributes), size=48, weights=samples.weights),
            updates=options.updates,
            score=lambda: -float(error(infer(network, validation.images), expected, coding.categorical)),
            checks=5,
        )
        return probe

    def read(self, images: Tensor) -> Values:
        """The attributes that uint8 images of any size show."""
        return self.coding.decode(self._infer(self.network, images))

    def features(self, images: Tensor) -> NDArray[np.float32]:
        """What its last layer sees."""
        return self._infer(self.network[0], images).numpy()

    def errors(self, samples: Samples) -> dict[Measure, float]:
        """Its own error on real images."""
        errors = {}
        for name, read in self.read(samples.images).items():
            if self.schema[name].continuous:
                errors[Measure("mse", read=name)] = float(np.mean((read - samples.attributes[name]) ** 2))
            else:
                errors[Measure("accuracy", read=name)] = float(np.mean(read == samples.attributes[name]))
        return errors

    def save(self, folder: Path) -> None:
        save_weights(self.network, folder / WEIGHTS, self.shape, self.schema)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """From a probe's folder, or that of a fitted generator."""
        probe = cls(*read_layout(folder / WEIGHTS))
        load_weights(probe.network, folder / WEIGHTS)
        return probe

    def _infer(self, network: nn.Module, images: Tensor) -> Tensor:
        return infer(lambda batch: network(conform(batch, self.shape)), images)


class FaceProbe:
    """The probe that comes with `fairface`. It was trained apart from that generator, though on the same images."""

    def __init__(self, folder: Path) -> None:
        with torch.random.fork_rng([]):
            self.network = place(reader(len(LEARNED)))
        load_weights(self.network, folder / WEIGHTS)

    def read(self, images: Tensor) -> Values:
        return {**self._decode(square(images)), SKIN_TONE: skin_tone(images)}

    def ages(self, squares: Tensor) -> NDArray[np.float64]:
        """In years, of faces that were cut from the forehead to the chin."""
        return self._decode(squares)["age"]

    def _decode(self, squares: Tensor) -> Values:
        return decode(infer(lambda faces: self.network(2 * faces - 1), squares))

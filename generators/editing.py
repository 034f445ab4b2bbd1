"""A user's images edited by a fitted generator, a few at a time and each at its own size."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, islice

import numpy as np
import torch
from torch import Tensor

from cuvbench.core.attributes import LATENT, Schema, Values
from cuvbench.core.columns import read_value
from cuvbench.core.errors import InputError, unknown
from cuvbench.core.results.run import GeneratorCard
from cuvbench.core.samples import Samples
from cuvbench.generators.base import Generator

_PIXELS_AT_A_TIME = 2**20


class ExtrapolationWarning(UserWarning):
    """An attribute was set to a value outside the range seen in training."""


def settable(card: GeneratorCard) -> Schema:
    """What a generator can set: its attributes, and the latent causes that it found."""
    return card.attributes | dict.fromkeys(card.graph.latents if card.graph else (), LATENT)


def spelled_as(name: str, known: Iterable[str]) -> str:
    """A name among `known`, whatever its letter case."""
    names = list(known)
    if not (
        found := [own for own in names if own == name] or [own for own in names if own.casefold() == name.casefold()]
    ):
        raise unknown("attribute", name, names)
    return found[0]


def read_intervention(do: Mapping[str, str | float], schema: Schema) -> tuple[dict[str, float], list[str]]:
    """The values as numbers or codes, and the attributes that they take out of the range seen in training."""
    values = {(own := spelled_as(name, schema)): read_value(own, typed, schema) for name, typed in do.items()}
    if len(values) != len(do) or not do:
        raise InputError("Set at least one attribute, and each once, as in --do smiling=1.")
    outside = [name for name, value in values.items() if not schema[name].low <= value <= schema[name].high]
    for name in outside:
        seen = f"{schema[name].low:.4g} to {schema[name].high:.4g}"
        message = f"{name}={values[name]:g} is an extrapolation: in training it ran from {seen}."
        warnings.warn(message, ExtrapolationWarning, stacklevel=3)
    return values, outside


def edit_stream(
    generator: Generator,
    images: Iterable[Tensor],
    known: Values,
    schema: Schema,
    do: Mapping[str, float],
    hold: Sequence[str],
) -> Iterator[Samples]:
    """Edit images in order, in batches of neighbours that share a size."""
    done = 0
    for shape, alike in groupby(images, key=lambda image: image.shape):
        while batch := list(islice(alike, max(1, _PIXELS_AT_A_TIME // shape[1:].numel()))):
            rows = np.arange(done, done := done + len(batch))
            attributes = {name: values[rows] for name, values in known.items()}
            yield generator.intervene(Samples(torch.stack(batch), attributes, schema), do, hold)

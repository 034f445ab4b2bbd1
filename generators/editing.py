"""A user's images edited by a fitted generator, a few at a time and each at its own size."""

import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from cuvbench.core.attributes import LATENT, Intervention, Schema, Values
from cuvbench.core.columns import read_attributes, read_value
from cuvbench.core.errors import InputError, unknown
from cuvbench.core.faces.framing import Frame, find_frame
from cuvbench.core.images.decoding import Box
from cuvbench.core.results.run import GeneratorCard
from cuvbench.core.samples import Samples
from cuvbench.core.tables.table import Table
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


def read_intervention(
    do: Mapping[str, str | float], generator: Generator, schema: Schema
) -> tuple[dict[str, float], list[str]]:
    """The values as numbers or codes, and the attributes that they take out of the range seen in training."""
    values = {(own := spelled_as(name, schema)): read_value(own, typed, schema) for name, typed in do.items()}
    if len(values) != len(do) or not do:
        raise InputError("Set at least one attribute, and each once, as in --do smiling=1.")
    generator.check(values)
    outside = [name for name, value in values.items() if not schema[name].low <= value <= schema[name].high]
    for name in outside:
        seen = f"{schema[name].low:.4g} to {schema[name].high:.4g}"
        message = f"{name}={values[name]:g} is an extrapolation: in training it ran from {seen}."
        warnings.warn(message, ExtrapolationWarning, stacklevel=3)
    return values, outside


def known_attributes(table: Table, card: GeneratorCard, needed: Collection[str]) -> Values:
    """The generator's attributes that the table has. A ready-made one reads from the image what does not fit it."""
    known: dict[str, NDArray[np.float64]] = {}
    for name in filter(table.has, card.attributes):
        try:
            known |= read_attributes(table, [name], card.attributes)[0]
        except InputError as error:
            if not card.ready_made:
                raise
            if name in needed:
                warnings.warn(f"{name} is read from the images. {error}", stacklevel=3)
    return known


class EditedPhoto(NamedTuple):
    image: Tensor
    attributes: dict[str, float]
    not_edited: str
    """Why it is the original, or nothing."""
    parts: tuple[Tensor, ...] = ()
    """What the generator was given of it, and what it made of that."""


def edit_stream(
    generator: Generator,
    card: GeneratorCard,
    photos: Iterable[tuple[Tensor, Box | None]],
    known: Values,
    do: Intervention,
    hold: Sequence[str],
) -> Iterator[EditedPhoto]:
    """Edit images in order, in batches of neighbours whose parts to edit share a size."""

    def framed(row: int, photo: Tensor, box: Box | None) -> tuple[int, Tensor, Frame | str, Tensor | None]:
        frame = find_frame(photo, box, generator.window if card.faces else None)
        return row, photo, frame, None if isinstance(frame, str) else frame.crop(photo, card.shape[1:])

    found = (framed(row, *photo) for row, photo in enumerate(photos))
    for _, alike in groupby(found, key=lambda item: None if item[3] is None else item[3].shape):
        for first in alike:
            size = max(1, min(_PIXELS_AT_A_TIME // first[1][0].numel(), 8 if generator.slow else 4096))
            rows, originals, frames, crops = map(list, zip(first, *islice(alike, size - 1), strict=True))  # noqa: B031
            edited = Samples(torch.empty(0), {name: values[rows] for name, values in known.items()}, card.attributes)
            if first[3] is not None:
                own = {name: value[rows] if isinstance(value, np.ndarray) else value for name, value in do.items()}
                edited = generator.intervene(replace(edited, images=torch.stack(crops)), own, hold)
            for at, (photo, frame) in enumerate(zip(originals, frames, strict=True)):
                reason = frame if isinstance(frame, str) else "" if edited.not_edited is None else edited.not_edited[at]
                if reason:
                    yield EditedPhoto(photo, {name: values[rows[at]] for name, values in known.items()}, reason)
                else:
                    attributes = {name: values[at] for name, values in edited.attributes.items()}
                    parts = (crops[at], edited.images[at])
                    yield EditedPhoto(frame.paste(photo, *parts), attributes, "", parts)

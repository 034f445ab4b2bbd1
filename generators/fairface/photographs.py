"""`fairface` in a run: on a data set's own images and attributes, with each face found, edited and pasted back."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from cuvbench.core.attributes import Attribute, Schema, Values
from cuvbench.core.columns import code_values
from cuvbench.core.errors import InputError, listing, unknown
from cuvbench.core.images.decoding import Box
from cuvbench.core.options import Options
from cuvbench.core.runtime import current
from cuvbench.generators.editing import EditedPhoto, edit_stream
from cuvbench.generators.fairface.aligned import AlignedFairFace
from cuvbench.generators.fairface.attributes import ADULT, FOLDER, NAME, SCHEMA


class FairFace(Options):
    """Ready-made, for photographs of faces: edits gender, age, smiling and skin_tone."""

    attributes: dict[str, str] = Field(default_factory=dict)
    """The data set's name for each of its attributes, where that differs."""

    def editor(self, schema: Schema) -> "PhotographEditor":
        """Find its attributes among a data set's."""
        columns = {name.casefold(): name for name in schema}
        for own in self.attributes.keys() - SCHEMA.keys():
            raise unknown(f"attribute of {NAME}", own, SCHEMA)
        wanted = {name: name for name in SCHEMA} | ({} if "gender" in columns else {"gender": "male"}) | self.attributes
        found = {columns[column.casefold()]: own for own, column in wanted.items() if column.casefold() in columns}
        return PhotographEditor(
            {
                name: (own, codes)
                for name, own in found.items()
                if (codes := _codes(own, name, schema[name])) is not None
            }
        )


@dataclass(frozen=True)
class PhotographEditor:
    names: dict[str, tuple[str, list[int]]]
    """For each of the data set's attributes that it edits: its own name, and its own code for each category."""

    def check(self, name: str) -> None:
        if name not in self.names:
            raise InputError(
                f"{NAME} edits {listing(SCHEMA)}, and '{name}' is none of them, or has other values. If it is one "
                f'under another name, say so in [options.{NAME}], as in attributes = {{ gender = "{name}" }}.'
            )

    def edit(self, photos: Iterable[tuple[Tensor, Box | None]], known: Values, do: Values) -> Iterator[EditedPhoto]:
        """Find each photograph's face, edit it and paste it back."""
        aligned = _aligned(current().device)
        return edit_stream(aligned, aligned.card(), photos, self._own(known), self._own(do), ())

    def can_reach(self, name: str, values: NDArray[np.float64]) -> NDArray[np.bool_]:
        return (values >= ADULT) | (self.names[name][0] != "age")

    def in_data_terms(self, values: Values) -> Values:
        """From its own attributes to the data set's. Where two categories share a code, the first stands for it."""
        return {
            name: 1.0 * (values[own][:, None] == codes).argmax(1) if codes else values[own]
            for name, (own, codes) in self.names.items()
        }

    def _own(self, values: Values) -> dict[str, NDArray[np.float64]]:
        return {
            own: np.take(codes, values[name].astype(int)).astype(float) if codes else values[name]
            for name, (own, codes) in self.names.items()
            if name in values
        }


def _codes(own: str, column: str, attribute: Attribute) -> list[int] | None:
    """Its own code for each of the data set's categories: none for a number, and None if they do not fit."""
    if SCHEMA[own].continuous or attribute.continuous:
        return [] if SCHEMA[own].continuous and attribute.continuous else None
    codes = code_values(pd.Series(attribute.categories, name=column), SCHEMA[own])
    return None if np.isnan(codes).any() else codes.astype(int).tolist()


@cache
def _aligned(device: torch.device) -> AlignedFairFace:
    generator = AlignedFairFace()
    generator.load(FOLDER)
    return generator

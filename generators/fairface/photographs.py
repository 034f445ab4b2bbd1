"""`fairface` in a run: on a data set's own images and attributes, with each face found, edited and pasted back."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from pydantic import Field, TypeAdapter

from cuvbench.core.attributes import Attribute, Intervention, Values
from cuvbench.core.columns import code_values
from cuvbench.core.errors import NotApplicableError, listing
from cuvbench.core.runtime import current
from cuvbench.core.samples import Samples
from cuvbench.generators.base import Generator
from cuvbench.generators.editing import edit_stream
from cuvbench.generators.fairface.aligned import AlignedFairFace
from cuvbench.generators.fairface.attributes import ADULT, FOLDER, NAME, SCHEMA
from cuvbench.generators.identity import Identity

_NAMES = "names.json"
_STORED = TypeAdapter(dict[str, tuple[str, list[int]]])


class FairFace(Generator):
    """Ready-made, for photographs of faces: edits gender, age, smiling and skin_tone."""

    attributes: dict[str, str] = Field(default_factory=dict)
    """The data set's name for each of its attributes, where that differs."""

    _names: dict[str, tuple[str, list[int]]]
    """For each of the data set's attributes that it edits: its own name, and its own code for each category."""

    def fit(self, train: Samples, validation: Samples) -> None:
        """It learns nothing, and only finds its attributes among the data set's."""
        columns = {name.casefold(): name for name in train.schema}
        wanted = {name: name for name in SCHEMA} | ({} if "gender" in columns else {"gender": "male"}) | self.attributes
        found = {
            columns[column.casefold()]: own
            for own, column in wanted.items()
            if column.casefold() in columns and own in SCHEMA
        }
        self._names = {
            name: (own, codes)
            for name, own in found.items()
            if (codes := _codes(own, name, train.schema[name])) is not None
        }
        if not self._names:
            raise NotApplicableError(f"{NAME} edits {listing(SCHEMA)}, and the data set has none of them")

    def intervene(self, samples: Samples, do: Intervention, hold: Collection[str] = ()) -> Samples:
        changed = Identity().intervene(samples, do)
        if not do:
            return changed
        if strange := do.keys() - self._names.keys():
            return replace(
                changed, not_edited=np.full(len(samples), f"{NAME} does not edit {listing(strange)}", object)
            )
        wanted = self._own({name: changed.attributes[name] for name in do})
        images, reasons = samples.images.clone(), np.full(len(samples), f"the age asked for is under {ADULT}", object)
        rows = np.flatnonzero(wanted.get("age", np.full(len(samples), ADULT)) >= ADULT)
        known = {name: values[rows] for name, values in self._own(samples.attributes).items()}
        targets = {name: values[rows] for name, values in wanted.items()}
        aligned, photos = _aligned(current().device), ((samples.images[row], None) for row in rows)
        for row, edited in zip(rows, edit_stream(aligned, aligned.card(), photos, known, targets, ()), strict=True):
            images[row], reasons[row] = edited.image, edited.not_edited
        return replace(changed, images=images, not_edited=reasons)

    def save(self, folder: Path) -> None:
        (folder / _NAMES).write_bytes(_STORED.dump_json(self._names))

    def load(self, folder: Path) -> None:
        self._names = _STORED.validate_json((folder / _NAMES).read_bytes())

    @property
    def slow(self) -> bool:
        return _aligned(current().device).slow

    @property
    def digest(self) -> str:
        return _aligned(current().device).digest

    def _own(self, values: Values) -> dict[str, NDArray[np.float64]]:
        return {
            own: np.take(codes, values[name].astype(int)).astype(float) if codes else values[name]
            for name, (own, codes) in self._names.items()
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

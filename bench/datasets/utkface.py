"""UTKFace (Zhang et al., 2017), whose labels are in its file names."""

from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from cuvbench.bench.datasets.base import Data, Dataset
from cuvbench.bench.datasets.file_names import list_images, with_named_columns
from cuvbench.bench.datasets.folder import Folder
from cuvbench.bench.datasets.splits import draw_sample
from cuvbench.core.errors import InputError, listing

_SOURCE = (
    "Get the aligned and cropped faces from https://susanqq.github.io/UTKFace/, and give their folder with --data. "
    "UTKFace is for non-commercial research only."
)
_GENDERS = {"0": "male", "1": "female"}
_RACES = {"0": "White", "1": "Black", "2": "Asian", "3": "Indian", "4": "Others"}


class UtkFace(Dataset):
    """Faces of all ages, with the age, gender and race that its publishers estimated. It has no official split."""

    label: ClassVar = "gender=female"
    sensitive: ClassVar = ("race", "age:20,40,60")

    path: Path | None = None
    """The data set's folder, which `--data` sets."""
    size: PositiveInt = 200
    """The images' side, in pixels."""
    sample: PositiveInt | None = None
    """How many images to draw, the same for every seed. By default all."""

    def load(self, seed: int) -> Data:
        if self.path is None:
            raise InputError(f"UTKFace is not included. {_SOURCE}")
        table, notes = with_named_columns(list_images(self.path), "{age}_{gender}_{race}_*")
        frame = table.frame.assign(gender=table.frame.gender.map(_GENDERS), race=table.frame.race.map(_RACES))
        known = (frame.gender.notna() & frame.race.notna() & frame.age.str.isdecimal()).to_numpy()
        if not known.any():
            raise InputError(f"No image in {self.path} is named by age, gender and race. {_SOURCE}")
        if not known.all():
            names = listing(frame.file_name[~known], 5)
            notes.append(f"Left out, since their names hold codes that UTKFace lacks ({(~known).sum():,}): {names}.")
        rows = draw_sample(np.flatnonzero(known), self.sample)
        if len(rows) < known.sum():
            notes.append(f"This run uses a random {len(rows):,} of the {known.sum():,} images.")
        folder = Folder(path=self.path, size=(self.size, self.size), stratify=(self.label, *self.sensitive))
        data = folder.load_table(replace(table, frame=frame).take(rows))
        return replace(data, notes=[*notes, *data.notes])

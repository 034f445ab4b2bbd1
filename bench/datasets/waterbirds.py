"""Waterbirds (Sagawa et al., 2020), as its publishers lay it out."""

from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from cuvbench.bench.datasets.base import Data, Dataset
from cuvbench.bench.datasets.folder import gather
from cuvbench.core.errors import InputError
from cuvbench.core.images import ImageFiles
from cuvbench.core.images.columns import read_names
from cuvbench.core.tables import Table, read_table

_SOURCE = (
    "Get waterbird_complete95_forest2water2 from https://github.com/kohpangwei/group_DRO, and give its folder with "
    "--data. Waterbirds is for non-commercial research only."
)
_SUBFOLDERS = ("", "waterbird_complete95_forest2water2", "waterbirds_v1.0")
_MISLABELLED = "Eastern_Towhee|Western_Meadowlark|Western_Wood_Pewee"
_BALANCED = (
    "Waterbirds' validation set has as many birds on land as on water in each class, unlike its training set. "
    "That helps to choose even a method that never sees a group label."
)


class Waterbirds(Dataset):
    """Land birds and water birds, pasted on land or on water. In training, 95% stand on their own kind of place."""

    label: ClassVar = "bird=waterbird"
    sensitive: ClassVar = "place"

    path: Path | None = None
    """The data set's folder, which `--data` sets."""
    size: PositiveInt = 256
    """Each whole picture is stretched to this square. A published backbone then crops its middle."""

    def load(self, seed: int) -> Data:
        table = read_table(self._metadata())
        if (splits := table.splits()) is None:
            raise InputError(f"{table.path} has no column 'split'. {_SOURCE}")
        frame = table.frame.assign(
            file_name=read_names(table),
            bird=_named(table, "y", ("landbird", "waterbird")),
            place=_named(table, "place", ("land", "water")),
        )
        notes = [_BALANCED]
        if mislabelled := (frame.file_name.str.contains(_MISLABELLED) & (frame.bird == "waterbird")).sum():
            notes.append(
                f"{mislabelled:,} images of three land birds (eastern towhee, western meadowlark and western wood "
                "pewee) are labelled as water birds. They are kept so, as in the papers."
            )
        files = ImageFiles.of(table)
        return gather(replace(table, frame=frame), files, splits, (self.size, self.size), (), None, notes)[0]

    def _metadata(self) -> Path:
        if self.path is None:
            raise InputError(f"Waterbirds is not included. {_SOURCE}")
        given = self.path.expanduser()
        for path in (given, *(given / folder / "metadata.csv" for folder in _SUBFOLDERS)):
            if path.is_file():
                return path
        raise InputError(f"There is no metadata.csv in {self.path}. {_SOURCE}")


def _named(table: Table, column: str, names: tuple[str, str]) -> list[str]:
    codes = table.numbers(column)
    if (strange := ~np.isin(codes, (0, 1))).any():
        raise InputError(f"Column '{column}' is neither 0 nor 1 in {table.locate(strange)}. {_SOURCE}")
    return [names[int(code)] for code in codes]

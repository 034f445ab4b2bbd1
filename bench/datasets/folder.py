"""A user's own images: a table, a folder that holds `metadata.csv`, or a folder per class."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, PositiveInt

from cuvbench.bench.datasets.base import SPLITS, Data, Dataset
from cuvbench.bench.datasets.splits import draw_splits, leak_notes
from cuvbench.core.columns import read_attributes
from cuvbench.core.errors import InputError
from cuvbench.core.images import ImageFiles, Size
from cuvbench.core.images.columns import read_names
from cuvbench.core.selection import Selection
from cuvbench.core.tables import Table, read_table

_PEOPLE = ("person", "person_id", "identity", "subject", "subject_id", "patient", "patient_id")


class Folder(Dataset):
    """Image files, with a table of what is known of them."""

    path: Path
    size: PositiveInt | tuple[PositiveInt, PositiveInt] | None = None
    """The longer side, or height and width. By default the images' own, up to 64 pixels."""
    attributes: tuple[str, ...] = ()
    image_column: str | None = None
    image_root: Path | None = None
    box_columns: str | tuple[str, ...] | None = None
    cluster: str | None = None
    """The column that names the person, whose images are kept in one split."""
    stratify: tuple[str, ...] = ()
    """SELs whose cells get the same share of each split."""
    validation_share: float = Field(0.1, gt=0, lt=0.5)
    test_share: float = Field(0.2, ge=0, le=0.5)
    split_seed: NonNegativeInt = 0
    """Not the run's seed, so that all of a run's seeds have one test set."""

    def load(self, seed: int) -> Data:
        return self.load_table(read_table(self.path))

    def load_table(self, table: Table) -> Data:
        """The same for a table that is already read."""
        files = ImageFiles.of(
            table, image_column=self.image_column, image_root=self.image_root, box_columns=self.box_columns
        )
        names = pd.Series(read_names(table, self.image_column))
        people = table.text(self.cluster) if self.cluster else None
        splits, notes = self.split(table, names if people is None else people.fillna(names))
        if people is None:  # such a column is not used unasked, but a leak in it is still reported
            people = next((table.text(name) for name in _PEOPLE if table.has(name)), None)
        named = table.frame.drop(columns=[table.resolve("file_name")] if table.has("file_name") else [])
        table = replace(table, frame=pd.concat([names.rename("file_name"), named], axis=1))
        return replace(gather(table, files, splits, self.size, self.attributes, people, notes), cluster=self.cluster)

    def split(self, table: Table, units: pd.Series) -> tuple[NDArray[np.object_], list[str]]:
        """Keep the splits that the table gives, and draw from its training rows those that it lacks."""
        given = table.splits()
        splits, notes = np.full(len(table), "train", object) if given is None else given.astype(object), []
        if "train" not in splits:
            raise InputError(f"No row of {table.name} is in the train split. Mark some, or remove the split column.")
        if "test" not in splits and "validation" in splits and self.test_share:
            splits[splits == "validation"] = "test"
            notes.append("The table has no test split, so its validation split serves as one.")
        shares = {"validation": self.validation_share, "test": self.test_share}
        if not (lacking := {split: share for split, share in shares.items() if share and split not in splits}):
            return splits, notes

        train = splits == "train"
        selections = [Selection.parse(text, table) for text in self.stratify]
        factors = [selection.code(table.frame[selection.column])[train] for selection in selections]
        shares = {"train": 1 - sum(lacking.values()), **lacking}
        splits[train] = draw_splits(shares, units[train], factors, self.split_seed)
        if empty := [split for split in shares if split not in splits]:
            what = f"values of '{self.cluster}'" if self.cluster else "images"
            raise InputError(f"{table.name} has {units[train].nunique()} {what}: too few to fill a {empty[0]} split.")
        drawn = " and ".join(f"{(splits == split).sum():,} {split}" for split in lacking)
        together = f", keeping each '{self.cluster}' together" if self.cluster else ""
        return splits, [
            *notes,
            f"{drawn} images were drawn from {train.sum():,} with seed {self.split_seed}{together}.",
        ]


def gather(
    table: Table,
    files: ImageFiles,
    splits: NDArray[np.object_] | NDArray[np.str_],
    size: Size,
    attributes: Sequence[str],
    people: pd.Series | None,
    notes: Sequence[str],
) -> Data:
    """Decode a table's images with each split's rows together, and note what leaks between the splits."""
    _, schema = read_attributes(table, attributes)  # first, while messages can name the user's own rows
    order = np.argsort(pd.Index(SPLITS).get_indexer(splits), kind="stable")
    decoded = files.take(order).decoded(size)
    frame = table.frame.drop(columns=table.split_column() or []).assign(split=splits).iloc[order]
    frame = frame.astype({name: "category" for name in schema if schema[name].categories}).reset_index(drop=True)
    leaks = leak_notes(frame.split, frame.file_name, decoded.hashes, None if people is None else people.array[order])
    return Data(decoded.images, frame, tuple(schema), (*notes, *leaks), decoded.digest)

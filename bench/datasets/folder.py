"""A user's own images: a table, a folder that holds `metadata.csv`, or a folder per class."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, InstanceOf, NonNegativeInt, PositiveInt
from torch import Tensor

from cuvbench.bench.datasets.base import SPLITS, Data, Dataset
from cuvbench.bench.datasets.file_names import list_images, with_named_columns
from cuvbench.bench.datasets.splits import draw_splits, leak_notes, leaks_into_training
from cuvbench.core.columns import EACH, read_attributes
from cuvbench.core.errors import InputError, listing
from cuvbench.core.images import ImageFiles, ShorterSide, Size
from cuvbench.core.images.cache import hash_images
from cuvbench.core.images.columns import read_names
from cuvbench.core.selection import Selection, column_of
from cuvbench.core.tables import Table, read_table
from cuvbench.core.tables.table import link_rows


class Folder(Dataset):
    """Image files, with a table of what is known of them."""

    path: Path
    """The table or its folder, which the spec's `dataset` sets."""
    sheet: str | None = None
    """The sheet to read, if a spreadsheet has several."""
    size: PositiveInt | ShorterSide | tuple[PositiveInt, PositiveInt] | None = None
    """The longer side, `{ shorter = N }`, or height and width. By default the images' own, up to 64 pixels."""
    attributes: tuple[str, ...] = ()
    """The columns that generators see."""
    image_column: str | None = None
    """The column of the images' paths, if it has no usual name."""
    image_root: Path | None = None
    """The folder that those paths start from."""
    name_pattern: str | None = None
    """Reads columns from the file names, as in `{age}_{gender}_*`. A folder then needs no table."""
    box_columns: str | tuple[str, ...] | None = None
    """The columns with a box's left, top, right and bottom. If the third ends in `w` or `width`, two are a size."""
    cluster: str | None = None
    """The column that names the person, whose images are kept in one split, or `none`. By default a usual one."""
    stratify: tuple[str, ...] = ()
    """Selections whose cells get the same share of each split."""
    validation_share: float = Field(0.1, gt=0, lt=0.5)
    """The share of the images that is drawn for validation, if the table has no splits."""
    test_share: float = Field(0.2, ge=0, le=0.5)
    """The share that is drawn for the test."""
    split_seed: NonNegativeInt = 0
    """Draws the splits. It is not the run's seed, so that all of a run's seeds have one test set."""

    def load(self, seed: int) -> Data:
        read = list_images if self.name_pattern else read_table
        return self.load_table(read(self.path, sheet=self.sheet))

    def load_table(self, table: Table) -> Data:
        """The same for a table that is already read."""
        unfit: list[str] = []
        if self.name_pattern:
            table, unfit = with_named_columns(table, self.name_pattern, self.image_column)
        files = ImageFiles.of(
            table, image_column=self.image_column, image_root=self.image_root, box_columns=self.box_columns
        )
        names = pd.Series(read_names(table, self.image_column))
        named = table.frame.drop(columns=[table.resolve("file_name")] if table.has("file_name") else [])
        table = replace(table, frame=pd.concat([names.rename("file_name"), named], axis=1))
        hashes = None
        while True:
            rows, splits, notes = self.split(table, names, hashes)
            data, found = gather(table.take(rows), files.take(rows), splits, self.size, self.attributes, None, notes)
            # Copies of an image show only once all are decoded. Few data sets have any, and need a second round.
            if hashes is not None or not leaks_into_training(splits, found).any():
                return replace(data, notes=(*unfit, *data.notes), cluster=next(iter(self._people(table)), None))
            hashes = np.arange(len(table), dtype=np.uint64)
            hashes[rows] = found

    def load_tensor(self, table: Table, images: Tensor) -> Data:
        """The same for images that are at hand, one for each row."""
        if not isinstance(images, Tensor) or len(images) != len(table):
            raise InputError(f"images must be a tensor with one image for each of the table's {len(table):,} rows.")
        rows, splits, notes = self.split(table, pd.Series(np.arange(len(table))), hash_images(images.numpy(force=True)))
        frame = table.take(rows).frame.drop(columns=table.split_column() or []).assign(split=splits)
        return Data(images if len(rows) == len(table) else images[rows], frame, notes=notes)

    def split(
        self,
        table: Table,
        names: pd.Series,
        hashes: NDArray[np.uint64] | None,
        for_training: NDArray[np.bool_] | None = None,
    ) -> tuple[NDArray[np.int64], NDArray[np.object_], list[str]]:
        """The rows that are used and their splits. A person, a file or a picture is in one split alone.

        The rows `for_training` are drawn into no other split. By default they are those that lack a label or a group.
        """
        people = self._people(table)
        keys = [pd.factorize(key)[0] for key in (names, hashes) if key is not None]
        units = link_rows([*keys, *([table.clusters(*people)] if people else [])])
        # Named by their people or their files, so that the order of the rows does not matter.
        titles = table.text(people[0]).fillna(names.astype(str)) if people else names
        ranks = pd.Series(pd.factorize(titles, sort=True)[0]).groupby(units).transform("min")
        splits, notes = self._given_splits(table)
        leaking = leaks_into_training(splits, units)
        if leaking.any():
            notes.append(
                f"{leaking.sum():,} images were left out ({listing(names[leaking], 5)}), since their person or their "
                "picture is in a later split too, which would flatter the results."
            )
        rows = np.flatnonzero(~leaking)
        if "train" not in splits[rows]:
            raise InputError(
                f"Every training image of {table.name} shows a person or a picture that is held out too. Split it by "
                'person, or if that is meant, set cluster = "none".'
            )
        kept = None if for_training is None else for_training[rows]
        return rows, self._draw_lacking(table.take(rows), splits[rows], ranks[rows], people, kept, notes), notes

    def _people(self, table: Table) -> list[str]:
        texts = (*self.stratify, *(name.removesuffix(EACH) for name in self.attributes))
        return table.person_columns(self.cluster, used=[column_of(text, table) for text in texts])

    def _given_splits(self, table: Table) -> tuple[NDArray[np.object_], list[str]]:
        given = table.splits()
        splits, notes = np.full(len(table), "train", object) if given is None else given.astype(object), []
        if "train" not in splits:
            raise InputError(f"No row of {table.name} is in the train split. Mark some, or remove the split column.")
        if "test" not in splits and "validation" in splits and self.test_share:
            splits[splits == "validation"] = "test"
            notes.append("The table has no test split, so its validation split serves as one.")
        return splits, notes

    def _draw_lacking(
        self,
        table: Table,
        splits: NDArray[np.object_],
        units: pd.Series,
        people: list[str],
        for_training: NDArray[np.bool_] | None,
        notes: list[str],
    ) -> NDArray[np.object_]:
        """Draw from the training rows the splits that the table lacks."""
        shares = {"validation": self.validation_share, "test": self.test_share}
        if not (lacking := {split: share for split, share in shares.items() if share and split not in splits}):
            return splits

        selections = [Selection.parse(text, table) for text in self.stratify]
        codes = [selection.code(table.frame[selection.column]) for selection in selections]
        if for_training is None:
            for_training = (np.reshape(codes, (-1, len(table))) < 0).any(axis=0)
        train = (splits == "train") & ~units.isin(units[for_training]).to_numpy()
        if not train.any():
            raise InputError(
                f"No training row of {table.name} has all of {listing(self.stratify)}, so none can fill a "
                f"{next(iter(lacking))} split. Mark rows that have them in a column 'split'."
            )
        factors = [own[train] for own in codes]
        shares = {"train": 1 - sum(lacking.values()), **lacking}
        splits[train] = draw_splits(shares, units[train], factors, self.split_seed)
        if empty := [split for split in shares if split not in splits]:
            what = f"values of '{people[0]}'" if people else "different images"
            way = ' If that column names no people, set cluster = "none".' if people and not self.cluster else ""
            count = units[train].nunique()
            raise InputError(f"{table.name} has {count} {what}: too few to fill a {empty[0]} split.{way}")
        drawn = " and ".join(f"{(splits == split).sum():,} {split}" for split in lacking)
        together = f", keeping each '{people[0]}' together" if people else ""
        notes.append(f"{drawn} images were drawn from {train.sum():,} with seed {self.split_seed}{together}.")
        return splits


class FolderOfFrame(Folder):
    """A DataFrame in the place of the table's file. Its images' paths are relative to `path`, a folder."""

    frame: InstanceOf[pd.DataFrame]

    def load(self, seed: int) -> Data:
        table = read_table(self.frame, sheet=self.sheet)
        return self.model_copy(update={"image_root": self.image_root or self.path}).load_table(table)


def gather(
    table: Table,
    files: ImageFiles,
    splits: NDArray[np.object_] | NDArray[np.str_],
    size: Size,
    attributes: Sequence[str],
    people: pd.Series | None,
    notes: Sequence[str],
) -> tuple[Data, NDArray[np.uint64]]:
    """Decode a table's images with each split's rows together. Each row's hash of its pixels is returned too."""
    _, schema = read_attributes(table, attributes)  # first, while messages can name the user's own rows
    order = np.argsort(pd.Index(SPLITS).get_indexer(splits), kind="stable")
    decoded = (files := files.take(order)).decoded(size)
    frame = table.frame.drop(columns=table.split_column() or []).assign(split=splits).iloc[order]
    frame = frame.astype({name: "category" for name in schema if schema[name].categories}).reset_index(drop=True)
    leaks = leak_notes(frame.split, frame.file_name, decoded.hashes, None if people is None else people.array[order])
    data = Data(decoded.images, frame, tuple(schema), (*notes, *leaks), decoded.digest, files=files)
    return data, decoded.hashes[np.argsort(order)]

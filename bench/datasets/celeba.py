"""CelebA (Liu et al., 2015), as its publishers, torchvision or Kaggle lay it out."""

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, PositiveInt

from cuvbench.bench.datasets.base import SPLITS, Data, Dataset
from cuvbench.bench.datasets.folder import gather
from cuvbench.bench.datasets.splits import draw_sample
from cuvbench.core.errors import InputError, listing
from cuvbench.core.images import ImageFiles
from cuvbench.core.images.columns import image_column_of
from cuvbench.core.selection import Selection
from cuvbench.core.tables import Table, read_table

_SOURCE = (
    "Get img_align_celeba, list_attr_celeba.txt and list_eval_partition.txt from "
    "https://mmlab.ie.cuhk.edu.hk/projects/CelebA.html, and give their folder with --data. "
    "CelebA is for non-commercial research only, and may not be redistributed."
)
_ALIGNED_SHAPE = (218, 178)
_FACE = (15, 40, 163, 188)
_HEAD = (0, 20, 178, 198)
_SUBFOLDERS = ("", "Anno", "Eval", "Img", "celeba")


class CelebA(Dataset):
    """Photographs of celebrities, with 40 attributes as their annotators perceived them."""

    label: ClassVar[str] = "Smiling"
    sensitive: ClassVar = "Male"
    box: ClassVar = _FACE
    """The part of each aligned image that is read."""

    path: Path | None = None
    """The data set's folder, which `--data` sets."""
    size: PositiveInt = 64
    """The images' side, in pixels."""
    attributes: tuple[str, ...] = ("Smiling", "Male", "Young", "Eyeglasses")
    """The columns that generators see."""

    def load(self, seed: int) -> Data:
        listed = _by_image(self._require("list_attr_celeba.txt", "list_attr_celeba.csv"))
        partition = _by_image(self._require("list_eval_partition.txt", "list_eval_partition.csv"))
        folder = self._require("img_align_celeba/img_align_celeba", "img_align_celeba").resolve()
        table = listed.take(listed.frame.file_name.isin([path.name for path in folder.iterdir()]).to_numpy())
        if not len(table):
            raise InputError(f"{folder} holds none of the images that {listed.name} names. {_SOURCE}")

        names = table.frame.file_name
        rows = pd.Index(partition.frame.file_name).get_indexer(names)
        if (splits := partition.splits()) is None or (rows < 0).any():
            raise InputError(f"{partition.name} gives no split for {listing(names[rows < 0], 3) or 'any image'}.")
        notes, chosen = [], self._choose(table, splits[rows])
        if len(table) < len(listed):
            notes.append(f"The folder holds {len(table):,} of the {len(listed):,} images that {listed.name} names.")
        table, splits, people = table.take(chosen), splits[rows][chosen], None
        names = table.frame.file_name
        if identities := self._find("identity_CelebA.txt"):
            people = names.map(_by_image(identities).frame.set_index("file_name").person)
            table = replace(table, frame=table.frame.assign(person=people))

        paths = [folder / name for name in names]
        if tuple(ImageFiles(paths[:1]).shapes[0]) != _ALIGNED_SHAPE:
            raise InputError(f"{paths[0]} is not one of the aligned images, which have 178×218 pixels. {_SOURCE}")
        files = ImageFiles(paths, [self.box] * len(paths))
        data, _ = gather(table, files, splits, self.size, self.attributes, people, notes)
        return replace(data, cluster="person" if identities else None)

    def _choose(self, table: Table, splits: NDArray[Any]) -> NDArray[np.int64]:
        return np.arange(len(table))

    def _find(self, *names: str) -> Path | None:
        places = [self.path.expanduser() / sub / name for name in names for sub in _SUBFOLDERS] if self.path else []
        return next(filter(Path.exists, places), None)

    def _require(self, *names: str) -> Path:
        if found := self._find(*names):
            return found
        cause = f"There is no {min(names, key=len)} in {self.path}" if self.path else "CelebA is not included"
        raise InputError(f"{cause}. {_SOURCE}")


class BiasedCelebA(CelebA):
    """A few CelebA photographs in which smiling goes with being a woman, and all of its test photographs."""

    attributes: tuple[str, ...] = ("Smiling", "Male")
    bias: float = Field(0.95, ge=0.5, le=1)
    """The share of the training and validation images that show a smiling woman, or a man who does not smile."""
    train: int = Field(1500, ge=8)
    """The number of training images."""
    validation: int = Field(300, ge=8)
    """The number of validation images."""

    @property
    def unbiased(self) -> Dataset:
        return CelebA(path=self.path, size=self.size, attributes=self.attributes)

    def _choose(self, table: Table, splits: NDArray[Any]) -> NDArray[np.int64]:
        """The same for every seed. The usual images come first, so that two biases share most of their edits."""
        smiling, male = (Selection.parse(name, table).classes(table).codes for name in ("Smiling", "Male"))
        chosen = []
        for split, count in (("train", self.train), ("validation", self.validation)):
            usual = round(self.bias * (count // 2))
            for biased, size in ((True, usual), (False, count // 2 - usual)):
                cells = [
                    np.flatnonzero((splits == split) & (smiling == label) & ((male != label) == biased))
                    for label in (0, 1)
                ]
                if (least := min(map(len, cells))) < size:
                    raise InputError(
                        f"celeba-biased needs {size:,} {split} images of one pairing of Smiling and Male, and "
                        f"{self.path} has {least:,}. Lower its option '{split}'."
                    )
                chosen.append(np.ravel([np.random.default_rng(0).permutation(cell)[:size] for cell in cells], "F"))
        return np.concatenate([*chosen, np.flatnonzero(splits == "test")])


class BlondCelebA(CelebA):
    """Blond hair, which few of the men have (Sagawa et al., 2020). The middle square of each image shows the hair."""

    label: ClassVar = "Blond_Hair"
    box: ClassVar = _HEAD

    size: PositiveInt = 178
    attributes: tuple[str, ...] = ("Blond_Hair", "Male")
    train: PositiveInt | None = None
    """How many training images to draw, the same for every seed. By default all."""
    validation: PositiveInt | None = None
    """How many validation images to draw. By default all."""
    test: PositiveInt | None = None
    """How many test images to draw. By default all."""

    def _choose(self, table: Table, splits: NDArray[Any]) -> NDArray[np.int64]:
        return np.concatenate([draw_sample(np.flatnonzero(splits == split), getattr(self, split)) for split in SPLITS])


def _by_image(path: Path) -> Table:
    table = read_table(path)
    table = replace(table, frame=table.frame.rename(columns={image_column_of(table): "file_name"}))
    if (again := table.frame.file_name.duplicated()).any():
        raise InputError(f"An image is listed for the second time in {table.locate(again)}.")
    return table

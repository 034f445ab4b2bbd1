"""Morpho-MNIST (Castro et al., 2019), in the version where thickness causes intensity (Pawlowski et al., 2020)."""

import gzip
import zlib
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from cuvbench.bench.datasets.base import Data, Dataset
from cuvbench.bench.datasets.morphometry import measure_intensity, measure_thickness
from cuvbench.bench.datasets.splits import draw_splits
from cuvbench.core.columns import read_attributes
from cuvbench.core.errors import InputError
from cuvbench.core.tables import read_table

_SOURCE = (
    "Get the six train-* and t10k-* files from datasets/morphomnist in https://github.com/biomedia-mira/causal-gen "
    "(MIT licence), and give their folder with --data."
)


class MorphoMnist(Dataset):
    """Handwritten digits whose stroke thickness causes their intensity."""

    label: ClassVar = "digit>4"
    sensitive: ClassVar = "intensity>150"
    graph: ClassVar = "thickness->intensity"

    path: Path | None = None
    """The data set's folder, which `--data` sets."""
    validation_share: float = Field(0.1, gt=0, lt=0.5)
    """The share of the training images that are set aside for validation."""

    def load(self, seed: int) -> Data:
        (train_images, train), (test_images, test) = self._read("train"), self._read("t10k")
        shares = {"train": 1 - self.validation_share, "validation": self.validation_share}
        train = train.assign(split=draw_splits(shares, train.index, [train.digit])).sort_values("split", kind="stable")
        images = torch.from_numpy(np.concatenate([train_images[train.index], test_images]))[:, None]
        table = pd.concat([train, test.assign(split="test")], ignore_index=True).astype({"digit": "category"})
        return Data(images, table, ("thickness", "intensity", "digit"))

    def measure(self, images: Tensor) -> dict[str, NDArray[np.float64]]:
        """Measure thickness and intensity off uint8 N×1×H×W images, with nothing learned."""
        pixels = images[:, 0].numpy(force=True)
        return {"thickness": measure_thickness(pixels), "intensity": measure_intensity(pixels)}

    def _read(self, part: str) -> tuple[NDArray[np.uint8], pd.DataFrame]:
        images = _read_idx(self._require(f"{part}-images-idx3-ubyte.gz"))
        digits = _read_idx(self._require(f"{part}-labels-idx1-ubyte.gz"))
        table = read_table(self._require(f"{part}-morpho.csv"))
        if not table.has("intensity"):
            raise InputError(f"{table.name} has no intensity, so it is another version of Morpho-MNIST. {_SOURCE}")
        if not len(images) == len(digits) == len(table):
            counts = f"{len(images):,} images, {len(digits):,} labels and {len(table):,} rows"
            raise InputError(f"The {part} files in {self.path} do not belong together: {counts}. {_SOURCE}")
        values, _ = read_attributes(table, ("thickness", "intensity"))
        return images, pd.DataFrame({**values, "digit": digits.astype(np.int64)})

    def _require(self, name: str) -> Path:
        if self.path and (file := self.path.expanduser() / name).is_file():
            return file
        cause = f"There is no {name} in {self.path}" if self.path else "Morpho-MNIST is not included"
        raise InputError(f"{cause}. {_SOURCE}")


def _read_idx(path: Path) -> NDArray[np.uint8]:
    """IDX: the fourth byte counts the dimensions, their sizes follow, and then the values."""
    try:
        content = gzip.decompress(path.read_bytes())
        shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
        return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape.tolist())
    except (OSError, EOFError, zlib.error, ValueError, IndexError) as error:
        raise InputError(f"{path} is not a whole gzipped IDX file. {_SOURCE}") from error

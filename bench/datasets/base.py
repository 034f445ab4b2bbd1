"""What a data set is."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import pandas as pd
from torch import Tensor

from cuvbench.core.attributes import Intervention
from cuvbench.core.causal import CausalModel
from cuvbench.core.images import ImageFiles
from cuvbench.core.images.cache import hash_pixels
from cuvbench.core.images.names import png_names
from cuvbench.core.options import Options

SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class Data:
    """Images, and a table with one row for each.

    >>> table = pd.DataFrame({"split": ["train", "validation", "test"], "age": [31, 58, 44]})
    >>> data = cuvbench.Data(torch.zeros(3, 1, 8, 8, dtype=torch.uint8), table, attributes=["age"])
    >>> data.images[data.table.split == "test"].shape
    torch.Size([1, 1, 8, 8])
    """

    images: Tensor
    """uint8, N×C×H×W, with C 1 or 3. Keep each split's rows together, and a memory map is never copied."""
    table: pd.DataFrame
    """Its column `split` holds `train`, `validation` or `test`."""
    attributes: Sequence[str] = ()
    """The columns that generators see, besides the label's and the sensitive one."""
    notes: Sequence[str] = field(default_factory=tuple)
    """What a reader of the results should know, such as people who are on both sides of a split."""
    digest: str | None = None
    """A hash of the images, where that is known without reading them again."""
    cluster: str | None = None
    """The column that names each image's person, so that intervals can allow for several images of one."""
    files: ImageFiles | None = None
    """What the images were reduced from. A ready-made generator edits these."""


class Dataset(Options, ABC):
    """A source of images and attributes. Its options are class attributes.

    >>> class Blanks(cuvbench.Dataset):
    ...     side: int = 8
    ...     def load(self, seed):
    ...         table = pd.DataFrame({"split": ["train", "validation", "test"]})
    ...         return cuvbench.Data(torch.zeros(3, 1, self.side, self.side, dtype=torch.uint8), table)
    >>> Blanks(side=16).load(seed=0).images.shape
    torch.Size([3, 1, 16, 16])
    """

    label: ClassVar[str | None] = None
    sensitive: ClassVar[str | tuple[str, ...] | None] = None
    """Defaults for the spec's keys of these names."""

    @abstractmethod
    def load(self, seed: int) -> Data:
        """Return the data. The seed may redraw the training and validation sets, but never the test set."""

    @property
    def unbiased(self) -> "Dataset":
        """What the probe learns from. A data set that plants a bias gives one without it."""
        return self


class Simulation(Dataset):
    """A data set drawn from known equations, so that it has true counterfactuals.

    Its table holds everything that the drawing needs, hidden columns included.

    >>> class Lamps(cuvbench.Simulation):
    ...     @property
    ...     def causal_model(self):
    ...         edge = cuvbench.Edge(cause="power", effect="light", weight=2)
    ...         return cuvbench.CausalModel(attributes=["power", "light"], edges=[edge])
    ...     def draw(self, table):
    ...         return torch.tensor(table.light).byte().view(-1, 1, 1, 1)
    ...     def load(self, seed):
    ...         table = pd.DataFrame({"split": ["train", "validation", "test"], "power": 10, "light": [20, 21, 22]})
    ...         return cuvbench.Data(self.draw(table), table)
    >>> lamps = Lamps()
    >>> lamps.draw(lamps.counterfactual(lamps.load(seed=0).table, {"power": 50})).flatten().tolist()
    [100, 101, 102]
    """

    @property
    @abstractmethod
    def causal_model(self) -> CausalModel:
        """The true graph and weights. Its latents are columns of the table."""

    @abstractmethod
    def draw(self, table: pd.DataFrame) -> Tensor:
        """Draw the uint8 image of each row."""

    def counterfactual(self, table: pd.DataFrame, do: Intervention, hold: Collection[str] = ()) -> pd.DataFrame:
        """Return the rows as they would have been under `do`."""
        model = self.causal_model
        known = {name: table[name].to_numpy(float) for name in (*model.attributes, *model.latents)}
        return table.assign(**model.counterfactual(known, do, hold))

    def visible(self, table: pd.DataFrame) -> pd.DataFrame:
        """The attributes as the image shows them, which is what the probe learns to read."""
        return table


def image_names(data: Data) -> list[str]:
    """Each image's file name. One that has no file is named by its pixels too, as another seed draws another image."""
    if "file_name" in data.table:
        return list(data.table.file_name)
    return [
        f"{split}/{row:06d}-{hash_pixels(image) >> 32:08x}.png"
        for row, (split, image) in enumerate(zip(data.table.split, data.images.numpy(), strict=True))
    ]


def export_names(data: Data) -> list[str]:
    return png_names(image_names(data), data.table.split)

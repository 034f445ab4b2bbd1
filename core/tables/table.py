"""A user's table, whose columns are asked for by name and whose problems are reported by row."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cuvbench.core.errors import InputError, listing, unknown
from cuvbench.core.tables.cells import as_numbers, as_text

# 0, 1 and 2 are how CelebA and Waterbirds number their splits.
SPLITS = {
    **dict.fromkeys(("train", "training", "0"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev", "1"), "validation"),
    **dict.fromkeys(("test", "testing", "2"), "test"),
}

# Ours and Hugging Face's, FairFace's, Waterbirds', Kaggle's CelebA, then the usual others.
FILE_COLUMNS = ("file_name", "file", "img_filename", "image_id", "filename", "image_path", "path", "image")


def _loosely(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


@dataclass(frozen=True, eq=False)
class Table:
    """Cells as they were saved. Those of a text file stay text until they are asked for as numbers."""

    frame: pd.DataFrame
    folder: Path | None = None
    """What the paths of images are relative to."""
    name: str = "the table"
    rows: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    """Each row's number as its user sees it, in a spreadsheet or a DataFrame."""
    path: Path | None = None

    def __post_init__(self) -> None:
        if len(self.rows) != len(self.frame):
            object.__setattr__(self, "rows", np.arange(len(self.frame)))

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, rows: ArrayLike) -> Self:
        """The rows at these positions, or where this mask is true."""
        chosen = np.arange(len(self))[np.asarray(rows)] if np.size(rows) else np.empty(0, int)
        return replace(self, frame=self.frame.iloc[chosen].reset_index(drop=True), rows=self.rows[chosen])

    def has(self, name: str) -> bool:
        return bool(self._matches(name))

    def resolve(self, name: str) -> str:
        """The column's real name. Letter case is forgiven, and so are spaces for underscores."""
        matches = self._matches(name)
        if not matches:
            raise InputError(f"In {self.name}: {unknown('column', name, self.frame.columns)}")
        if len(matches) > 1:
            raise InputError(f"In {self.name}, '{name}' could be any of: {listing(matches)}. Spell it exactly.")
        return matches[0]

    def text(self, name: str) -> pd.Series:
        """A column as text, NA where empty."""
        return as_text(self.frame[self.resolve(name)])

    def numbers(self, name: str) -> NDArray[np.float64]:
        """A column as numbers, NaN where empty."""
        numbers, unreadable = as_numbers(self.frame[self.resolve(name)])
        if unreadable.any():
            raise InputError(
                f"Column '{self.resolve(name)}' must hold numbers, but has '{self.text(name)[unreadable].iloc[0]}' "
                f"({self.locate(unreadable)}). Write plain numbers such as 1234.5, or leave the cell empty."
            )
        return numbers

    def clusters(self, name: str) -> NDArray[np.int64]:
        """A number for each different value of a column that names people. An empty cell is a person of its own."""
        codes, known = pd.factorize(self.text(name))
        return np.where(codes < 0, len(known) + np.cumsum(codes < 0) - 1, codes).astype(np.int64)

    def file_column(self, name: str | None = None) -> str | None:
        """The column of the images' paths: the one named, or the first with a usual name."""
        return self.resolve(name) if name else next((self.resolve(n) for n in FILE_COLUMNS if self.has(n)), None)

    def split_column(self) -> str | None:
        return next((self.resolve(name) for name in ("split", "partition") if self.has(name)), None)

    def splits(self) -> NDArray[np.str_] | None:
        """Each row's split, as `train`, `validation` or `test`, if the table says."""
        if (column := self.split_column()) is None:
            return None
        codes, spellings = pd.factorize(self.text(column).fillna("").str.lower().str.removesuffix(".0"))
        for code, spelling in enumerate(spellings):
            if spelling not in SPLITS:
                found = f"holds '{spelling}'" if spelling else "is empty"
                raise InputError(
                    f"Column '{column}' {found} in {self.locate(codes == code)}. Use train, validation or test."
                )
        return np.array([SPLITS[spelling] for spelling in spellings], dtype=str)[codes]

    def locate(self, mask: ArrayLike) -> str:
        """Name rows for a message: `rows 5, 9 of labels.csv`."""
        rows = self.rows[np.asarray(mask)]
        return f"{'row' if len(rows) == 1 else 'rows'} {listing(rows, 5)} of {self.name}"

    def _matches(self, name: str) -> list[str]:
        if name in self.frame.columns:
            return [name]
        return [column for column in self.frame.columns if _loosely(column) == _loosely(name)]

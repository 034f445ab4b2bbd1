"""A user's table, whose columns are asked for by name and whose problems are reported by row."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cuvbench.core.errors import InputError, listing, unknown
from cuvbench.core.tables.cells import INVISIBLE, NO_VALUE, TEXT, as_numbers, as_text, fold, is_image_name

# 0, 1 and 2 are how CelebA and Waterbirds number their splits.
SPLITS = {
    **dict.fromkeys(("train", "training", "0"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev", "1"), "validation"),
    **dict.fromkeys(("test", "testing", "2"), "test"),
}

# Ours and Hugging Face's, FairFace's, Waterbirds', Kaggle's CelebA, then the usual others.
FILE_COLUMNS = ("file_name", "file", "img_filename", "image_id", "filename", "image_path", "path", "image")


PERSON_COLUMNS = ("person", "person_id", "identity", "subject", "subject_id", "patient", "patient_id")
NO_CLUSTER = "none"


def _loosely(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", re.sub(INVISIBLE, "", name).strip().casefold())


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
    conflicting: frozenset[str] = frozenset()
    """Names that several columns share, whose cells differ."""
    embedded: Mapping[str, NDArray[np.object_]] = field(default_factory=dict)
    """By column, the bytes of images that the table itself holds. The column has their names."""

    def __post_init__(self) -> None:
        if len(self.rows) != len(self.frame):
            object.__setattr__(self, "rows", np.arange(len(self.frame)))

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, rows: ArrayLike) -> Self:
        """The rows at these positions, or where this mask is true."""
        chosen = np.arange(len(self))[np.asarray(rows)] if np.size(rows) else np.empty(0, int)
        if len(chosen) == len(self) and (np.diff(chosen) > 0).all():
            return self
        embedded = {column: contents[chosen] for column, contents in self.embedded.items()}
        frame = self.frame.iloc[chosen].reset_index(drop=True)
        return replace(self, frame=frame, rows=self.rows[chosen], embedded=embedded)

    def with_column(self, name: str, cells: ArrayLike | pd.Series) -> Self:
        return replace(self, frame=self.frame.assign(**{name: cells}))

    def has(self, name: str) -> bool:
        return bool(self._matches(name))

    def resolve(self, name: str) -> str:
        """The column's real name. Letter case is forgiven, and so are spaces for underscores."""
        matches = self._matches(name)
        outer = name.partition(".")[0]
        if not matches and self.has(outer) and self.text(outer).str.startswith("{").any():
            raise InputError(f"In {self.name}, '{outer}' lists several records for one row. Give each its own row.")
        if not matches:
            raise InputError(f"In {self.name}: {unknown('column', name, self.frame.columns)}")
        if len(matches) > 1:
            raise InputError(f"In {self.name}, '{name}' could be any of: {listing(matches)}. Spell it exactly.")
        if matches[0] in self.conflicting:
            raise InputError(
                f"The header of {self.name} names '{matches[0]}' more than once, and the cells differ. "
                "Give each column its own name."
            )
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

    def clusters(self, *names: str) -> NDArray[np.int64]:
        """A number for each person, going by these columns. `Anna` is `anna`, and an empty cell is nobody else."""
        keys = []
        for name in names:
            codes, ids = self._ids(name)
            keys.append(np.append(pd.factorize(ids)[0], -1)[codes])
        return link_rows(keys)

    def _ids(self, name: str) -> tuple[NDArray[np.intp], pd.Series]:
        """For each row a position, or −1, among the column's different cells; and those in one spelling, or NA."""
        codes, spellings = pd.factorize(self.text(name))
        plain = fold(pd.Series(spellings, dtype=TEXT)).str.replace(r"\.0+$", "", regex=True)
        return codes, plain.mask(plain.isin(NO_VALUE))

    def person_columns(self, given: str | None, used: Collection[str] = ()) -> list[str]:
        """The column that was given for people, or else those with a usual name that are not `used` otherwise."""
        if given is not None:
            return [] if given.casefold() == NO_CLUSTER and not self.has(given) else [self.resolve(given)]
        usual = [name for stem in PERSON_COLUMNS for name in (stem, *self.merged_copies(stem))]
        return [self.resolve(name) for name in usual if self.has(name) and self.resolve(name) not in used]

    def merged_copies(self, name: str) -> list[str]:
        """`NAME_x` and `NAME_y`, as a pandas merge names a column of both tables, if no row has two values there."""
        if not all(map(self.has, copies := [f"{name}_x", f"{name}_y"])):
            return []
        first, second = (ids.reindex(codes).reset_index(drop=True) for codes, ids in map(self._ids, copies))
        return [] if (first != second)[first.notna() & second.notna()].any() else copies

    def file_column(self, name: str | None = None) -> str | None:
        """The column of the images' paths: the one named, or the first with a usual name."""
        usual = (*FILE_COLUMNS, *self.embedded)
        return self.resolve(name) if name else next((self.resolve(n) for n in usual if self.has(n)), None)

    def likelier_file_column(self) -> str | None:
        """Another column whose cells end as image files do, where those of the column with a usual name do not."""
        of_images = [name for name in self.frame if any(is_image_name(str(cell)) for cell in self.frame[name][:20])]
        return None if self.file_column() in of_images else next(iter(of_images), None)

    def image_bytes(self, name: str | None = None) -> NDArray[np.object_] | None:
        """Each row's image file, where the table itself holds them."""
        columns = [self.file_column(name), *(() if name else FILE_COLUMNS)]
        return next((self.embedded[column] for column in columns if column and column in self.embedded), None)

    def split_column(self) -> str | None:
        return next((self.resolve(name) for name in ("split", "partition") if self.has(name)), None)

    def splits(self) -> NDArray[np.str_] | None:
        """Each row's split, as `train`, `validation` or `test`, if the table says."""
        if (column := self.split_column()) is None:
            return None
        codes, spellings = self.split_codes(column)
        for code, spelling in enumerate(spellings):
            if spelling not in SPLITS:
                found = f"holds '{spelling}'" if spelling else "is empty"
                raise InputError(
                    f"Column '{column}' {found} in {self.locate(codes == code)}. Use train, validation or test."
                )
        return np.array(spellings, dtype=str)[codes]

    def split_codes(self, column: str) -> tuple[NDArray[np.int64], list[str]]:
        """Each row's position among the splits' names. The usual ones are `train`, `validation` and `test`."""
        codes, spellings = pd.factorize(self.text(column).fillna(""))
        plain = fold(pd.Series(spellings, dtype=TEXT)).fillna("").str.removesuffix(".0")
        merged, names = pd.factorize(plain.map(lambda spelling: SPLITS.get(spelling, spelling)))
        return merged[codes], list(names)

    def locate(self, mask: ArrayLike) -> str:
        """Name rows for a message: `rows 5, 9 of labels.csv`."""
        rows = self.rows[np.asarray(mask)]
        return f"{'row' if len(rows) == 1 else 'rows'} {listing(rows, 5)} of {self.name}"

    def _matches(self, name: str) -> list[str]:
        if name in self.frame.columns:
            return [name]
        return [column for column in self.frame.columns if _loosely(column) == _loosely(name)]


def link_rows(keys: Sequence[NDArray[np.int64]]) -> NDArray[np.int64]:
    """Number the sets of rows that are joined, directly or through others, by sharing a key. A key of -1 joins none."""
    rows = np.arange(len(keys[0]))
    if len(keys) == 1:
        return pd.factorize(np.where(keys[0] < 0, -1 - rows, keys[0]))[0].astype(np.int64)
    from scipy.sparse import coo_array, csgraph

    firsts = [np.unique(own, return_index=True)[1][own] for own in (link_rows([key]) for key in keys)]
    links = coo_array(
        (np.ones(len(rows) * len(keys)), (np.tile(rows, len(keys)), np.concatenate(firsts))), (len(rows),) * 2
    )
    return csgraph.connected_components(links, directed=False)[1].astype(np.int64)

"""Predictions in a second table, matched to the data by file name."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cuvbench.core.errors import InputError, listing
from cuvbench.core.tables import Table


@dataclass(frozen=True)
class Join:
    other: Table
    partners: pd.Series
    """By the data's row numbers: each row's position in `other`, or -1."""

    @classmethod
    def of(cls, data: Table, other: Table, column: str | None = None) -> Self:
        """Match whole paths. Where one table gives less of each path than the other, match what they both give."""
        left, right = _keys(data, column), _keys(other, column)
        if not right.isin(left).all():
            depth = min(int(keys.str.count("/").min()) for keys in (left, right))
            left, right = (
                keys.str.replace(rf"^.*/((?:[^/]*/){{{depth}}}[^/]*)$", r"\1", regex=True) for keys in (left, right)
            )
        for table, keys in ((data, left), (other, right)):
            if (repeated := keys.duplicated(keep=False)).any():
                raise InputError(
                    f"Cannot join: {listing(keys[repeated].unique(), 3)} is repeated, in {table.locate(repeated)}. "
                    "Each file must have one row in each table."
                )
        codes, _ = pd.factorize(pd.concat([right, left]))
        partners = np.where(codes[len(right) :] < len(right), codes[len(right) :], -1)
        if (strays := ~np.isin(np.arange(len(right)), partners)).any():
            raise InputError(
                f"Cannot join: {data.name} has no row for {listing(right[strays], 3)} ({other.locate(strays)}). "
                f"Its file names look like {left.iloc[0]}."
            )
        return cls(other, pd.Series(partners, index=data.rows))

    def aligned(self, table: Table) -> Table:
        """The second table's rows for these rows of the data."""
        positions: NDArray[np.int64] = self.partners.loc[table.rows].to_numpy()
        if (unmatched := positions < 0).any():
            raise InputError(
                f"Cannot join: {self.other.name} has no row for {unmatched.sum():,} of the audited images "
                f"({table.locate(unmatched)}). Add them, or leave them out with --split or --where."
            )
        return self.other.take(positions)

    def extend(self, table: Table) -> Table:
        """These rows of the data, with the columns that only the second table has."""
        extra = self.aligned(table).frame[[column for column in self.other.frame if not table.has(column)]]
        return replace(table, frame=pd.concat([table.frame, extra], axis=1))


def _keys(table: Table, name: str | None) -> pd.Series:
    if (column := table.file_column(name if name and table.has(name) else None)) is None:
        raise InputError(
            f"Cannot join: {table.name} has no column {name or 'file_name'}. Name the key with --image-column."
        )
    keys = table.text(column)
    if keys.isna().any():
        raise InputError(f"Cannot join: column '{column}' is empty in {table.locate(keys.isna())}.")
    return keys.str.replace("\\", "/", regex=False).str.removeprefix("./")

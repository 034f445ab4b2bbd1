"""The rows that are audited, with their labels, groups and clusters. Every row left out is counted."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import prod

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cuvbench.auditing.join import Join
from cuvbench.core.errors import InputError, listing
from cuvbench.core.selection import MAX_GROUPS, Coded, Selection
from cuvbench.core.tables import Table
from cuvbench.core.tables.table import SPLITS
from cuvbench.evaluation.predictions import Predictions
from cuvbench.evaluation.tally import Floats

_PERSON_COLUMNS = ("person", "person_id", "identity", "subject", "subject_id", "patient", "patient_id")


@dataclass(frozen=True)
class Grouping:
    """A sensitive column, or an intersection of several. Every group has rows."""

    name: str
    groups: Coded
    selection: Selection | None = None
    """None for an intersection."""

    def spell(self, name: str) -> str:
        return self.selection.spell(name) if self.selection else name


@dataclass(frozen=True)
class AuditedRows:
    table: Table
    positions: NDArray[np.int64]
    """Of the audited rows in the whole table."""
    chosen: str
    left_out: dict[str, int]
    label: Selection
    labels: Coded
    groupings: list[Grouping]
    cluster: str | None
    clusters: NDArray[np.int64] | None
    notes: list[str]

    def __len__(self) -> int:
        return len(self.positions)

    def predictions(self, predicted: Coded, scores: Floats | None) -> Predictions:
        return Predictions(self.labels.codes, predicted.codes, predicted.names, scores, self.clusters)


def read_rows(
    whole: Table,
    *,
    label: str,
    sensitive: Sequence[str],
    split: str | None = None,
    where: Sequence[str] = (),
    cluster: str | None = None,
    intersections: bool = True,
    join: Join | None = None,
    image_column: str | None = None,
) -> AuditedRows:
    kept, chosen, left_out = choose_rows(whole, split, where)
    table = whole.take(kept) if join is None else join.extend(whole.take(kept))
    selection = Selection.parse(label, table)
    codes, classes = selection.classes(table)
    if (unlabelled := codes < 0).any():
        if unlabelled.all():
            raise InputError(f"None of the chosen rows of {whole.name} has a value for the label '{label}'.")
        left_out["without a label"] = int(unlabelled.sum())
        table = table.take(~unlabelled)
    groupings = [_grouping(text, table) for text in dict.fromkeys(sensitive)]
    notes: list[str] = []
    if intersections:
        groupings += _intersections(groupings, notes)
    cluster, clusters = _clusters(table, cluster, image_column, notes)
    positions, labels = np.flatnonzero(kept)[~unlabelled], Coded(codes[~unlabelled], classes)
    return AuditedRows(table, positions, chosen, left_out, selection, labels, groupings, cluster, clusters, notes)


def choose_rows(table: Table, split: str | None, where: Sequence[str]) -> tuple[NDArray[np.bool_], str, dict[str, int]]:
    """Return which rows to audit, the same in words, and how many each condition left out."""
    selections = [Selection.parse(text, table) for text in where]
    conditions = {f"where {selection.text}": selection.holds(table) for selection in selections}
    column = table.split_column()
    if split is None and column and column not in (selection.column for selection in selections):
        split = "test"
    if split and split.lower() != "all":
        conditions = {f"in the {split} split": _in_split(table, column, split), **conditions}
    kept, left_out = np.ones(len(table), bool), {}
    for condition, holds in conditions.items():
        if count := int((kept & ~holds).sum()):
            left_out[f"not {condition}"] = count
        kept &= holds
    chosen = f"the rows {' and '.join(conditions)}" if conditions else "all rows"
    if not kept.any():
        raise InputError(f"Nothing is left to audit: {table.name} has none of {chosen}.")
    return kept, chosen, left_out


def _in_split(table: Table, column: str | None, split: str) -> NDArray[np.bool_]:
    if column is None:
        raise InputError(f"--split {split} needs a column named split, and {table.name} has none. Use --where.")
    codes, spellings = pd.factorize(table.text(column).str.lower())
    wanted = SPLITS.get(split.lower(), split.lower())
    matches = [code for code, spelling in enumerate(spellings) if SPLITS.get(spelling, spelling) == wanted]
    if not matches:
        raise InputError(
            f"{table.name} has no {split} rows: its column '{column}' holds {listing(spellings) or 'nothing'}. "
            "Choose one with --split, or give --split all."
        )
    return np.isin(codes, matches)


def _grouping(text: str, table: Table) -> Grouping:
    selection = Selection.parse(text, table)
    groups = selection.groups(table).occupied()
    if len(groups.names) < 2:
        found = f"only one group, '{groups.names[0]}'," if groups.names else "no group"
        raise InputError(f"'{text}' has {found} among the audited rows. A comparison needs two or more.")
    if len(groups.names) > max(len(table) / 2, 10):
        raise InputError(
            f"'{text}' has {len(groups.names):,} different values in {len(table):,} rows: it names images or people, "
            "not groups. Choose another column for --sensitive."
        )
    return Grouping(text, groups, selection)


def _intersections(groupings: Sequence[Grouping], notes: list[str]) -> list[Grouping]:
    """Every pair of sensitive columns, and all of them together."""
    crossed = []
    for parts in [*combinations(groupings, 2), *([tuple(groupings)] if len(groupings) > 2 else [])]:
        name, shape = " & ".join(part.name for part in parts), [len(part.groups.names) for part in parts]
        if prod(shape) > MAX_GROUPS:
            notes.append(f"{name} was not audited: it makes {prod(shape):,} groups, and the limit is {MAX_GROUPS}.")
            continue
        codes = np.stack([part.groups.codes for part in parts])
        joint = np.where((codes < 0).any(axis=0), -1, np.ravel_multi_index(tuple(codes), shape, mode="clip"))
        names = [" & ".join(p.groups.names[c] for p, c in zip(parts, cell, strict=True)) for cell in np.ndindex(*shape)]
        if len((groups := Coded(joint, tuple(names)).occupied()).names) > 1:
            crossed.append(Grouping(name, groups))
    return crossed


def _clusters(
    table: Table, cluster: str | None, image_column: str | None, notes: list[str]
) -> tuple[str | None, NDArray[np.int64] | None]:
    """Rows that are not independent: those that the user says, or else those that name one same file."""
    if cluster is None:
        for name in filter(table.has, _PERSON_COLUMNS):
            if table.text(name).dropna().duplicated().any():
                notes.append(f"Values of '{name}' repeat. If they name people, give --cluster {name}.")
        if (column := table.file_column(image_column)) is None:
            return None, None
        names = table.text(column)
        if not (repeats := names.duplicated() & names.notna()).any():
            return None, None
        notes.append(f"Files are repeated in {table.locate(repeats)}. The rows of one file count as one cluster.")
        cluster = column
    if table.text(cluster).nunique() < 2:
        raise InputError(f"Column '{cluster}' has fewer than two different values. --cluster names each row's person.")
    if (alone := table.text(cluster).isna()).any():
        notes.append(f"'{cluster}' is empty in {table.locate(alone)}. Each of them counts as a cluster of its own.")
    return table.resolve(cluster), table.clusters(cluster)

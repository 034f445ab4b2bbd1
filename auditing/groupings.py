"""The comparisons of an audit: each sensitive column, their intersections, and each of those within strata."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
import pandas as pd

from cuvbench.core.errors import InputError, listing
from cuvbench.core.selection import Coded, Selection
from cuvbench.core.tables.table import Table
from cuvbench.evaluation.tally import Integers, Mask

MAX_CELLS_CROSSED = 1000
MAX_STRATA = 50
UNKNOWN, ELSEWHERE = -1, -2
"""The codes of a row whose group is not known, and of one that is no part of a comparison."""
AUDITED, UNLABELLED = 0, 1
"""The first two fates of a row. The others are the further reasons for leaving it out."""


@dataclass(frozen=True)
class Grouping:
    """Groups that are compared. Each has audited rows."""

    name: str
    groups: Coded
    """For the audited rows. Those that take no part have the code -1."""
    unknown: Mask
    """The audited rows that might belong to any of the groups."""
    unlabelled: Integers
    """For the rows without a label: the group, `UNKNOWN` or `ELSEWHERE`."""
    left_out: dict[str, dict[str, int]]
    """By group, how many of its rows were not audited, and why."""
    absent: list[str]
    """Groups that the table names, and that have no audited row."""
    excluded: dict[str, int]
    """Groups that --min-group takes out of the comparison, with their numbers of audited rows."""
    selection: Selection | None = None
    """For a sensitive column itself."""
    column: Selection | None = None
    """The same, and for that column within strata too."""
    strata: Integers | None = None
    """Where the rates are pooled over strata, each audited row's."""
    crude: bool = False
    """Whether it ignores the strata that were asked for. Its gaps are then shown, and not judged."""
    crossed: bool = False
    words: Mapping[str, str] = field(default_factory=dict)
    """Each group's name in plain words."""

    def spell(self, name: str) -> str:
        return self.words.get(name, name)

    def why_absent(self) -> str | None:
        if not self.absent:
            return None
        fates = (", ".join(f"{count:,} {why}" for why, count in self.left_out[name].items()) for name in self.absent)
        named = listing((f"'{self.spell(name)}' ({fate})" for name, fate in zip(self.absent, fates, strict=True)), 4)
        return f"by {self.name}, no row was audited of {named}"


@dataclass(frozen=True)
class GroupReader:
    """Reads groups off all the rows that the user did not exclude, so that none can drop out unnoticed."""

    table: Table
    fates: Integers
    reasons: list[str]
    """What each fate stands for."""
    min_group: int

    def read(
        self, sensitive: Sequence[str], within: Sequence[str], cross: bool
    ) -> tuple[list[Grouping], dict[str, str]]:
        """Return the comparisons, and by name the reasons why others could not be made."""
        columns = [self._column(text) for text in dict.fromkeys(sensitive)]
        coded = {selection.text: ([(selection, groups)], selection) for selection, groups in columns}
        sets = [*combinations(columns, 2), *([tuple(columns)] if len(columns) > 2 else [])] if cross else []
        crossed = {" & ".join(one.text for one, _ in parts): (list(parts), None) for parts in sets}
        strata = self._strata(within, [selection.column for selection, _ in columns])
        groupings, skipped = [], {}
        for name, (parts, selection) in {**coded, **crossed}.items():
            groups, words = (parts[0][1], list(map(selection.spell, selection.names))) if selection else _cross(parts)
            if len(groups.names) > MAX_CELLS_CROSSED:
                skipped[name] = f"it makes {len(groups.names):,} groups, and the limit is {MAX_CELLS_CROSSED:,}"
                continue
            whole = replace(self._grouping(name, groups), column=selection, crossed=not selection)
            whole = replace(whole, words=dict(zip(groups.names, words, strict=True)))
            if selection:
                _check_groups(whole)
            found = [replace(whole, selection=selection, crude=bool(strata))]
            found += self._within(whole, groups, " & ".join(within), strata) if strata else []
            for grouping in found:
                if len(grouping.groups.names) > 1:
                    groupings.append(grouping)
                elif not grouping.excluded and (grouping.groups.names or grouping.absent or grouping.unknown.any()):
                    skipped[grouping.name] = "fewer than two of its groups have audited rows"
        return groupings, skipped

    def _column(self, text: str) -> tuple[Selection, Coded]:
        selection = Selection.parse(text, self.table)
        return selection, selection.groups(self.table)

    def _strata(self, within: Sequence[str], sensitive: list[str]) -> Coded | None:
        parts = []
        for selection, (codes, names) in map(self._column, dict.fromkeys(within)):
            if selection.column in sensitive:
                raise InputError(f"'{selection.column}' is given to both --sensitive and --within. Choose one.")
            names = tuple(name if selection.column in name else f"{selection.column}={name}" for name in names)
            parts.append((selection, Coded(codes % (len(names) + 1), (*names, f"no {selection.column}"))))
        if parts and len((strata := _cross(parts)[0]).names) > MAX_STRATA:
            raise InputError(
                f"--within makes {len(strata.names):,} strata, and the limit is {MAX_STRATA}. Use wider bins."
            )
        return strata if parts else None

    def _within(self, whole: Grouping, groups: Coded, name: str, strata: Coded) -> Iterator[Grouping]:
        yield replace(whole, name=f"{whole.name} within {name}", strata=strata.codes[self.fates == AUDITED])
        for stratum, rows in strata.masks().items():
            own = self._grouping(
                f"{whole.name} where {stratum}", Coded(np.where(rows, groups.codes, ELSEWHERE), groups.names)
            )
            yield replace(own, column=whole.column, crossed=whole.crossed, words=whole.words)

    def _grouping(self, name: str, groups: Coded) -> Grouping:
        codes, names = groups
        shape = (len(names) + 2, len(self.reasons))
        counts = np.bincount((codes + 2) * shape[1] + self.fates, minlength=shape[0] * shape[1]).reshape(shape)[2:]
        # A group is no smaller for having lost its labels, or all of its rows.
        audited = counts[:, AUDITED]
        small = np.where(audited > 0, audited + counts[:, UNLABELLED], counts.sum(axis=1)) < self.min_group
        kept = (audited > 0) & ~small
        renumbered = np.append(np.where(kept, np.cumsum(kept) - 1, ELSEWHERE), [ELSEWHERE, UNKNOWN])[codes]
        own = renumbered[self.fates == AUDITED]
        return Grouping(
            name=name,
            groups=Coded(np.maximum(own, -1), tuple(np.array(names, object)[kept])),
            unknown=own == UNKNOWN,
            unlabelled=renumbered[self.fates == UNLABELLED],
            left_out={
                group: {why: int(count) for why, count in zip(self.reasons[1:], row[1:], strict=True) if count}
                for group, row in zip(names, counts, strict=True)
            },
            absent=[names[at] for at in np.flatnonzero(counts.any(axis=1) & (audited == 0) & ~small)],
            excluded={names[at]: int(audited[at]) for at in np.flatnonzero(counts.any(axis=1) & small)},
        )


def _cross(parts: Sequence[tuple[Selection, Coded]]) -> tuple[Coded, list[str]]:
    """The combinations that occur, and their names in plain words."""
    joint, cells = np.zeros(len(parts[0][1].codes), np.int64), list[tuple[str, ...]]([()])
    known = np.logical_and.reduce([groups.codes >= 0 for _, groups in parts])
    for _, (codes, names) in parts:
        joint[known], found = pd.factorize((joint * len(names) + codes)[known], sort=True)
        cells = [(*cells[code // len(names)], names[code % len(names)]) for code in found]
    spelled = [{name: selection.spell(name) for name in groups.names} for selection, groups in parts]
    words = [" & ".join(own[name] for own, name in zip(spelled, cell, strict=True)) for cell in cells]
    return Coded(np.where(known, joint, UNKNOWN), tuple(" & ".join(cell) for cell in cells)), words


def _check_groups(grouping: Grouping) -> None:
    names, rows = grouping.groups.names, len(grouping.groups.codes)
    if len(names) < 2:
        found = f"only one group, '{names[0]}'," if names else "no group"
        why = f" --min-group leaves out {listing(grouping.excluded, 4)}." if grouping.excluded else ""
        why += f" Besides, {grouping.why_absent()}." if grouping.absent else ""
        raise InputError(f"'{grouping.name}' has {found} among the audited rows. A comparison needs two or more.{why}")
    if len(names) > max(rows / 2, 10):
        raise InputError(
            f"'{grouping.name}' has {len(names):,} different values in {rows:,} rows: it names images or people, "
            "not groups. Choose another column for --sensitive."
        )

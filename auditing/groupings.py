"""The comparisons of an audit: each sensitive column, their intersections, and each of those within strata."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cuvbench.core.errors import InputError, listing
from cuvbench.core.selection import Coded, Selection
from cuvbench.core.tables.table import Table
from cuvbench.evaluation.groupings import SensitiveGroups, intersect, intersections, read_groups
from cuvbench.evaluation.tally import Integers, Mask

MAX_CELLS_CROSSED = 1000
MAX_STRATA = 50
_QUOTED_GROUP = re.compile(r"(?<!class )(?<!answers )(?<!labelled )(?<!\w)'([^']+)'(?!\w)")
UNKNOWN, ELSEWHERE = -1, -2
"""The codes of a row whose group is not known, and of one that is no part of a comparison."""
AUDITED, UNLABELLED = 0, 1
"""The first two fates of a row. The others are the further reasons for leaving it out."""


@dataclass(frozen=True, kw_only=True)
class Grouping(SensitiveGroups):
    """The groups of the audited rows, with an account of the other rows. Those that take no part have the code -1."""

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
    """The `column`, unless this is an intersection or a comparison within strata."""
    strata: Integers | None = None
    """Where the rates are pooled over strata, each audited row's."""
    crude: bool = False
    """Whether it ignores the strata that were asked for. Its gaps are then shown, and not judged."""

    @property
    def whole_column(self) -> bool:
        """Whether it is the comparison by one column that is judged: pooled over the strata, if there are any."""
        return not self.crossed and (self.strata is not None or bool(self.selection and not self.crude))

    @property
    def title(self) -> str:
        """Its name within a sentence, which leaves out how the column was cut into groups."""
        return self.selection.column if self.selection else self.name

    @property
    def spelled(self) -> Coded:
        """The groups under their names in plain words."""
        return Coded(self.groups.codes, tuple(map(self.spell, self.groups.names)))

    def respell(self, note: str) -> str:
        """For a metric's note, which quotes the groups as the table spells them."""
        return _QUOTED_GROUP.sub(lambda name: f"'{self.spell(name[1])}'", note)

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
        strata = self._strata(within, [one.column.column for one in columns if one.column])
        groupings, skipped = [], {}
        for one in [*columns, *intersections(columns)] if cross else columns:
            if (count := len(one.groups.names)) > MAX_CELLS_CROSSED:
                skipped[one.name] = f"it makes {count:,} groups, and the limit is {MAX_CELLS_CROSSED:,}"
                continue
            whole = self._grouping(one)
            if not one.crossed:
                _check_groups(whole)
            found = [replace(whole, selection=one.column, crude=bool(strata))]
            if strata:
                found += self._within(one, whole, strata)
            for grouping in found:
                if len(grouping.groups.names) > 1:
                    groupings.append(grouping)
                elif not grouping.excluded and (grouping.groups.names or grouping.absent or grouping.unknown.any()):
                    skipped[grouping.name] = "fewer than two of its groups have audited rows"
        return groupings, skipped

    def _column(self, text: str) -> SensitiveGroups:
        return read_groups(Selection.parse(text, self.table), self.table)

    def _strata(self, within: Sequence[str], sensitive: list[str]) -> SensitiveGroups | None:
        parts = []
        for text in dict.fromkeys(within):
            selection = Selection.parse(text, self.table)
            if selection.column in sensitive:
                raise InputError(f"'{selection.column}' is given to both --sensitive and --within. Choose one.")
            codes, names = (part := read_groups(selection, self.table)).groups
            names = tuple(name if selection.column in name else f"{selection.column}={name}" for name in names)
            parts.append(replace(part, groups=Coded(codes % (len(names) + 1), (*names, f"no {selection.column}"))))
        strata = intersect(parts) if parts else None
        if strata and (count := len(strata.groups.names)) > MAX_STRATA:
            raise InputError(f"--within makes {count:,} strata, and the limit is {MAX_STRATA}. Use wider bins.")
        return strata

    def _within(self, one: SensitiveGroups, whole: Grouping, strata: SensitiveGroups) -> Iterator[Grouping]:
        yield replace(whole, name=f"{one.name} within {strata.name}", strata=strata.groups.codes[self.fates == AUDITED])
        for stratum, rows in strata.groups.masks().items():
            groups = Coded(np.where(rows, one.groups.codes, ELSEWHERE), one.groups.names)
            yield self._grouping(replace(one, name=f"{one.name} where {stratum}", groups=groups))

    def _grouping(self, one: SensitiveGroups) -> Grouping:
        codes, names = one.groups
        shape = (len(names) + 2, len(self.reasons))
        counts = np.bincount((codes + 2) * shape[1] + self.fates, minlength=shape[0] * shape[1]).reshape(shape)[2:]
        # A group is no smaller for having lost its labels, or all of its rows.
        audited = counts[:, AUDITED]
        small = np.where(audited > 0, audited + counts[:, UNLABELLED], counts.sum(axis=1)) < self.min_group
        kept = (audited > 0) & ~small
        renumbered = np.append(np.where(kept, np.cumsum(kept) - 1, ELSEWHERE), [ELSEWHERE, UNKNOWN])[codes]
        own = renumbered[self.fates == AUDITED]
        return Grouping(
            name=one.name,
            words=one.words,
            column=one.column,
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

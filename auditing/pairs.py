"""Tables whose rows are pairs of people, as a face matcher's are: who is in each pair, and which group it is of."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from cuvbench.core.errors import InputError
from cuvbench.core.selection import Selection, selects_from, split_selection
from cuvbench.core.tables.table import PERSON_COLUMNS, Table
from cuvbench.evaluation.groupings import ACROSS, read_groups
from cuvbench.evaluation.people import Clusters, as_pairs

_ENDINGS = (("_a", "_b"), ("_1", "_2"), ("1", "2"), ("_left", "_right"), ("_x", "_y"))


def pair_columns(table: Table, given: Sequence[str]) -> list[str]:
    """The two columns that name each pair's people: those that were given, or else two with usual names."""
    if given:
        return list(map(table.resolve, given)) if len(given) == 2 else []
    return next(filter(None, (_both(table, name) for name in PERSON_COLUMNS if not table.merged_copies(name))), [])


def read_pairs(table: Table, columns: Sequence[str], notes: list[str]) -> Clusters:
    """An id is one person in either column."""
    codes, spellings = zip(*(pd.factorize(table.frame[name], use_na_sentinel=False) for name in columns), strict=True)
    # Each different cell is read once, since there are far fewer people than pairs.
    named = Table(pd.DataFrame({"person": pd.concat([Table(pd.DataFrame({"": own})).text("") for own in spellings])}))
    people = np.split(named.clusters("person"), [len(spellings[0])])
    for name in columns:
        if (empty := table.frame[name].isna()).any():
            notes.append(f"'{name}' is empty in {table.locate(empty)}. Those count as one person.")
    if max(own.max() for own in people) < 2:
        raise InputError(f"{' and '.join(columns)} name fewer than three people, so nothing can be said of others.")
    return as_pairs(people[0][codes[0]], people[1][codes[1]])


def with_pair_groups(table: Table, sensitive: Sequence[str]) -> Table:
    """Where a sensitive column comes once for each person, as `race_a` and `race_b`, add it for the pair."""
    stems = {name.removesuffix(one) for name, (one, _) in product(table.frame.columns, _ENDINGS) if name.endswith(one)}
    twice = Table(pd.DataFrame(columns=sorted(stem for stem in stems if _both(table, stem))))
    for text in sensitive:
        if not selects_from(text, table) and selects_from(text, twice):
            table = table.with_column(text, _pair_groups(table, text, split_selection(text, twice)[0]))
    return table


def _both(table: Table, stem: str) -> list[str]:
    found = ([stem + one, stem + other] for one, other in _ENDINGS)
    return [table.resolve(name) for name in next((names for names in found if all(map(table.has, names))), [])]


def _pair_groups(table: Table, text: str, stem: str) -> pd.Categorical:
    """A pair across two groups is of a group of its own, whichever comes first."""
    people = Table(
        pd.DataFrame({stem: pd.concat([table.frame[name] for name in _both(table, stem)], ignore_index=True)})
    )
    read = read_groups(Selection.parse(text, people), people)
    names, codes = list(map(read.spell, read.groups.names)), read.groups.codes.reshape(2, -1)
    joint = np.where(codes.min(axis=0) < 0, -1, codes.min(axis=0) * len(names) + codes.max(axis=0))
    both = [one if one == other else f"{one}{ACROSS}{other}" for one, other in product(names, repeat=2)]
    return pd.Categorical.from_codes(joint, both).remove_unused_categories()

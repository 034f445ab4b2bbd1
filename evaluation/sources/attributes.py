"""The attributes that a source of edits knows, as a user's table has them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from cuvbench.core.attributes import Attribute, Schema, Values
from cuvbench.core.columns import code_values, numbers_or_middles
from cuvbench.core.errors import InputError, listing, unknown
from cuvbench.core.selection import Selection
from cuvbench.core.tables import Table
from cuvbench.core.tables.cells import as_numbers
from cuvbench.core.tables.levels import Levels
from cuvbench.evaluation.tally import Floats, Integers

Renaming = Sequence[str] | Mapping[str, str] | None
"""`Male=is_male`, or for one of two values `Male=gender=male`: an attribute, and where the table has it."""


@dataclass(frozen=True)
class Attributes:
    table: Table
    schema: Schema
    columns: dict[str, str]
    """The table's column for each attribute that it has."""
    values: Values
    """NaN where a cell is empty."""
    passed_over: dict[str, str]
    """By attribute, why the column of its name was not used."""

    @classmethod
    def of(
        cls,
        table: Table,
        schema: Schema,
        renaming: Renaming,
        needed: Collection[str] | None = None,
        any_range: bool = False,
    ) -> Self:
        """If only some columns are `needed`, any other that does not fit its attribute is passed over."""
        given = _parse(renaming, schema)
        texts = {name: column for name in schema if (column := _column_for(table, name, schema[name]))} | given
        columns, values, passed_over = {}, {}, {}
        for name, text in texts.items():
            try:
                selection = Selection.parse(text, table) if name in given else Selection(text, table.resolve(text))
                values[name] = _read(table, name, schema[name], selection, any_range)
                columns[name] = selection.column
            except InputError as error:
                if name in given or needed is None or table.resolve(text) in needed:
                    raise
                passed_over[name] = str(error)
        return cls(table, schema, columns, values, passed_over)

    def behind(self, selection: Selection) -> str | None:
        """The attribute that a label or a sensitive column is made from."""
        return next((name for name, column in self.columns.items() if column == selection.column), None)

    def known_among(self, sensitive: Sequence[Selection]) -> list[Selection]:
        """The sensitive columns that can be edited. If there are any, one of them must be."""
        known = [selection for selection in sensitive if self.behind(selection)]
        if sensitive and not known:
            raise InputError(
                f"The edits change {listing(self.schema)}, and none of them is a sensitive column. If a generator "
                f"knows one under another name, say so: --attribute NAME={sensitive[0].column}."
            )
        return known

    def code(self, name: str, values: Floats, selection: Selection, *, nearest: bool = False) -> Integers:
        """The selection's code for these values of its attribute, or -1. A probe's readings take the `nearest`."""
        if self.schema[name].continuous and selection.levels is None:
            return selection.code(pd.Series(values))
        return self.as_in_rows(name, values, selection.code(self.table.frame[selection.column]), nearest=nearest)

    def as_in_rows(self, name: str, values: Floats, codes: Integers, *, nearest: bool = False) -> Integers:
        """For each value of an attribute, the code that all the table's rows with that value have, or -1."""
        by_value = pd.Series(codes).groupby(self.values[name]).agg(["min", "max"])
        levels, shared = by_value.index.to_numpy(), np.where(by_value["min"] == by_value["max"], by_value["min"], -1)
        places = np.digitize(values, (levels[1:] + levels[:-1]) / 2)
        if nearest and self.schema[name].continuous:
            return shared[places]
        return np.where(np.isclose(levels[places], values), shared[places], -1)


def describe(column: pd.Series) -> Attribute:
    """Any column as an attribute: a number, or else a category."""
    levels = Levels.of(column)
    if levels.numeric and not levels.binary:
        numbers = as_numbers(column)[0]
        return Attribute(low=np.nanmin(numbers), high=np.nanmax(numbers))
    return Attribute(low=0, high=len(levels.names) - 1, categories=levels.names)


def _column_for(table: Table, name: str, attribute: Attribute) -> str | None:
    """The column of its name. Where its categories have common names, one such as `Male` will do."""
    names = (name, *attribute.categories) if attribute.synonyms else (name,)
    return next(filter(table.has, names), None)


def _parse(renaming: Renaming, schema: Schema) -> dict[str, str]:
    if isinstance(renaming, Mapping):
        pairs = dict(renaming)
    else:
        pairs = {name.strip(): text.strip() for name, _, text in (each.partition("=") for each in renaming or ())}
    for name, text in pairs.items():
        if name not in schema:
            raise unknown("attribute of the generator", name, schema)
        if not text:
            raise InputError(f"--attribute {name}: say which column holds it, as in --attribute {name}=COLUMN.")
    return pairs


def _read(table: Table, name: str, attribute: Attribute, selection: Selection, any_range: bool) -> Floats:
    if table.frame[selection.column].isna().all():
        raise InputError(f"Column '{selection.column}' of {table.name} is empty.")
    if selection.operator:
        if len(attribute.categories) != 2 or len(selection.names) != 2:
            raise InputError(
                f"--attribute {name}={selection.text}: a condition stands for a two-valued attribute only."
            )
        codes = selection.classes(table).codes
        return np.where(codes < 0, np.nan, codes)
    if attribute.continuous:
        values = numbers_or_middles(table, selection.column)
        if not any_range and np.mean((values < attribute.low) | (values > attribute.high)) > 0.5:
            raise InputError(
                f"The generator knows '{name}' from {attribute.low:.3g} to {attribute.high:.3g}, and most of column "
                f"'{selection.column}' is outside that. Give the column in the units that the generator was fitted on."
            )
        return values
    values = code_values(table.frame[selection.column], attribute)
    if len(strange := table.text(selection.column)[np.isnan(values)].dropna().unique()):
        way = "Leave those rows out."
        if len(attribute.categories) == 2:
            way = f'Say which value means {attribute.categories[-1]}: --attribute "{name}={selection.column}=VALUE".'
        raise InputError(
            f"The generator knows '{name}' as {listing(attribute.categories)}, but column '{selection.column}' holds "
            f"{listing(strange, 3)}. {way}"
        )
    return values

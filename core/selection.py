"""SEL: how a user picks labels, predictions or groups from a table.

`Smiling` is a column, `color>0.5` a comparison, `gender=female` a value, and `age:40,60` bins.
"""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cuvbench.core.errors import InputError, listing
from cuvbench.core.tables import Table
from cuvbench.core.tables.levels import Levels

MAX_GROUPS = 200
MAX_CLASSES = 2_000
MAX_NUMBERED_GROUPS = 12
"""A column of more different numbers than this is a measurement, such as an age, unless the user says otherwise."""

_COMPARISONS = {">": (operator.gt, "<="), ">=": (operator.ge, "<"), "<": (operator.lt, ">="), "<=": (operator.le, ">")}
_OPERATOR = re.compile(r"[<>!=]=|[<>=:]")


class Coded(NamedTuple):
    codes: NDArray[np.int64]
    """Each row's position in `names`, or -1 where it has no value."""
    names: tuple[str, ...]

    def occupied(self) -> "Coded":
        """Without the names that no row has."""
        present = np.bincount(self.codes[self.codes >= 0], minlength=len(self.names)) > 0
        renumbered = np.append(np.cumsum(present) - 1, -1)[self.codes]
        return Coded(renumbered, tuple(name for name, kept in zip(self.names, present, strict=True) if kept))

    def masks(self) -> dict[str, NDArray[np.bool_]]:
        return {name: self.codes == code for code, name in enumerate(self.names)}

    def take(self, rows: NDArray[np.int64] | NDArray[np.bool_]) -> "Coded":
        return Coded(self.codes[rows], self.names)


@dataclass(frozen=True)
class Selection:
    text: str
    column: str
    operator: str = ""
    cuts: tuple[float, ...] = ()
    """The threshold of a comparison, or the edges of bins."""
    levels: Levels | None = None
    """The column's different values, where there are no cuts."""
    level: int = -1
    """Which of them `=` or `!=` names."""

    @classmethod
    def parse(cls, text: str, table: Table, also: Sequence[str] = ()) -> Self:
        """`also` are values that may follow `=` though the column lacks them, as a class that is never predicted."""
        column, sign, operand = _split(text, table)
        if sign in _COMPARISONS or (sign == ":" and operand != "each"):
            table.numbers(column)
            return cls(text, column, sign, _parse_cuts(text, sign, operand))
        selection = cls(text, column, sign, levels=(levels := Levels.of(table.frame[column])))
        if not levels.names:
            raise InputError(f"Column '{column}' of {table.name} is empty.")
        if sign in ("", ":"):
            return selection
        if levels.find(operand) < 0 and operand.casefold() in map(str.casefold, also):
            levels = replace(levels, names=(*levels.names, operand))
        if (level := levels.find(operand)) < 0:
            raise InputError(f"In '{text}': column '{column}' never holds '{operand}', only {listing(levels.names)}.")
        return replace(selection, levels=levels, level=level)

    @property
    def names(self) -> tuple[str, ...]:
        """What each code stands for."""
        if self.levels is None:
            cuts = [f"{cut:.10g}" for cut in self.cuts]
            if self.operator in _COMPARISONS:
                return tuple(
                    f"{self.column}{sign}{cuts[0]}" for sign in (_COMPARISONS[self.operator][1], self.operator)
                )
            between = [f"{low}<={self.column}<{high}" for low, high in pairwise(cuts)]
            return (f"{self.column}<{cuts[0]}", *between, f"{self.column}>={cuts[-1]}")
        if self.level < 0:
            return self.levels.names
        named = self.levels.names[self.level]
        rest = self.levels.names[1 - self.level] if len(self.levels.names) == 2 else f"not {named}"
        return (rest, named) if self.operator == "=" else (named, rest)

    def spell(self, name: str) -> str:
        """One of `names` for a sentence. A bare 1 or yes means nothing without its column."""
        bare = self.levels and (self.levels.binary or self.levels.numeric) and name in self.levels.names
        return f"{self.column}={name}" if bare else name

    def code(self, values: pd.Series) -> NDArray[np.int64]:
        """Code other values of the column, such as counterfactual ones, as the table's own are coded."""
        if self.levels is None:
            return self._code_numbers(Table(values.to_frame(self.column)).numbers(self.column))
        codes = self.levels.code(values)
        if self.level < 0:
            return codes
        return np.where(codes < 0, -1, (codes == self.level) == (self.operator == "="))

    def groups(self, table: Table) -> Coded:
        """Read the selection as sensitive groups."""
        count = len(self.names)
        if self.levels and not self.operator and self.levels.numeric and count > MAX_NUMBERED_GROUPS:
            low, high = np.quantile([float(name) for name in self.names], [1 / 3, 2 / 3])
            raise InputError(
                f"{self._spread()}: a continuous quantity, not groups. Cut it into bins, as in "
                f'"{self.column}:{low:.2g},{high:.2g}", or write "{self.column}:each" if each number names a group.'
            )
        if count > MAX_GROUPS:
            raise InputError(
                f"'{self.text}' makes {count:,} groups, and the limit is {MAX_GROUPS}. Merge some of them."
            )
        return Coded(self.code(table.frame[self.column]), self.names)

    def classes(self, table: Table) -> Coded:
        """Read the selection as labels or predictions. Of two classes, code 1 is the positive one."""
        codes = self.code(table.frame[self.column])
        if self.levels is None:
            return Coded(codes, self.names)
        levels = codes if self.level < 0 else self.levels.code(table.frame[self.column])
        if self.operator != ":" and (strays := self.levels.strays(levels)).any():
            raise InputError(
                f"Column '{self.column}' holds '{self.levels.names[levels[strays][0]]}' in {table.locate(strays)}, "
                f'unlike the other rows. Correct it, or write "{self.column}:each" if it is a class.'
            )
        if self.level < 0:
            self._check_classes(self.levels)
        elif gaps := self.levels.gaps():
            codes[np.isin(levels, gaps)] = -1
        return Coded(codes, self.names)

    def holds(self, table: Table) -> NDArray[np.bool_]:
        """Read the selection as a condition on rows."""
        if len(self.names) != 2 or (self.levels and self.level < 0 and not self.levels.binary):
            raise InputError(f"'{self.text}' is not a condition. Write one such as \"{self.column}=VALUE\".")
        return self.code(table.frame[self.column]) == 1

    def _code_numbers(self, numbers: NDArray[np.float64]) -> NDArray[np.int64]:
        if self.operator in _COMPARISONS:
            codes = _COMPARISONS[self.operator][0](numbers, self.cuts[0])
        else:
            codes = np.digitize(numbers, self.cuts)
        return np.where(np.isnan(numbers), -1, codes).astype(np.int64)

    def _check_classes(self, levels: Levels) -> None:
        if levels.numeric and not all(float(name).is_integer() for name in levels.names):
            raise InputError(f'{self._spread()}, not labels. Give a threshold, as in "{self.column}>0.5".')
        if len(levels.names) > MAX_CLASSES:
            raise InputError(f"'{self.text}' makes {len(levels.names):,} classes, and the limit is {MAX_CLASSES:,}.")
        if not levels.binary and len(levels.names) - len(levels.gaps()) <= 2:
            raise InputError(
                f"Column '{self.column}' holds {listing(levels.names)}. "
                f'Say which value is positive, as in "{self.column}={levels.names[-1]}".'
            )

    def _spread(self) -> str:
        first, last = float(self.names[0]), float(self.names[-1])
        return f"Column '{self.column}' holds {len(self.names):,} different values between {first:.3g} and {last:.3g}"


def selects_from(text: str, table: Table) -> bool:
    """Whether the column that a selection names is one of this table's."""
    return table.has(text) or any(table.has(text[: sign.start()]) for sign in _OPERATOR.finditer(text))


def _split(text: str, table: Table) -> tuple[str, str, str]:
    """Cut after the longest start that names a column, since names and values may hold operators too."""
    if table.has(text) or not (signs := list(_OPERATOR.finditer(text))):
        return table.resolve(text), "", ""
    sign = next((sign for sign in reversed(signs) if table.has(text[: sign.start()])), signs[0])
    return table.resolve(text[: sign.start()].strip()), sign[0].replace("==", "="), text[sign.end() :].strip()


def _parse_cuts(text: str, sign: str, operand: str) -> tuple[float, ...]:
    try:
        cuts = tuple(map(float, operand.split(",") if sign == ":" else [operand]))
    except ValueError:
        cuts = (np.nan,)
    if not np.isfinite(cuts).all() or (np.diff(cuts) <= 0).any():
        wanted = "rising numbers, as in age:40,60" if sign == ":" else "a number, as in score>0.5"
        raise InputError(f"In '{text}': '{sign}' must be followed by {wanted}.")
    return cuts

"""SEL: how a user picks labels, predictions or groups from a table.

`Smiling` is a column, `color>0.5` a comparison, `gender=female` a value, `region=N,S` any of several values,
`findings has Fluid` one of the values that a cell lists, and `age:40,60` bins. A comparison or bins may
have dates in place of numbers.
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
from cuvbench.core.tables.cells import NO_VALUE, as_text
from cuvbench.core.tables.levels import Levels

MAX_GROUPS = 200
MAX_CLASSES = 2_000
MAX_NUMBERED_GROUPS = 12
"""A column of more different numbers than this is a measurement, such as an age, unless the user says otherwise."""

_COMPARISONS = {">": (operator.gt, "<="), ">=": (operator.ge, "<"), "<": (operator.lt, ">="), "<=": (operator.le, ">")}
_SIGN_WORDS = {"<": "under {}", "<=": "up to {}", ">": "over {}", ">=": "{} or more"}
_DATE_WORDS = {"<": "before {}", "<=": "up to {}", ">": "after {}", ">=": "from {} on"}
_GENERIC_COLUMNS = ("label", "labels", "y", "y_true", "target", "truth", "class", "pred", "prediction", "y_pred")
_KINDS = ("gender", "sex", "race", "ethnicity", "age", "group", "place", "site", "background", "hospital")
"""Columns whose 0 and 1 are two kinds, and not a no and a yes."""
_OPERATOR = re.compile(r"(?=([<>!=]=|[<>=:]|(?i:\shas\s)))")  # overlapping, since a name may end in > or =
_EPOCH, _SECOND = pd.Timestamp(0, tz="UTC").as_unit("s"), pd.Timedelta(seconds=1).as_unit("s")


class Coded(NamedTuple):
    codes: NDArray[np.int64]
    """Each row's position in `names`, or -1 where it has no value."""
    names: tuple[str, ...]

    def occupied(self) -> "Coded":
        """Without the names that no row has."""
        return self.only(self.sizes > 0)

    @property
    def sizes(self) -> NDArray[np.int64]:
        return np.bincount(self.codes + 1, minlength=len(self.names) + 1)[1:]

    def only(self, present: NDArray[np.bool_]) -> "Coded":
        """With these names alone. The rows of the others have no value."""
        if present.all():
            return self
        renumbered = np.append(np.where(present, np.cumsum(present) - 1, -1), -1)[self.codes]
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
    chosen: tuple[int, ...] = ()
    """Which of them `=`, `!=` or `has` picks."""
    operand: str = ""
    dated: bool = False
    """Whether the cuts are dates, as `as_dates` counts them."""

    @classmethod
    def parse(cls, text: str, table: Table, also: Sequence[str] = ()) -> Self:
        """`also` are values that may follow `=` though the column lacks them, as a class that is never predicted."""
        column, sign, operand = split_selection(text, table)
        if sign in _COMPARISONS or (sign == ":" and operand != "each"):
            cuts, dated = _parse_cuts(text, sign, operand)
            selection = cls(text, column, sign, cuts, dated=dated)
            selection._numbers(table)
            return selection
        selection = cls(text, column, sign, levels=(levels := Levels.of(table.frame[column])))
        if not levels.names:
            raise InputError(f"Column '{column}' of {table.name} is empty.")
        if sign in ("", ":"):
            return selection
        if levels.find(operand) < 0 and operand.casefold() in map(str.casefold, also):
            levels = replace(levels, names=(*levels.names, operand))
        chosen = _choose(text, column, levels, sign, operand)
        return replace(selection, operator=sign.replace("==", "="), levels=levels, chosen=chosen, operand=operand)

    @property
    def names(self) -> tuple[str, ...]:
        """What each code stands for."""
        if self.levels is None:
            cuts = self._spelled_cuts
            first, last = self._end_signs
            between = [f"{low}<={self.column}<{high}" for low, high in pairwise(cuts)]
            return (f"{self.column}{first}{cuts[0]}", *between, f"{self.column}{last}{cuts[-1]}")
        if not self.chosen:
            return self.levels.names
        if self.operator == "has":
            return f"no {self.operand}", self.operand
        named = " or ".join(self.levels.names[level] for level in self.chosen)
        rest = self.others[0] if len(self.levels.names) == 2 and self.others else f"not {named}"
        if len(self.chosen) > 1:
            rest = " or ".join(self.others) if 0 < len(self.others) <= len(self.chosen) else f"not ({named})"
        return (rest, named) if self.operator == "=" else (named, rest)

    @property
    def others(self) -> list[str]:
        """The column's values that are not picked."""
        names = self.levels.names if self.levels else ()
        return [name for level, name in enumerate(names) if level not in self.chosen]

    @property
    def negatives(self) -> list[str]:
        """The values that count as the negative class, where that lumps several together."""
        if not self.levels or not self.chosen or self.operator == "has":
            return []
        levels = set(self.chosen) if self.operator == "!=" else set(range(len(self.levels.names))) - set(self.chosen)
        names = [self.levels.names[level] for level in sorted(levels - set(self._gaps))]
        return names if len(names) > 1 else []

    @property
    def _gaps(self) -> list[int]:
        return [level for level in self.levels.gaps() if level not in self.chosen] if self.levels else []

    def spell(self, name: str) -> str:
        """One of `names` in plain words. A bare 1 or yes means nothing without its column."""
        if name not in self.names:
            return name
        if self.levels is None:
            cuts, at = self._spelled_cuts, self.names.index(name)
            if 0 < at < len(cuts):
                return f"{self.column} {cuts[at - 1]} to {cuts[at]}"
            words = _DATE_WORDS if self.dated else _SIGN_WORDS
            end = -1 if at else 0
            return f"{self.column} {words[self._end_signs[end]].format(cuts[end])}"
        if self.levels.binary and name in self.levels.names:
            positive = name == self.levels.names[1]
            if self.column.casefold() in _GENERIC_COLUMNS:
                return "positive" if positive else "negative"
            if self.column.casefold().rpartition("_")[2] in _KINDS:
                return f"{self.column} {name}"
            return self.column if positive else f"not {self.column}"
        return f"{self.column} {name}" if self.levels.numeric else name

    def contents(self, table: Table) -> dict[str, str]:
        """For bins or a comparison, the values that fall into each: all of a few, and otherwise their range."""
        if not self.cuts:
            return {}
        numbers = np.unique(self._numbers(table))
        found = {}
        for name, rows in Coded(self._code_numbers(numbers), self.names).occupied().masks().items():
            own = numbers[rows]
            digits = 3 if (own % 1).any() and np.abs(own).max() < 100 else 10
            shown = [spell_number(number, self.dated, digits) for number in (own if len(own) <= 5 else own[[0, -1]])]
            found[name] = (", " if len(own) <= 5 else " to ").join(shown)
        return found

    def holds_codes(self, table: Table) -> bool:
        """Whether it cuts a column of whole numbers, among which one may stand for "not known"."""
        return bool(self.cuts) and not self.dated and not np.nansum(self._numbers(table) % 1)

    def code(self, values: pd.Series) -> NDArray[np.int64]:
        """Code other values of the column, such as counterfactual ones, as the table's own are coded."""
        if self.levels is None:
            return self._code_numbers(self._numbers(Table(values.to_frame(self.column))))
        codes = self.levels.code(values)
        if not self.chosen:
            return codes
        return np.where(codes < 0, -1, np.isin(codes, self.chosen) != (self.operator == "!="))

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
        levels = self.levels.code(table.frame[self.column]) if self.chosen else codes
        if self.operator != ":" and (strays := self.levels.strays(levels)).any():
            raise InputError(
                f"Column '{self.column}' holds '{self.levels.names[levels[strays][0]]}' in {table.locate(strays)}, "
                f'unlike the other rows. Correct it, or write "{self.column}:each" if it is a class.'
            )
        if not self.chosen:
            self._check_classes(self.levels)
        codes[np.isin(levels, self._gaps)] = -1
        kept = np.ones(len(self.names), bool) if self.chosen else ~np.isin(np.arange(len(self.names)), self._gaps)
        return Coded(codes, self.names).only(kept)

    def condition(self, table: Table) -> NDArray[np.int64]:
        """Read the selection as a condition: 1 where it holds, 0 where it does not, and -1 where the cell is empty."""
        if len(self.names) != 2 or (self.levels and not self.chosen and not self.levels.binary):
            raise InputError(f"'{self.text}' is not a condition. Write one such as \"{self.column}=VALUE\".")
        return self.code(table.frame[self.column])

    @property
    def _spelled_cuts(self) -> list[str]:
        return [spell_number(cut, self.dated) for cut in self.cuts]

    @property
    def _end_signs(self) -> tuple[str, str]:
        """Those of the first name and of the last."""
        return (_COMPARISONS[self.operator][1], self.operator) if self.operator in _COMPARISONS else ("<", ">=")

    def _numbers(self, table: Table) -> NDArray[np.float64]:
        if not self.dated:
            return table.numbers(self.column)
        dates, unreadable = as_dates(table.frame[self.column])
        if unreadable.any():
            raise InputError(
                f"Column '{self.column}' must hold dates, but has '{table.text(self.column)[unreadable].iloc[0]}' "
                f"({table.locate(unreadable)}). Write dates such as 2024-12-31, or leave the cell empty."
            )
        return dates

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


def as_dates(cells: pd.Series) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """ISO dates and times as seconds since 1970 in UTC, NaN where there is none, and the cells that hold other text."""
    text = as_text(cells)
    dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    unreadable = dates.isna() & text.notna() & ~text.str.lower().isin(NO_VALUE)
    return ((dates - _EPOCH) / _SECOND).to_numpy(np.float64), unreadable.to_numpy()


def spell_number(number: float, dated: bool, digits: int = 10) -> str:
    if dated:
        return str(np.datetime_as_string(np.datetime64(int(number), "s"), unit="auto"))
    return f"{number:z.{digits}g}"


def column_of(text: str, table: Table) -> str:
    return split_selection(text, table)[0]


def selects_from(text: str, table: Table) -> bool:
    """Whether the column that a selection names is one of this table's."""
    return table.has(text) or any(table.has(text[: sign.start()]) for sign in _OPERATOR.finditer(text))


def split_selection(text: str, table: Table) -> tuple[str, str, str]:
    """The column, sign and operand. The longest start that names a column counts, since names may hold signs too."""
    if table.has(text) or not (signs := list(_OPERATOR.finditer(text))):
        return table.resolve(text), "", ""
    sign = next((sign for sign in reversed(signs) if table.has(text[: sign.start()])), signs[0])
    return table.resolve(text[: sign.start()].strip()), sign[1].strip().lower(), text[sign.end(1) :].strip()


def _choose(text: str, column: str, levels: Levels, sign: str, operand: str) -> tuple[int, ...]:
    """The values that follow `=`, `!=` or `has`. A value may itself hold a comma, so the whole is tried first."""
    parts = [part.strip() for part in operand.split(",")]
    is_list = len(parts) > 1 and all(levels.find(part) >= 0 for part in parts)
    whole = levels.find(operand) >= 0 or (sign == "has" and levels.holding(operand))
    values = [operand] if whole and not (levels.numeric and is_list) else parts
    chosen = set()
    for value in values:
        level, holding = levels.find(value), set(levels.holding(value))
        lists = sorted(holding - {level} - set(map(levels.find, values)))
        if lists and sign in ("=", "!="):
            raise InputError(
                f"In '{text}': some cells of '{column}' list several values, such as '{levels.names[lists[0]]}'. Write "
                f'"{column} has {value}" for every cell that includes it, '
                f'or "{column}=={value}" for those with nothing else.'
            )
        if not (found := ({level} - {-1}) | (holding if sign == "has" else set())):
            raise InputError(f"In '{text}': column '{column}' never holds '{value}', only {listing(levels.names)}.")
        chosen |= found
    return tuple(sorted(chosen))


def _parse_cuts(text: str, sign: str, operand: str) -> tuple[tuple[float, ...], bool]:
    """The cuts, and whether they are dates."""
    parts = operand.split(",") if sign == ":" else [operand]
    try:
        cuts, dated = tuple(map(float, parts)), False
    except ValueError:
        cuts, dated = tuple(as_dates(pd.Series(parts))[0].tolist()), True
    if not np.isfinite(cuts).all() or (np.diff(cuts) <= 0).any():
        wanted = "rising numbers, as in age:40,60" if sign == ":" else "a number, as in score>0.5"
        raise InputError(f"In '{text}': '{sign}' must be followed by {wanted}. Dates are written as 2024-12-31.")
    return cuts, dated

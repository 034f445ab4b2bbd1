"""The different values of a column, with spellings of one value (`Male` and `male`, `1` and `1.0`) made one."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cuvbench.core.tables.cells import NO_VALUE, as_numbers, as_text

BINARY = (("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"))
"""Pairs whose second value is known to be the positive one."""

_ALPHABET = 10


@dataclass(frozen=True)
class Levels:
    names: tuple[str, ...]
    numeric: bool = False
    binary: bool = False
    cased: bool = False
    """Whether letter case tells values apart, as it does for the letters of an alphabet."""

    @classmethod
    def of(cls, values: pd.Series) -> Self:
        spellings = pd.Series(as_text(values).value_counts().index)
        words = spellings[~spellings.str.lower().isin(NO_VALUE)]
        numbers, unreadable = as_numbers(words)
        # 007 is a name, not the number 7.
        if len(words) and not unreadable.any() and not words.str.match(r"0\d").any():
            names = tuple(as_text(pd.Series(np.unique(numbers + 0.0))))
            pair = next((pair for pair in BINARY if set(names) <= set(pair)), None)
            return cls(pair or names, numeric=True, binary=pair is not None)
        spelled = {word.casefold(): word for word in reversed(words.tolist())}
        if spelled and (pair := next((pair for pair in BINARY if set(spelled) <= set(pair)), None)):
            return cls(tuple(spelled.get(word, word) for word in pair), binary=True)
        cased = len(spellings) >= _ALPHABET and bool((spellings.str.len() == 1).all())
        commonest = spellings if cased else spellings[~_fold(spellings).duplicated()]
        return cls(tuple(sorted(commonest, key=_naturally)), cased=cased)

    def code(self, values: pd.Series) -> NDArray[np.int64]:
        """Each value's position in `names`, or -1."""
        codes, distinct = pd.factorize(values)
        positions = pd.Index(self._keys(pd.Series(self.names))).get_indexer(self._keys(pd.Series(distinct)))
        return np.append(positions, -1)[codes].astype(np.int64)

    def find(self, value: str) -> int:
        return int(self.code(pd.Series([value]))[0])

    def gaps(self) -> list[int]:
        """The positions of words such as NA beside at most two other values: as classes, they mean no value."""
        gaps = [position for position, name in enumerate(self.names) if name.lower() in NO_VALUE]
        return gaps if len(self.names) - len(gaps) == 2 else [p for p in gaps if self.names[p].lower() == "nan"]

    def strays(self, codes: NDArray[np.int64]) -> NDArray[np.bool_]:
        """The very few cells that hold other text among numbers, or among yes and no, such as `#DIV/0!`."""
        names = pd.Series(self.names)
        text = as_numbers(names)[1] & ~names.str.lower().isin([word for pair in BINARY for word in pair]).to_numpy()
        strays = np.append(text, False)[codes]
        return strays & (strays.sum() <= min(len(codes) / 10, max(2, len(codes) / 50)))

    def _keys(self, values: pd.Series) -> pd.Series:
        text = as_text(values)
        if self.numeric:
            return pd.Series(as_numbers(text)[0])
        return text if self.cased else _fold(text)


def _fold(text: pd.Series) -> pd.Series:
    """Without what a reader would not notice: letter case, how an accent is encoded, spacing, and a full stop."""
    plain = text.str.normalize("NFKC").str.lower().str.replace(r"[\s\x00-\x1f]+", " ", regex=True)
    return plain.str.strip().str.removesuffix(".")


def _naturally(name: str) -> list[str | int]:
    """A sort key that puts 3-9 before 10-19."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d{1,18})", name.casefold()))]

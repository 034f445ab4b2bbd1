"""`--explore`: the conditions that the table's columns and the images offer, and the slices that they make."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cuvbench.auditing.evidence import Subject
from cuvbench.auditing.rows import AuditedRows
from cuvbench.core.errors import InputError, clipped, listing
from cuvbench.core.results.audit import Slice
from cuvbench.core.results.pictures import Strip
from cuvbench.core.selection import MAX_NUMBERED_GROUPS, Coded, Selection, column_of
from cuvbench.core.tables.cells import as_numbers, as_text
from cuvbench.core.tables.levels import Levels
from cuvbench.core.tables.table import Table
from cuvbench.evaluation.metrics.ranking import Scored
from cuvbench.evaluation.predictions import Predictions
from cuvbench.evaluation.slices import Condition, FoundSlice, find_slices
from cuvbench.evaluation.tally import Integers

_QUANTILES = (0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)  # from each end
_MOST_VALUES, _FEWEST_ROWS, _SHOWN = 100, 20, 8
_GIVES_AWAY = 0.98
_ANSWER_WORDS = {"pred", "preds", "predicted", "prediction", "logit", "prob", "proba", "probability", "correct"}

Show = Callable[[Integers, list[str]], Strip]
"""Draws these audited rows' images, with their captions."""


@dataclass
class Explorer:
    audited: AuditedRows
    measured: pd.DataFrame | None = None
    """What was measured on each audited image."""
    show: Show | None = None
    notes: list[str] = field(default_factory=list)

    def slices(self, subjects: Sequence[Subject], answers: Collection[str], alpha: float, seed: int) -> list[Slice]:
        """`answers` are the columns that hold what a model said."""
        audited, table = self.audited, self.audited.table
        for name, cells in self.measured.items() if self.measured is not None else ():
            table = table.with_column(str(name), cells)
        named = [audited.label.column, *(one.column.column for one in audited.groupings if one.column)]
        people = table.person_columns(audited.options.cluster, named)
        skipped = {
            *answers,
            *people,
            *table.conflicting,
            table.split_column(),
            table.file_column(audited.options.image_column),
        }
        texts, conditions, revealing = list[str](), list[Condition](), list[str]()
        for column in sorted(set(table.frame.columns) - skipped, key=str.casefold):
            offered = dict(self._conditions(table, column))
            repeats = (_gives_away(table, column, offered, one.predictions) for one in subjects)
            if offered and column not in named and (_named_like(column, answers) or any(repeats)):
                revealing.append(column)
            else:
                texts, conditions = [*texts, *offered], [*conditions, *offered.values()]
        if revealing:
            self.notes.append(
                f"These columns seem to hold a model's answers, so they were not searched: {listing(revealing)}."
            )
        return [
            self._slice(subject, [_readable(texts[at], table) for at in one.conditions], one)
            for subject in subjects
            for one in find_slices(subject.predictions, conditions, alpha, seed)
        ]

    def _conditions(self, table: Table, column: str) -> Iterator[tuple[str, Condition]]:
        """Each common value, or for a quantity both sides of several thresholds."""
        cells, label = table.frame[column], self.audited.label
        if column == label.column and (label.operator not in ("", ":") or label.cuts):
            codes = self.audited.labels.codes.astype(np.int16)
            yield from ((text, Condition(codes, code, code)) for code, text in enumerate(_sides(label)))
            return
        numbers, unreadable = as_numbers(cells)
        known = numbers[~np.isnan(numbers)]
        quantity = len(np.unique(known)) > MAX_NUMBERED_GROUPS
        if quantity and not unreadable.any() and column != label.column:
            quantiles = np.quantile(known, [*_QUANTILES, *(1 - share for share in _QUANTILES)], method="lower")
            digits = 2 - int(np.floor(np.log10(np.ptp(quantiles) or 1)))
            cuts = np.unique(quantiles.round(max(digits, 0)))
            codes = np.where(np.isnan(numbers), -1, np.digitize(numbers, cuts)).astype(np.int16)
            for at, cut in enumerate(cuts):
                yield f"{column}<{cut:z.10g}", Condition(codes, 0, at)
                yield f"{column}>={cut:z.10g}", Condition(codes, at + 1, len(cuts))
        elif quantity and unreadable.any() and unreadable.mean() < 0.5:
            stray = clipped(table.text(column)[unreadable].iloc[0], 40)
            self.notes.append(
                f"'{column}' was not searched: it holds '{stray}' among its numbers ({table.locate(unreadable)})."
            )
        elif len(counts := as_text(cells).value_counts()) and counts.iloc[0] >= _FEWEST_ROWS:
            coded = Coded((levels := Levels.of(cells)).code(cells), levels.names)
            common = coded.only(coded.sizes >= max(_FEWEST_ROWS, np.sort(coded.sizes)[-_MOST_VALUES:][0]))
            codes = common.codes.astype(np.int16)
            yield from ((f"{column}={name}", Condition(codes, code, code)) for code, name in enumerate(common.names))

    def _slice(self, subject: Subject, where: list[Selection], found: FoundSlice) -> Slice:
        predictions, spell = subject.predictions, self.audited.label.spell
        inside, outside = predictions.take(found.rows), predictions.take(~found.rows & predictions.answered)
        wrong = np.flatnonzero(found.rows & ~predictions.correct)[:_SHOWN]
        names = list(map(spell, predictions.names))
        captions = [f"called {names[predictions.classes[row]]}" for row in wrong]
        return Slice(
            model=subject.name,
            where=[selection.text for selection in where],
            words=" and ".join(map(_in_words, where)),
            count=len(inside.labels),
            accuracy=inside.correct.mean(),
            confirmed_accuracy=found.confirmed_accuracy,
            elsewhere=outside.correct.mean(),
            p_value=found.p_value,
            mistakes=self.show and self.show(wrong, captions),
        )


def _sides(label: Selection) -> Sequence[str]:
    """The label's classes as conditions. Bins in the middle, and lists, cannot be written as one."""
    if label.cuts:
        return label.names if len(label.cuts) == 1 else ()
    both = [f"{label.column}!={label.operand}", f"{label.column}={label.operand}"]
    return {"=": both, "!=": both[::-1]}.get(label.operator, ())


def _named_like(column: str, answers: Collection[str]) -> bool:
    """Another version of a model errs where this one does, which would be the first slice and say nothing."""
    stems = {re.sub(r"[\d.]+", "", name) for name in answers}
    return re.sub(r"[\d.]+", "", column) in stems or bool(_ANSWER_WORDS & set(re.split(r"[^a-z]+", column.lower())))


def _gives_away(table: Table, column: str, offered: dict[str, Condition], predictions: Predictions) -> bool:
    """Whether a column holds the model's answer or its score under another name, mistakes and all."""
    if next(iter(offered)).startswith(f"{column}<"):
        numbers = np.nan_to_num(as_numbers(table.frame[column])[0])
        order = np.argsort(numbers)
        area = Scored(numbers[order], predictions.classes[order] == 1).auroc().value
        return area is not None and min(area, 1 - area) < (1 - _GIVES_AWAY) * (~predictions.correct).mean()
    codes = next(iter(offered.values())).codes
    said, width = predictions.classes + 1, len(predictions.names) + 1
    counts = np.bincount((codes + 1).astype(np.int64) * width + said, minlength=(codes.max() + 2) * width).reshape(
        -1, width
    )
    return bool(
        len(said) - counts.max(axis=1).sum()
        < (1 - _GIVES_AWAY) * min((~predictions.correct).sum(), len(said) - counts.sum(axis=0).max())
    )


def _readable(text: str, table: Table) -> Selection:
    """Where cells list several values, `=` asks whether `==` or `has` is meant."""
    try:
        return Selection.parse(text, table)
    except InputError:
        column = column_of(text, table)
        return Selection.parse(f"{column}={text[len(column) :]}", table)


def _in_words(selection: Selection) -> str:
    words = selection.spell(selection.names[1])
    plain = selection.column in words or words in ("positive", "negative")
    return words if plain else f"{selection.column} {words}"

"""What the audited models answered: the evidence that an audit weighs, and how it is read from a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuvbench.auditing.groupings import Grouping
from cuvbench.auditing.join import Join
from cuvbench.auditing.rows import AuditedRows
from cuvbench.auditing.threshold import choose_threshold
from cuvbench.core.errors import InputError, listing
from cuvbench.core.metric_registry import METRICS
from cuvbench.core.results.audit import Curve, EditQuality, EffectRow, Explanation, ModelCard
from cuvbench.core.results.pictures import Strip
from cuvbench.core.results.verdict import Size
from cuvbench.core.selection import Coded, Selection, column_of
from cuvbench.core.tables import Table
from cuvbench.core.tables.levels import code_names
from cuvbench.evaluation.intervals import Estimate
from cuvbench.evaluation.predictions import Change, Pairs, Predictions
from cuvbench.evaluation.tally import Floats, Integers, Mask

_MOST_UNMATCHED = 0.02
_LEAST_ORDER = 0.99  # of the pairs of a positive and a negative prediction, which leaves room for rounding


class UngroupedTest(NamedTuple):
    """Without groups: what other images' surroundings, or edits of an attribute, do to a model's answers."""

    metric: str
    estimate: Estimate
    sentence: str
    shown: bool = False
    lacking: float = 0.0
    """The share of images that could not be swapped, in the label where that is largest."""
    attribute: str | None = None
    effects: Sequence[EffectRow] = ()
    size: Size | None = None


@dataclass
class Subject:
    """One model under audit."""

    card: ModelCard
    predictions: Predictions
    unlabelled: Integers
    """What it predicted for the rows without a label, or -1."""
    notes: list[str] = field(default_factory=list)
    pairs: dict[str, Pairs] = field(default_factory=dict)
    """By sensitive column."""
    changes: list[Change] = field(default_factory=list)
    ungrouped: dict[str, UngroupedTest] = field(default_factory=dict)
    """By metric."""

    @property
    def name(self) -> str:
        return self.card.name


@dataclass
class Evidence:
    subjects: list[Subject]
    edits: dict[str, EditQuality] = field(default_factory=dict)
    """By sensitive column."""
    explanations: list[Explanation] = field(default_factory=list)
    sweeps: list[Curve] = field(default_factory=list)
    flips: dict[tuple[str, str], list[Strip]] = field(default_factory=dict)
    examples: dict[str, dict[str, list[Strip]]] = field(default_factory=dict)
    poor_edits: dict[str, str] = field(default_factory=dict)
    """By attribute, why a sweep or a change of it was not used."""
    images_hash: str | None = None
    readings: list[str] = field(default_factory=list)
    """Notes for the first screen."""
    notes: list[str] = field(default_factory=list)


def read_subjects(audited: AuditedRows, scores: Sequence[str], join: Join | None) -> list[Subject]:
    predictions, has_label = audited.options.prediction, audited.has_label
    if predictions and scores and len(scores) != len(predictions):
        raise InputError('Give one --score for each --prediction, in order: --prediction "score>0.5" --score score.')
    if scores and len(audited.labels.names) != 2:
        raise InputError(f"--score needs two classes, and '{audited.label.text}' has {len(audited.labels.names)}.")

    def holder(text: str, table: Table) -> Table:
        found = join.holder(text, table) if join else table
        column = column_of(text, found)
        if audited.labelled and column == audited.label.column and (found is table or (join and column in join.extra)):
            others = f" {join.other.name} has {listing(join.other.frame.columns)}." if join else ""
            raise InputError(
                f"Column '{column}' is given as both the label and the model's answer, so it would be audited against "
                f"itself. Name the model's own column.{others}"
            )
        return found

    if target := audited.options.target_fpr:
        return [_at_target(audited, text, holder(text, audited.chosen), target) for text in dict.fromkeys(scores)]
    subjects = []
    for position, text in enumerate(predictions):
        table = holder(text, audited.chosen)
        declining = audited.options.may_decline
        coded, notes = read_predictions(text, table, audited if audited.labelled else None, has_label & (not declining))
        known, rule = coded.take(has_label), f"Read from '{text}' in {table.name}."
        card = ModelCard(name=text, hash=hash_predictions(known), hashed="predictions", decision_rule=rule)
        values = _read_scores(scores[position], holder(scores[position], audited.table), known) if scores else None
        if values is not None and not _orders(values, known.codes, audited.groupings):
            raise InputError(
                f"The score '{scores[position]}' does not order the predictions '{text}': images that are predicted "
                "negative score as high as those predicted positive. It may be the confidence in whichever class was "
                "predicted. Give the positive class's own score, or leave out --score."
            )
        subjects.append(
            Subject(card, audited.predictions(known, values, may_decline=declining), coded.codes[~has_label], notes)
        )
    return subjects


def _at_target(audited: AuditedRows, column: str, table: Table, target: float) -> Subject:
    scores, has_label, declining = table.numbers(column), audited.has_label, audited.options.may_decline
    if (missing := np.isnan(scores) & has_label).any() and not declining:
        raise _missing(column, table, missing)
    threshold = choose_threshold(column, scores[has_label], audited.labels.codes == 1, target)
    codes = np.where(np.isnan(scores), -1, scores > threshold)
    known = Coded(codes[has_label], audited.labels.names)
    rule = (
        f"The answer is positive where '{column}' is above {threshold:.6g}, which gives all groups together a "
        f"false-positive rate of at most {METRICS['false_positive_rate'].words(target)}. "
        "All figures are for that threshold."
    )
    card = ModelCard(
        name=column, hash=hash_predictions(known), hashed="predictions", decision_rule=rule, threshold=threshold
    )
    return Subject(
        card, audited.predictions(known, scores[has_label], may_decline=declining), codes[~has_label], [rule]
    )


def read_predictions(
    text: str, table: Table, audited: AuditedRows | None, needed: Mask | bool = True
) -> tuple[Coded, list[str]]:
    """Return predictions in the label's codes, and what the reader should know of how they were matched."""
    selection = Selection.parse(text, table, also=audited.labels.names if audited else ())
    notes = []
    if selection.negatives:
        notes.append(f"In '{text}', these count as negative: {listing(selection.negatives, 8)}.")
    if audited is None:
        coded = selection.classes(table)
    elif len(names := audited.labels.names) == 2 or not selection.levels or selection.chosen:
        coded = Coded(selection.classes(table).codes, names)
        worded = len(names) > 2 and not audited.label.cuts and not _are_positions(names)
        if len(selection.classes(table).names) != len(names) or worded:
            raise _mismatch(selection, audited)
    else:
        coded = _match_by_name(selection, audited, table)
        if extra := coded.names[len(names) :]:
            notes.append(f"'{text}' predicts classes that no label has: {listing(extra, 5)}.")
    if (missing := (coded.codes < 0) & needed).any():
        raise _missing(selection.column, table, missing)
    return coded, notes


def hash_predictions(predictions: Coded) -> str:
    return sha256(predictions.codes.astype("<i8").tobytes()).hexdigest()


def _match_by_name(selection: Selection, audited: AuditedRows, table: Table) -> Coded:
    """For more than two classes. Bins have no names of a model's, so a prediction may count them instead."""
    assert selection.levels
    labels, own = audited.labels, selection.code(table.frame[selection.column])
    gaps = selection.levels.gaps()
    if not selection.operator and (selection.levels.binary or len(selection.names) - len(gaps) <= 2):
        raise _mismatch(selection, audited)
    if audited.label.cuts and len(selection.names) == len(labels.names) and _are_positions(selection.names):
        return Coded(own, labels.names)
    places = np.append(code_names(selection.names, labels.names), -1)
    extra = [code for code in range(len(selection.names)) if places[code] < 0 and code not in gaps]
    # One class under two spellings, or numbers that count from 0 in one column and from 1 in the other.
    strange, unpredicted = np.isin(own, extra).mean(), ~np.isin(labels.codes, places)
    if strange > 0.5 or min(strange, unpredicted.mean()) > _MOST_UNMATCHED:
        selection.classes(table)  # scores have a message of their own
        raise _mismatch(selection, audited)
    places[extra] = len(labels.names) + np.arange(len(extra))
    return Coded(places[own], (*labels.names, *(selection.names[code] for code in extra)))


def _are_positions(names: Sequence[str]) -> bool:
    return any(list(names) == [str(first + at) for at in range(len(names))] for first in (0, 1))


def _orders(scores: Floats, predicted: Integers, groupings: Sequence[Grouping]) -> bool:
    """Whether a threshold on the scores gives the predictions, or else one threshold for each group does."""

    def ordered(rows: Mask) -> bool:
        low, high = scores[rows & (predicted == 0)], scores[rows & (predicted == 1)]
        if not len(low) or not len(high) or (low.max() <= high.min() and low.min() < high.max()):
            return True
        return bool(np.searchsorted(np.sort(low), high).mean() / len(low) >= _LEAST_ORDER)

    return ordered(np.ones(len(scores), bool)) or any(
        all(map(ordered, one.groups.masks().values())) for one in groupings
    )


def _read_scores(column: str, table: Table, predicted: Coded) -> NDArray[np.float64]:
    scores = np.where(predicted.codes < 0, np.nan, table.numbers(column))
    if (missing := np.isnan(scores) & (predicted.codes >= 0)).any():
        raise _missing(column, table, missing)
    return scores


def _missing(column: str, table: Table, missing: NDArray[np.bool_]) -> InputError:
    files = f" ({listing(table.text(name)[missing], 5)})" if (name := table.file_column()) else ""
    return InputError(
        f"Column '{column}' has no value in {table.locate(missing)}{files}. Fill them in: "
        "leaving out the images that a model failed on could hide a gap. If it declined them, add --may-decline."
    )


def _mismatch(selection: Selection, audited: AuditedRows) -> InputError:
    label, names = audited.label, audited.labels.names
    unpredicted = [name for name, at in zip(names, code_names(names, selection.names), strict=True) if at < 0]
    advice = f'Use the same classes in both, or reduce each to two, as in "{selection.column}=VALUE".'
    if label.levels and len(selection.names) <= 2 < len(names) and 0 < len(unpredicted) < len(names):
        advice += (
            f" If {unpredicted[0]} means that the label is not known, add --missing {label.column}={unpredicted[0]}. "
            f'If it is a class that the model never predicts, write "{selection.column}:each".'
        )
    return InputError(
        f"The prediction '{selection.text}' has the classes {listing(selection.names, 6)}, but the label "
        f"'{label.text}' has {listing(names, 6)}. {advice}"
    )

"""What the audited models answered: the evidence that an audit weighs, and how it is read from a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256

import numpy as np
from numpy.typing import NDArray

from cuvbench.auditing.join import Join
from cuvbench.auditing.rows import AuditedRows
from cuvbench.core.errors import InputError, listing
from cuvbench.core.results.audit import Curve, EditQuality, ModelCard
from cuvbench.core.results.pictures import Strip
from cuvbench.core.selection import Coded, Selection, selects_from
from cuvbench.core.tables import Table
from cuvbench.evaluation.predictions import Change, Pairs, Predictions


@dataclass
class Subject:
    """One model under audit."""

    card: ModelCard
    predictions: Predictions
    notes: list[str] = field(default_factory=list)
    pairs: dict[str, Pairs] = field(default_factory=dict)
    """By sensitive column."""
    changes: list[Change] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.card.name


@dataclass
class Evidence:
    subjects: list[Subject]
    edits: dict[str, EditQuality] = field(default_factory=dict)
    """By sensitive column."""
    sweeps: list[Curve] = field(default_factory=list)
    flips: dict[tuple[str, str], list[Strip]] = field(default_factory=dict)
    images_hash: str | None = None
    notes: list[str] = field(default_factory=list)


def read_subjects(
    audited: AuditedRows, predictions: Sequence[str], scores: Sequence[str], join: Join | None
) -> list[Subject]:
    if scores and len(scores) != len(predictions):
        raise InputError('Give one --score for each --prediction, in order: --prediction "score>0.5" --score score.')
    if scores and len(audited.labels.names) != 2:
        raise InputError(f"--score needs two classes, and '{audited.label.text}' has {len(audited.labels.names)}.")
    joined = join and join.aligned(audited.table)

    def holder(text: str) -> Table:
        return joined if joined and selects_from(text, joined) else audited.table

    subjects = []
    for position, text in enumerate(predictions):
        coded, notes = read_predictions(text, holder(text), audited.label)
        rule = f"'{text}' in {holder(text).name}."
        card = ModelCard(
            name=text, hash=hash_predictions(coded), hashed="predictions", decision_rule=f"Read from {rule}"
        )
        values = _read_scores(scores[position], holder(scores[position])) if scores else None
        subjects.append(Subject(card, audited.predictions(coded, values), notes))
    return subjects


def read_predictions(text: str, table: Table, label: Selection) -> tuple[Coded, list[str]]:
    """Return predictions in the label's codes, and what the reader should know of how they were matched."""
    selection = Selection.parse(text, table, also=label.names)
    if selection.text == label.text:
        raise InputError(f"'{text}' is given as both the label and the prediction.")
    notes = []
    if len(label.names) > 2 and label.levels and selection.levels and selection.level < 0:
        codes, names = _match_by_name(selection, label, table)
        if extra := names[len(label.names) :]:
            notes.append(f"'{text}' predicts classes that no label has: {listing(extra, 5)}.")
    else:
        codes, own = selection.classes(table)
        if len(own) != len(names := label.names):
            raise _mismatch(selection, label)
        if selection.levels and selection.operator == "=" and len(selection.levels.names) > 2:
            others = [name for name in selection.levels.names if name != own[1]]
            notes.append(f"In '{text}', each of these counts as negative: {listing(others, 5)}.")
    if (missing := codes < 0).any():
        raise _missing(selection.column, table, missing)
    return Coded(codes, names), notes


def hash_predictions(predictions: Coded) -> str:
    return sha256(predictions.codes.astype("<i8").tobytes()).hexdigest()


def _match_by_name(selection: Selection, label: Selection, table: Table) -> Coded:
    own = selection.code(table.frame[selection.column])
    _, first = np.unique(own, return_index=True)
    places = np.full(len(selection.names) + 1, -1)
    places[own[first]] = label.code(table.frame[selection.column].iloc[first])
    gaps = selection.levels.gaps() if selection.levels else []
    extra = [code for code in own[first] if code >= 0 and places[code] < 0 and code not in gaps]
    if np.isin(own, extra).mean() > 0.5:
        selection.classes(table)  # scores have a message of their own
        raise _mismatch(selection, label)
    places[extra] = len(label.names) + np.arange(len(extra))
    return Coded(places[own], (*label.names, *(selection.names[code] for code in extra)))


def _read_scores(column: str, table: Table) -> NDArray[np.float64]:
    scores = table.numbers(column)
    if (missing := np.isnan(scores)).any():
        raise _missing(column, table, missing)
    return scores


def _missing(column: str, table: Table, missing: NDArray[np.bool_]) -> InputError:
    files = f" ({listing(table.text(name)[missing], 5)})" if (name := table.file_column()) else ""
    return InputError(
        f"Column '{column}' has no value in {table.locate(missing)}{files}. Fill them in: "
        "leaving out the images that a model failed on could hide a gap."
    )


def _mismatch(selection: Selection, label: Selection) -> InputError:
    return InputError(
        f"The prediction '{selection.text}' has the classes {listing(selection.names, 6)}, but the label "
        f"'{label.text}' has {listing(label.names, 6)}. Use the same classes in both, or reduce each to two, as in "
        f'"{selection.column}=VALUE" or "{selection.column}>0.5".'
    )

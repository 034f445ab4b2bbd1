"""What is audited: a model's answers on the audited rows, here read from columns of a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256

import numpy as np
from numpy.typing import NDArray

from cuvbench.bench.audit.cases import Cases
from cuvbench.bench.audit.join import Join
from cuvbench.core.audit import ModelCard
from cuvbench.core.errors import InputError, listing
from cuvbench.core.selection import Coded, Selection, selects_from
from cuvbench.core.tables import Table


@dataclass(frozen=True)
class Subject:
    card: ModelCard
    predictions: Coded
    """Coded like the labels. After their classes come any that only the model has."""
    scores: NDArray[np.float64] | None = None
    """Higher for the positive class of two. With more classes, the predicted one's probability."""
    notes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.card.name


def read_subjects(cases: Cases, predictions: Sequence[str], scores: Sequence[str], join: Join | None) -> list[Subject]:
    if scores and len(scores) != len(predictions):
        raise InputError('Give one --score for each --prediction, in order: --prediction "score>0.5" --score score.')
    if scores and len(cases.labels.names) != 2:
        raise InputError(f"--score needs two classes, and '{cases.label.text}' has {len(cases.labels.names)}.")
    joined = join and join.aligned(cases.table)

    def holder(text: str) -> Table:
        return joined if joined and selects_from(text, joined) else cases.table

    subjects = []
    for position, text in enumerate(predictions):
        coded, notes = read_predictions(text, holder(text), cases.label)
        rule = f"'{text}' in {holder(text).name}."
        card = ModelCard(
            name=text, hash=hash_predictions(coded), hashed="predictions", decision_rule=f"Read from {rule}"
        )
        values = _read_scores(scores[position], holder(scores[position])) if scores else None
        subjects.append(Subject(card, coded, values, notes))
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

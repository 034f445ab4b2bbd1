"""The audit's folder, in which an earlier result never looks like the current one."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from cuvbench.auditing.evidence import Subject
from cuvbench.auditing.rows import AuditedRows
from cuvbench.auditing.spec import AuditSpec
from cuvbench.core.folders import check_out, mark_outdated
from cuvbench.core.selection import column_of
from cuvbench.core.tables.files import write_table
from cuvbench.core.tables.table import Table

KIND = "audit"
RESULT, PAGE, SUMMARY, JUNIT = "audit.json", "audit.html", "audit.md", "junit.xml"
PREDICTIONS, MEASURED, EDITS = "predictions.csv", "measured.csv", "edit_answers.csv"
FILES = (RESULT, PAGE, SUMMARY, JUNIT)


def check_writable(out: Path, inputs: Sequence[str | Path], spec: AuditSpec) -> None:
    edits = spec.generator or spec.counterfactuals is not None
    tables = [
        name for name, written in ((PREDICTIONS, spec.model), (MEASURED, spec.explore), (EDITS, edits)) if written
    ]
    check_out(out, KIND, writes=[*FILES, *tables], inputs=inputs)


def retire_verdict(out: Path, kind: str = KIND) -> None:
    """Rename an earlier result to `*.outdated` before the options are known. What may be an input stays."""
    mark_outdated(out, kind, [out / PREDICTIONS, out / MEASURED, *out.glob("*.onnx")])


def write_predictions(audited: AuditedRows, subjects: Sequence[Subject], folder: Path) -> None:
    """Write each image's answers beside its label and groups, so that they can be audited again without the model."""
    table, options = audited.table, audited.options
    selected = [column_of(text, table) for text in (*options.label, *options.sensitive, *options.within)]
    columns = [table.file_column(options.image_column), *selected, *table.person_columns(options.person, selected)]
    answers = {}
    for subject in subjects:
        suffix = f"_{subject.name}" if len(subjects) > 1 else ""
        answers[f"prediction{suffix}"] = np.array([*subject.predictions.names, ""])[subject.predictions.classes]
        if subject.predictions.scored:
            answers[f"score{suffix}"] = np.asarray(subject.predictions.scores)
    kept = table.frame[list(dict.fromkeys(filter(None, columns)))]
    kept = kept.rename(columns={name: f"data_{name}" for name in answers})
    write_table(pd.concat([kept, pd.DataFrame(answers)], axis=1), folder / PREDICTIONS)


def write_edits(audited: AuditedRows, subjects: Sequence[Subject], folder: Path) -> None:
    """Write each model's answer on each edit, and on what the edit is held against."""
    column, tables = audited.table.file_column(audited.options.image_column), []
    for subject in subjects:
        names = np.array([*subject.predictions.names, ""])
        for attribute, pairs in subject.pairs.items():
            rows, groups = pairs.sources, np.array(pairs.groups)
            image = (
                {column: audited.table.text(column).to_numpy()[rows]} if column else {"row": audited.positions[rows]}
            )
            own = {
                "model": subject.name,
                "attribute": attribute,
                "from": groups[pairs.origins],
                "to": groups[pairs.targets],
            }
            for prefix, answers in (("", pairs.after), ("control_", pairs.placebo)):
                if answers:
                    own[f"{prefix}prediction"] = names[answers.classes]
                    own[f"{prefix}score"] = answers.scores if subject.predictions.scored else np.nan
            tables.append(pd.DataFrame(image | own))
    if tables:
        write_table(pd.concat(tables, ignore_index=True), folder / EDITS)


def with_image_names(measured: pd.DataFrame, table: Table, image_column: str | None) -> pd.DataFrame:
    """What --explore measured on the images of `table`, in the form that --join can bring into another audit."""
    if column := table.file_column(image_column):
        return measured.set_axis(table.frame[column]).reset_index()
    return measured.reset_index(names="row")

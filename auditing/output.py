"""The audit's folder, in which an earlier result never looks like the current one."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from cuvbench.auditing.evidence import Subject
from cuvbench.auditing.rows import AuditedRows
from cuvbench.core.errors import InputError
from cuvbench.core.folders import check_out, claim_out
from cuvbench.core.results.audit import AUDIT_FORMAT
from cuvbench.core.tables import write_table

KIND = "audit"
FILES = RESULT, PAGE, PREDICTIONS = "audit.json", "audit.html", "predictions.csv"


@contextmanager
def superseding(out: Path | None, inputs: Iterable[object]) -> Iterator[None]:
    """Rename earlier results to `*.outdated` now, and remove them once the block has ended without an error."""
    if out is None:
        yield
        return
    check_out(out, KIND)
    read = {Path(source).expanduser().resolve() for source in inputs if isinstance(source, str | Path)}
    earlier = [out / name for name in FILES if (out / name).resolve() not in read]
    for path in filter(Path.exists, earlier):
        path.replace(f"{path}.outdated")
    yield
    for path in earlier:
        Path(f"{path}.outdated").unlink(missing_ok=True)


def claim(out: Path) -> None:
    claim_out(out, KIND, AUDIT_FORMAT)


def write_predictions(audited: AuditedRows, subjects: Sequence[Subject], image_column: str | None, out: Path) -> None:
    """Write each image's answers beside its label and groups, so that they can be audited again without the model."""
    table = audited.table
    if table.path and table.path.resolve() == (out / PREDICTIONS).resolve():
        raise InputError(f"The data is {out / PREDICTIONS}, which this audit would replace. Give --out another folder.")
    selections = [audited.label, *(grouping.selection for grouping in audited.groupings if grouping.selection)]
    columns = [table.file_column(image_column), *(selection.column for selection in selections), audited.cluster]
    answers = {}
    for subject in subjects:
        suffix = f"_{subject.name}" if len(subjects) > 1 else ""
        answers[f"prediction{suffix}"] = np.array(subject.predictions.names)[subject.predictions.classes]
        answers[f"score{suffix}"] = np.asarray(subject.predictions.scores)
    kept = table.frame[list(dict.fromkeys(filter(None, columns)))]
    kept = kept.rename(columns={name: f"data_{name}" for name in answers})
    write_table(pd.concat([kept, pd.DataFrame(answers)], axis=1), out / PREDICTIONS)

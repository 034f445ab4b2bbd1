"""`cuvbench.audit`: a verdict on a model that was trained elsewhere."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cuvbench.auditing import output
from cuvbench.auditing.advice import conclude
from cuvbench.auditing.changed import ChangedSet
from cuvbench.auditing.evidence import Evidence, read_predictions, read_subjects
from cuvbench.auditing.exploring import Explorer
from cuvbench.auditing.gate import Gate
from cuvbench.auditing.join import Join
from cuvbench.auditing.options import with_keywords_of
from cuvbench.auditing.pairs import pair_columns
from cuvbench.auditing.phrases import read_phrases
from cuvbench.auditing.recoding import recode
from cuvbench.auditing.result import Question, assemble
from cuvbench.auditing.rows import read_rows, rows_in_split
from cuvbench.auditing.spec import TABLES, AuditSpec
from cuvbench.core.folders import mark_outdated, rebuilding
from cuvbench.core.metric_registry import ALPHA
from cuvbench.core.results.audit import AUDIT_FORMAT, Audit
from cuvbench.core.selection import column_of, selects_from
from cuvbench.core.tables.files import Source, read_tables, write_table
from cuvbench.core.tables.table import PERSON_COLUMNS, Table
from cuvbench.reports.audit.handover import write_junit, write_summary
from cuvbench.reports.audit.page import write_audit_page

if TYPE_CHECKING:
    from cuvbench.auditing.inference import Location


@with_keywords_of(AuditSpec)
def audit(data: Source, **options: Any) -> Audit:
    """Audit predictions in a table, or models on the table's images, and write the result to `out` if it is given.

    The keywords are the options of `cuvbench audit`. Beyond those: tables may be DataFrames; limits may be
    dictionaries; a model may be an `nn.Module` or a function, and several may be named in a dictionary; and `images`
    may hold one N×C×H×W image for each row of `data`, in place of files.

    This model finds every woman's smile, and misses every fifth man's:

    >>> table = pd.DataFrame({"gender": ["female", "male"] * 500, "smiling": [1, 1, 0, 0] * 250})
    >>> table["predicted"] = [1, 1, 0, 0] * 200 + [1, 0, 0, 0] * 50
    >>> result = cuvbench.audit(table, label="smiling", prediction="predicted", sensitive="gender", max={"eo": 0.05})
    >>> result.passed, round(result.metric("eo").value, 2)
    (False, 0.2)
    """
    options["data"] = data
    inputs = [options[name] for name in TABLES if isinstance(options.get(name), str | Path)]
    if isinstance(out := options.get("out"), str | PathLike):  # first, lest a refused option leave a pass standing
        mark_outdated(Path(out).expanduser(), output.KIND, inputs)
    spec = AuditSpec.parse(options)
    folder = None if spec.out is None else Path(spec.out).expanduser()
    if folder:
        output.check_writable(folder, inputs, spec)
    examined = examine(spec)
    if folder:
        with rebuilding(folder, output.KIND, AUDIT_FORMAT, inputs=inputs) as draft:
            examined.write(draft)
    return examined.result


@dataclass(frozen=True)
class Examined:
    """An audit's result, with what only its files need."""

    result: Audit
    question: Question
    measured: pd.DataFrame | None

    def write(self, folder: Path) -> None:
        audited, subjects = self.question.audited, self.question.evidence.subjects
        if audited.options.model:
            output.write_predictions(audited, subjects, folder)
            output.write_edits(audited, subjects, folder)
        if self.measured is not None:
            write_table(self.measured, folder / output.MEASURED)
        write_audit_page(self.result, folder / output.PAGE)
        write_summary(self.result, folder / output.SUMMARY)
        write_junit(self.result, folder / output.JUNIT)
        (folder / output.RESULT).write_text(self.result.model_dump_json(indent=2), encoding="utf-8")


def examine(spec: AuditSpec) -> Examined:
    gate, notes = Gate.parse(spec.max, spec.min, spec.max_worse, spec.inconclusive), list[str]()
    read = read_tables({name: spec.given[name] for name in TABLES if name in spec.given}, sheet=spec.sheet)
    supplied = read.pop("counterfactuals", None)
    tables = dict(zip(read, recode(list(read.values()), spec.missing, spec.blank, notes), strict=True))
    joined = _join(tables["data"], tables["join"], spec, notes) if "join" in tables else None
    if spec.describe:
        read_phrases(spec.words)  # a file that cannot be read is refused before any model runs
    inference, location, readings = None, None, list[str]()
    unmeasured = asks_for_skin_tone([*spec.sensitive, *spec.within], list(tables.values()))
    has_images = spec.explore and (
        spec.describe or spec.images is not None or tables["data"].file_column(spec.image_column)
    )
    if spec.model or unmeasured or has_images:
        from cuvbench.auditing.inference import Inference, Location, with_measured_skin_tone

        location = Location(len(read["data"]), spec)
        if unmeasured:
            rows = rows_in_split(tables["data"], "all" if spec.where else spec.split)
            tables["data"], readings = with_measured_skin_tone(tables["data"], rows, location)
        if spec.model:
            thorough = spec.sweeps or any(limit.metric in ("f_avg", "f_max") for limit in gate.limits)
            inference = Inference(location, spec, thorough)

    questions = []
    for own in spec.by_label():
        audited = read_rows(tables["data"], own, joined, inference.seen if inference else None)
        for limit in gate.limits:
            limit.groupings(audited)  # a mistyped column is refused before any model runs
        second = ChangedSet.of(tables["changed"], audited) if "changed" in tables else None
        if inference:
            evidence = inference.gather(audited, supplied, second)
        else:
            evidence = Evidence(read_subjects(audited, own.score, joined))
            if second:
                for subject in evidence.subjects:
                    subject.changes = second.changes(read_predictions(subject.name, second.table, audited)[0])
        evidence.notes += notes
        evidence.readings += readings
        questions.append(Question(audited, evidence))

    result = assemble(read["data"], questions, gate, str(spec.against) if spec.against else None, spec.seed)
    measured = _explore(result, questions, spec, location) if spec.explore else None
    if inference:
        from cuvbench.repairing.command import repair_command

        for card in result.models:
            card.repair = repair_command(spec, inference.loaded[card.name], dict(spec.model)[card.name])
    conclude(result)
    return Examined(result, questions[-1], measured)


def _join(data: Table, second: Table, spec: AuditSpec, notes: list[str]) -> Join:
    joined = Join.of(data, second, spec.image_column)
    others = [*spec.label, *spec.sensitive, *spec.where, *spec.within, *spec.box_columns, *PERSON_COLUMNS]
    others += [*spec.cluster, *pair_columns(second, ())]
    if spec.generator or spec.swap or spec.explore or spec.counterfactuals is not None:
        others += joined.extra
    joined.check_use([*spec.prediction, *spec.score], others, spec.matched_only, notes)
    return joined


def asks_for_skin_tone(selections: list[str], tables: list[Table]) -> bool:
    """Whether a selection names `skin_tone`, and no table has that column."""
    measured = Table(pd.DataFrame(columns=["skin_tone"]))
    return any(
        selects_from(text, measured) and not any(selects_from(text, table) for table in tables) for text in selections
    )


def _explore(
    result: Audit, questions: list[Question], spec: AuditSpec, location: "Location | None"
) -> pd.DataFrame | None:
    """Give the result its slices, and return what was measured on the images, if they are at hand."""
    every = [question.audited for question in questions]  # the labels differ only in which rows have one
    table = every[0].chosen.take(np.any([one.has_label for one in every], axis=0))
    explorer = Explorer(not spec.no_images)
    if location:
        from cuvbench.auditing.inference import explorer_of

        explorer = explorer_of(table, np.unique(np.concatenate([one.positions for one in every])), location, spec)
    columns = [column_of(text, table) for text in (*spec.prediction, *spec.score) if selects_from(text, table)]
    for question in questions:
        subjects = [subject for subject in question.evidence.subjects if subject.name != result.against]
        alpha = ALPHA / len(questions) / len(subjects)
        result.slices += explorer.slices(question.audited, subjects, columns, alpha, spec.seed)
    result.slices.sort(key=lambda one: one.accuracy)
    result.notes += explorer.all_notes()
    result.explored, result.unsearched = True, list(explorer.unsearched)
    if location and explorer.measured is None:
        result.unsearched.append("the images themselves")
    if explorer.measured is None:
        return None
    return output.with_image_names(explorer.measured, table, spec.image_column)

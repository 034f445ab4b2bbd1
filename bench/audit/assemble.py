"""From models' answers to the audit's result."""

from dataclasses import asdict
from datetime import UTC, datetime
from hashlib import file_digest, sha256
from importlib.metadata import version

import numpy as np

from cuvbench.bench.audit.cases import Cases
from cuvbench.bench.audit.consistency import Consistency
from cuvbench.bench.audit.evidence import Evidence
from cuvbench.bench.audit.gate import Gate
from cuvbench.bench.audit.measures import Comparison, measure_share, why_uninformative
from cuvbench.bench.audit.scores import ScoreAudit
from cuvbench.bench.audit.standings import measure_drops, rank_models
from cuvbench.bench.audit.subjects import Subject
from cuvbench.bench.audit.verdict import reach_verdict
from cuvbench.core.audit import METRICS, Audit, DataCard, Metric, Rows
from cuvbench.core.errors import listing
from cuvbench.core.tables import Table


def assemble(whole: Table, cases: Cases, evidence: Evidence, gate: Gate, seed: int = 0) -> Audit:
    subjects = evidence.subjects
    audit = Audit(
        version=version("cuvbench"),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        data=_describe_data(whole, cases, evidence),
        models=[subject.card for subject in subjects],
        not_tested=_not_tested(cases, evidence),
        notes=[*cases.notes, *evidence.notes, *(note for subject in subjects for note in subject.notes)],
        edits=[twins.edits for twins in evidence.twins.values()],
        changes=list(dict.fromkeys(change.attribute for change in evidence.changes)),
        standings=rank_models(cases, subjects, evidence.changes),
        curves=evidence.sweeps,
        flips=evidence.flips,
        rows=Rows(
            labels=cases.labels.codes,
            predictions={subject.name: subject.predictions.codes for subject in subjects},
            groups={grouping.name: grouping.groups for grouping in cases.groupings},
        ),
    )
    for subject in subjects:
        _add_model(audit, cases, subject, evidence, gate, seed)
    audit.passed = all(check.passed for check in audit.limits)
    return audit


def _add_model(audit: Audit, cases: Cases, subject: Subject, evidence: Evidence, gate: Gate, seed: int) -> None:
    scores = None
    if subject.scores is not None and len(subject.predictions.names) == 2:
        scores = ScoreAudit(cases, subject.name, subject.scores)
    overall = {
        "accuracy": measure_share(subject.predictions.codes == cases.labels.codes, cases.clusters),
        **(scores.measures() if scores else {}),
        **measure_drops(cases, subject, evidence.changes),
    }
    measures, comparisons, causes = {}, [], []
    for grouping in cases.groupings:
        comparisons.append(comparison := Comparison(cases, subject, grouping))
        measures[grouping.name] = found = overall | comparison.measures(seed)
        groups = comparison.groups()
        if scores:
            audit.curves += scores.describe(grouping, groups)
        if twins := evidence.twins.get(grouping.name):
            consistency = Consistency(cases, subject, grouping, twins)
            found |= consistency.measures()
            audit.directions += consistency.directions()
            causes.append(consistency.cause)
        audit.groups += groups
        audit.metrics += [
            Metric(model=subject.name, sensitive=grouping.name, metric=name, **asdict(found[name].estimate))
            for name in METRICS
            if name in found
        ]
    uninformative = why_uninformative(cases, subject)
    audit.verdicts.append(reach_verdict(subject.name, comparisons, cases.label, uninformative, causes))
    audit.limits += gate.check(subject.name, measures, cases.groupings, uninformative, len(cases))


def _describe_data(whole: Table, cases: Cases, evidence: Evidence) -> DataCard:
    if whole.path:
        with whole.path.open("rb") as file:
            digest = file_digest(file, "sha256")
    else:
        digest = sha256(whole.frame.to_csv(index=False, lineterminator="\n").encode())
    return DataCard(
        name=whole.name,
        hash=digest.hexdigest(),
        images_hash=evidence.images_hash,
        rows=len(whole),
        audited=len(cases),
        chosen=cases.chosen,
        left_out=cases.left_out,
        label=cases.label.text,
        classes=list(cases.labels.names),
        cluster=cases.cluster,
        clusters=None if cases.clusters is None else np.count_nonzero(np.bincount(cases.clusters)),
    )


def _not_tested(cases: Cases, evidence: Evidence) -> list[str]:
    columns = [grouping.name for grouping in cases.groupings if grouping.selection]
    tested = [name for name, twins in evidence.twins.items() if not (twins.edits.withheld or twins.withheld)]
    untested = []
    if open_columns := [column for column in columns if column not in tested]:
        untested.append(
            f"The cause. Gaps, or their absence, do not show whether the model reacts to {' or '.join(open_columns)} "
            "itself. That takes good counterfactuals: the same images with only that changed."
        )
    untested.append(f"Groups other than those by {listing(columns)}, and images unlike the audited ones.")
    untested.append("Whether the labels themselves are right, and fair to every group.")
    if cases.clusters is None:
        untested.append("Whether some images show the same person. If so, the intervals are too narrow.")
    return untested

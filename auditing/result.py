"""From models' answers to the audit's result."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from hashlib import file_digest, sha256
from importlib.metadata import version

import numpy as np

from cuvbench.auditing.evidence import Evidence
from cuvbench.auditing.gate import Gate
from cuvbench.auditing.rows import AuditedRows
from cuvbench.auditing.verdict import reach_verdict
from cuvbench.core.errors import listing
from cuvbench.core.metric_registry import position
from cuvbench.core.results.audit import Audit, Curve, DataCard, DirectionRow, Group, Measurement, Rows
from cuvbench.core.tables import Table
from cuvbench.evaluation.classifier_scores import ClassifierScores
from cuvbench.evaluation.metrics.fairnet import fairnet_table
from cuvbench.evaluation.metrics.groups import GROUP_RATES


def assemble(whole: Table, audited: AuditedRows, evidence: Evidence, gate: Gate, seed: int = 0) -> Audit:
    subjects = evidence.subjects
    audit = Audit(
        version=version("cuvbench"),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        data=_describe_data(whole, audited, evidence),
        models=[subject.card for subject in subjects],
        not_tested=_not_tested(audited, evidence),
        notes=[*audited.notes, *evidence.notes, *(note for subject in subjects for note in subject.notes)],
        edits=list(evidence.edits.values()),
        changes=list(dict.fromkeys(change.attribute for subject in subjects for change in subject.changes)),
        curves=evidence.sweeps,
        flips=evidence.flips,
        rows=Rows(
            labels=audited.labels.codes,
            predictions={subject.name: subject.predictions.classes for subject in subjects},
            groups={grouping.name: grouping.groups for grouping in audited.groupings},
        ),
    )
    groups, values = {grouping.name: grouping.groups for grouping in audited.groupings}, {}
    for subject in subjects:
        model, scores = (
            subject.name,
            ClassifierScores(subject.predictions, groups, subject.pairs, subject.changes, seed),
        )
        for grouping in audited.groupings:
            audit.metrics += _measurements(model, grouping.name, scores)
            audit.groups += _groups(model, grouping.name, scores)
            audit.curves += _curves(model, grouping.name, scores) if grouping.selection else []
        audit.directions += _directions(model, scores)
        audit.verdicts.append(reach_verdict(model, scores, audited, evidence.edits))
        audit.limits += gate.check(model, scores, audited)
        values[model] = scores.values()
    audit.standings = fairnet_table(values)
    audit.passed = all(check.passed for check in audit.limits)
    return audit


def _measurements(model: str, column: str, scores: ClassifierScores) -> Iterator[Measurement]:
    for name, estimate in sorted(scores.metrics[column].items(), key=lambda item: position(item[0])):
        numbers = {part: getattr(estimate, part) for part in ("value", "low", "high", "noise_floor", "p_value", "note")}
        yield Measurement(model=model, sensitive=column, metric=name, **numbers)


def _groups(model: str, column: str, scores: ClassifierScores) -> Iterator[Group]:
    rates, scored = scores.rates[column], scores.scored_groups(column)
    entry = partial(Group, model=model, sensitive=column)
    for name, own in rates.in_each_group().items():
        lacks = "positives" if "true_positive_rate" not in own else "negatives"
        note = "rates of a positive class need two classes" if len(own) == 1 else f"it has no {lacks}"
        known = own | {key: one for key, one in (scored[name].metrics() if scored else {}).items() if not one.note}
        yield entry(
            group=name,
            count=rates.sizes[name],
            **{metric: estimate.value for metric, estimate in known.items()},
            intervals={metric: (estimate.low, estimate.high) for metric, estimate in known.items()},
            note=note if len(own) < len(GROUP_RATES) else None,
        )
    if rates.ungrouped:
        yield entry(group=None, count=rates.ungrouped, note="no group: these take no part in the gaps")


def _curves(model: str, column: str, scores: ClassifierScores) -> Iterator[Curve]:
    if lines := scores.gaps_by_threshold(column):
        yield Curve(model=model, kind="threshold", subject=column, lines=lines)
    if scores.scored and scores.scored.are_probabilities:
        lines = {name: scored.reliability().tolist() for name, scored in scores.scored_groups(column).items()}
        yield Curve(model=model, kind="calibration", subject=column, lines=lines)


def _directions(model: str, scores: ClassifierScores) -> Iterator[DirectionRow]:
    for column, consistency in scores.consistency.items():
        for source, target, images, kept, change in consistency.directions():
            yield DirectionRow(
                model=model,
                sensitive=column,
                source=source,
                target=target,
                count=images,
                consistency=kept.value,
                low=kept.low,
                high=kept.high,
                score_change=change.value,
                score_change_low=change.low,
                score_change_high=change.high,
            )


def _describe_data(whole: Table, audited: AuditedRows, evidence: Evidence) -> DataCard:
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
        audited=len(audited),
        chosen=audited.chosen,
        left_out=audited.left_out,
        label=audited.label.text,
        classes=list(audited.labels.names),
        cluster=audited.cluster,
        clusters=None if audited.clusters is None else np.count_nonzero(np.bincount(audited.clusters)),
    )


def _not_tested(audited: AuditedRows, evidence: Evidence) -> list[str]:
    columns = [grouping.name for grouping in audited.groupings if grouping.selection]
    tested = [name for name in evidence.edits if not any(one.pairs[name].withheld for one in evidence.subjects)]
    untested = []
    if open_columns := [column for column in columns if column not in tested]:
        untested.append(
            f"The cause. Gaps, or their absence, do not show whether the model reacts to {' or '.join(open_columns)} "
            "itself. That takes good counterfactuals: the same images with only that changed."
        )
    untested.append(f"Groups other than those by {listing(columns)}, and images unlike the audited ones.")
    untested.append("Whether the labels themselves are right, and fair to every group.")
    if audited.clusters is None:
        untested.append("Whether some images show the same person. If so, the intervals are too narrow.")
    return untested

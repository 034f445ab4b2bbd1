"""From models' answers to the audit's result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from importlib.metadata import version
from typing import Any

from cuvbench.auditing.cause import effect_rows
from cuvbench.auditing.comparison import ModelComparison
from cuvbench.auditing.evidence import Evidence, Subject
from cuvbench.auditing.gate import Gate
from cuvbench.auditing.groupings import Grouping
from cuvbench.auditing.left_out import with_left_out
from cuvbench.auditing.rows import AuditedRows
from cuvbench.auditing.ungrouped_verdict import verdict_without_groups
from cuvbench.auditing.verdict import reach_verdict
from cuvbench.core.errors import listing
from cuvbench.core.folders import checksum
from cuvbench.core.metric_registry import ALPHA, EFFECT, position
from cuvbench.core.results.audit import Audit, Curve, DataCard, DirectionRow, Group, Measurement, Rows
from cuvbench.core.selection import Selection
from cuvbench.core.tables import Table
from cuvbench.evaluation.classifier_scores import ClassifierScores
from cuvbench.evaluation.differences import PairedScores
from cuvbench.evaluation.intervals import Estimate
from cuvbench.evaluation.metrics.fairnet import fairnet_table
from cuvbench.evaluation.people import are_pairs, count_people


@dataclass(frozen=True)
class Question:
    """One label, and the models that answer it."""

    audited: AuditedRows
    evidence: Evidence


def assemble(whole: Table, questions: Sequence[Question], gate: Gate, against: str | None, seed: int = 0) -> Audit:
    """The labels share one chance of a false alarm."""
    audited, evidence = questions[0].audited, questions[0].evidence
    audit = Audit(
        version=version("cuvbench"),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        data=_describe_data(whole, audited, evidence),
        models=[subject.card for one in questions for subject in one.evidence.subjects],
        against=against,
        not_tested=_not_tested(audited, evidence),
        notes=list(dict.fromkeys(note for one in questions for note in (*one.audited.notes, *one.evidence.notes))),
        edits=list(evidence.edits.values()),
        changes=list(dict.fromkeys(change.attribute for subject in evidence.subjects for change in subject.changes)),
        explanations=evidence.explanations,
        curves=evidence.sweeps,
        flips=evidence.flips,
        examples=evidence.examples,
    )
    if poor := evidence.poor_edits:
        audit.notes.append(
            f"Some edits of {listing(poor)} are too poor for a sweep or for the accuracy on changed images, and were "
            f"left out of those. For example, {next(iter(poor.values()))}."
        )
    for question in questions:
        scores = {
            subject.name: _measure(audit, question, subject, ALPHA / len(questions), seed)
            for subject in question.evidence.subjects
        }
        _compare_and_check(audit, question, scores, gate)
        audit.standings += fairnet_table({model: own.values() for model, own in scores.items()})
    audit.data.readings = list(dict.fromkeys(audit.data.readings))
    audit.passed = all(check.passed for check in audit.limits)
    return audit


def _measure(audit: Audit, question: Question, subject: Subject, alpha: float, seed: int) -> ClassifierScores:
    audited, model = question.audited, subject.name
    groups = {grouping.name: grouping.groups for grouping in audited.groupings}
    strata = {grouping.name: grouping.strata for grouping in audited.groupings}
    contents = {one.name: one.selection.contents(audited.table) for one in audited.groupings if one.selection}
    pairs = subject.pairs if groups else {}
    scores = ClassifierScores(subject.predictions, groups, pairs, subject.changes, seed, strata)
    subject.card.label, subject.card.left_out = next(iter(audited.options.label), None), audited.left_out
    own = subject.predictions
    audit.rows[model] = Rows(labels=own.labels, predictions=own.classes, groups=groups, clusters=own.clusters)
    audit.data.readings += [*question.evidence.readings, *_readings(audited, subject)]
    if not audited.groupings:
        _measure_without_groups(audit, subject, scores)
        return scores
    for grouping in audited.groupings:
        audit.metrics += _measurements(model, grouping, scores, audited.label)
        audit.groups += _groups(model, grouping, scores, contents.get(grouping.name, {}))
        audit.curves += (
            _curves(model, grouping.name, scores, bool(audited.options.target_fpr)) if grouping.selection else []
        )
    audit.directions += _directions(model, scores)
    audit.effects += effect_rows(model, scores, audited.label)
    verdict = reach_verdict(model, scores, audited, alpha)
    audit.verdicts.append(with_left_out(verdict, subject.predictions, audited, alpha))
    return scores


def _measure_without_groups(audit: Audit, subject: Subject, scores: ClassifierScores) -> None:
    audit.metrics += [_measurement(subject.name, None, name, estimate) for name, estimate in scores.overall.items()]
    for name, test in subject.ungrouped.items():
        scores.overall[name] = test.estimate
        audit.metrics.append(_measurement(subject.name, test.attribute, name, test.estimate))
        audit.effects += test.effects
    audit.verdicts.append(verdict_without_groups(subject))


def _compare_and_check(audit: Audit, question: Question, scores: dict[str, ClassifierScores], gate: Gate) -> None:
    """Unless the user names another, the models are set against the first."""
    subjects, audited = question.evidence.subjects, question.audited
    reference = next(subject for subject in subjects if audit.against in (None, subject.name))
    for subject in (subject for subject in subjects if subject.name != audit.against):
        comparison = None
        if subject is not reference:
            paired = PairedScores(scores[subject.name], scores[reference.name])
            comparison = ModelComparison(subject, reference, paired, audited, ALPHA / (len(subjects) - 1))
            audit.comparisons += comparison.records()
            verdict = next(one for one in audit.verdicts if one.model == subject.name)
            verdict.standing = comparison.standing(audit.short_names)
            audit.ranking.append(f"{verdict.standing.headline} {verdict.standing.detail}".strip())
        audit.limits += gate.check(subject, scores[subject.name], audited, comparison)


def _measurements(model: str, grouping: Grouping, scores: ClassifierScores, label: Selection) -> Iterator[Measurement]:
    column = grouping.name
    for name, estimate in sorted(scores.metrics[column].items(), key=lambda item: position(item[0])):
        entry = _measurement(model, column, name, estimate)
        if name == "worst_group_accuracy" and estimate.value is not None:
            answer, group = scores.rates[column].worst_cell()
            entry.note = f"it is that of the images labelled '{label.spell(answer)}' in '{grouping.spell(group)}'"
        elif name == EFFECT and estimate.value is not None:
            entry.note = scores.consistency[column].effect.estimate(label.spell, grouping.spell).note
        elif entry.note:
            entry.note = grouping.respell(entry.note)
        yield entry


def _measurement(model: str, column: str | None, name: str, estimate: Estimate) -> Measurement:
    numbers = {part: getattr(estimate, part) for part in ("value", "low", "high", "noise_floor", "p_value", "note")}
    return Measurement(model=model, sensitive=column, metric=name, **numbers)


def _groups(model: str, grouping: Grouping, scores: ClassifierScores, contents: dict[str, str]) -> Iterator[Group]:
    """Every group that the table names, compared or not."""
    rates = scores.rates[grouping.name]

    def entry(name: str, count: int, note: str | None, **fields: Any) -> Group:
        known = {"words": grouping.spell(name), "holds": contents.get(name), "left_out": grouping.left_out[name]}
        return Group(model=model, sensitive=grouping.name, group=name, count=count, note=note, **known, **fields)

    for name, own in scores.in_each_group(grouping.name).items():
        note = None
        if len(rates.counts.class_names) > 2:
            note = "rates of a positive class need two classes"
        elif "decline_rate" in own and own["decline_rate"].value == 1:
            note = "the model declined all of its images"
        elif rates.tallies.keys() - own.keys() - {"precision"}:
            note = f"it has no {'positives' if 'true_positive_rate' not in own else 'negatives'}"
        known = {metric: one for metric, one in own.items() if metric in Group.model_fields and one.value is not None}
        intervals = {metric: (one.low, one.high) for metric, one in known.items() if one.low is not None}
        yield entry(
            name, rates.sizes[name], note, intervals=intervals, **{key: one.value for key, one in known.items()}
        )
    yield from (entry(name, count, "smaller than --min-group") for name, count in grouping.excluded.items())
    yield from (entry(name, 0, "none of its rows was audited") for name in grouping.absent)
    if count := grouping.unknown.sum():
        yield Group(
            model=model,
            sensitive=grouping.name,
            group=None,
            count=count,
            note="no group: these take no part in the gaps",
        )


def _readings(audited: AuditedRows, subject: Subject) -> list[str]:
    """What a code for "unknown" would hide behind: values that were lumped together, and who was left out."""
    label, sentences = audited.label, []
    if audited.labelled and label.negatives:
        sentences.append(
            f"In the label, these count as negative: {listing(label.negatives, 8)}. If one means that the label is not "
            f"known, add --missing {label.column}=VALUE."
        )
    sentences += subject.notes
    cut = [grouping.selection for grouping in audited.groupings if grouping.selection]
    for selection in [label, *cut] if audited.labelled else cut:
        if selection.holds_codes(audited.table):
            bins = (f"'{selection.spell(name)}' holds {own}" for name, own in selection.contents(audited.table).items())
            sentences.append(f"Of the values of {selection.column}, {'; '.join(bins)}.")
    for grouping in (grouping for grouping in audited.groupings if grouping.selection):
        for reason in (reason for reason in audited.left_out if reason.startswith("without")):
            left_out = ((grouping.spell(name), own.get(reason)) for name, own in grouping.left_out.items())
            counts = [f"{count:,} of '{name}'" for name, count in left_out if count]
            if counts:
                sentences.append(f"By {grouping.title}, the rows {reason} are {listing(counts, 8)}.")
    return sentences


def _curves(model: str, column: str, scores: ClassifierScores, at_target: bool) -> Iterator[Curve]:
    if at_target or are_pairs(scores.predictions.clusters):
        trades = {name: own.error_trade() for name, own in scores.scored_groups(column).items()}
        lines = {name: [(x, y, y, y) for x, y in points] for name, points in trades.items() if points}
        rates = {name: scores.in_each_group(column)[name] for name in lines}
        marks = {
            name: (own["false_positive_rate"].value, own["false_negative_rate"].value) for name, own in rates.items()
        }
        if lines:
            yield Curve(model=model, kind="errors", subject=column, lines=lines, marks=marks)
    elif lines := scores.gaps_by_threshold(column):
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
    digest = (
        checksum(whole.path)
        if whole.path
        else sha256(whole.frame.to_csv(index=False, lineterminator="\n").encode()).hexdigest()
    )
    return DataCard(
        name=whole.name,
        hash=digest,
        images_hash=evidence.images_hash,
        rows=len(whole),
        audited=len(audited),
        chosen=audited.description,
        left_out=audited.left_out,
        label=next(iter(audited.options.label), None),
        classes=list(audited.labels.names),
        cluster=audited.cluster,
        clusters=None if audited.clusters is None else count_people(audited.clusters),
        pairs=are_pairs(audited.clusters),
        harmful=audited.options.harmful,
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
    groups = f"Groups other than those by {listing(columns)}" if columns else "Any gap between groups"
    untested.append(f"{groups}, and images unlike the audited ones.")
    if audited.labelled:
        untested.append("Whether the labels themselves are right, and fair to every group.")
    if audited.clusters is None:
        untested.append("Whether some images show the same person. If so, the intervals are too narrow.")
    return untested

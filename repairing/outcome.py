"""Whether the new model is better, read off its audit against the first, and what to do next."""

from collections.abc import Iterator

import numpy as np

from cuvbench.core.metric_registry import METRICS
from cuvbench.core.results.audit import Audit
from cuvbench.core.results.repair import BeforeAndAfter, CellChange, RepairOutcome, RepairRecord
from cuvbench.evaluation.classifier_scores import why_uninformative
from cuvbench.evaluation.intervals import estimate_share
from cuvbench.evaluation.predictions import Predictions
from cuvbench.evaluation.tally import Mask
from cuvbench.repairing.refit import Refit
from cuvbench.repairing.spec import REPAIRED, RepairSpec
from cuvbench.repairing.splits import Splits

_PROMISING = 0.05
_FINE_TUNE = "fine-tune the whole network, as the manual's page on repairs shows"


def record_of(audit: Audit, spec: RepairSpec, splits: Splits, refit: Refit) -> RepairRecord:
    """It is better if its worst cell is shown to improve, and its accuracy is not shown to fall by the margin.

    Guessing would meet both against a model that is bad enough, so it must also do better than that.
    """
    columns = [one.name for one in splits.test.columns]
    worsts = [_change(audit, "worst_group_accuracy", column) for column in columns]
    worsts = worsts or [_change(audit, "worst_class_accuracy", None)]
    worst, accuracy = min(worsts, key=lambda one: one.before), _change(audit, "accuracy", next(iter(columns), None))
    rows = audit.rows[REPAIRED]
    outcome: RepairOutcome = "better"
    if worst.low <= 0 or min(one.after for one in worsts) <= worst.before:
        outcome = "not shown"
    elif accuracy.high < -spec.margin:
        outcome = "less accurate"
    elif why_uninformative(Predictions(rows.labels, rows.predictions, tuple(audit.data.classes))):
        outcome = "uninformative"
    cells = list(_cells(audit, splits))
    return RepairRecord(
        outcome=outcome,
        headline=_headline(outcome, worst, accuracy, "worst-served images" if columns else "worst class"),
        sentences=_sentences(cells, accuracy, spec.margin),
        advice=_advice(outcome, audit, spec, splits, worst),
        worst=worst,
        accuracy=accuracy,
        margin=spec.margin,
        cells=cells,
        first=refit.first,
        chosen=refit.chosen,
        tried=refit.tried,
        choice=refit.choice,
        sizes={split: len(getattr(splits, split).rows) for split in ("train", "validation", "test")},
    )


def _change(audit: Audit, metric: str, column: str | None) -> BeforeAndAfter:
    before, after = (audit.metric(metric, model=name, sensitive=column).value for name in (audit.against, REPAIRED))
    found = next(one for one in audit.comparisons if (one.metric, one.sensitive, one.group) == (metric, column, None))
    return BeforeAndAfter(before=before, after=after, low=found.low, high=found.high)


def _cells(audit: Audit, splits: Splits) -> Iterator[CellChange]:
    before, after = audit.rows[audit.against or ""], audit.rows[REPAIRED]
    groups: list[tuple[str | None, str | None, Mask]] = [
        (column.name, column.spell(name), inside)
        for column in splits.test.columns
        for name, inside in after.groups[column.name].occupied().masks().items()
    ]
    for sensitive, group, inside in groups or [(None, None, np.ones(len(after.labels), bool))]:
        for code, label in enumerate(audit.data.classes):
            rows = inside & (after.labels == code)
            clusters = None if after.clusters is None else after.clusters[rows]
            was, now = (own.predictions[rows] == code for own in (before, after))
            shares = [estimate_share(right, clusters) for right in (was, now) if rows.any()]
            yield CellChange(
                sensitive=sensitive,
                group=group,
                label=splits.test.rows.label.spell(label),
                count=rows.sum(),
                before=was.mean(),
                after=now.mean(),
                intervals=[(share.low, share.high) for share in shares],
            )


def _headline(outcome: RepairOutcome, worst: BeforeAndAfter, accuracy: BeforeAndAfter, where: str) -> str:
    if outcome == "better":
        return f"The repair raises the accuracy on the {where} from {_share(worst.before)} to {_share(worst.after)}."
    if outcome == "less accurate":
        cost = _points(accuracy.before - accuracy.after)
        return f"No model was written: the repair helps the {where}, but costs {cost} of accuracy."
    if outcome == "uninformative":
        return "No model was written: the new one serves everyone alike, but is not shown to do better than guessing."
    return f"No model was written: the repair is not shown to help the {where}."


def _sentences(cells: list[CellChange], accuracy: BeforeAndAfter, margin: float) -> list[str]:
    def images(cell: CellChange) -> str:
        return f"the '{cell.label}' images" + (f" of the group '{cell.group}'" if cell.group else "")

    was, now = min(cells, key=lambda one: one.before), min(cells, key=lambda one: one.after)
    sentences = [
        f"The first model did worst on {images(was)}: it got {_share(was.before)} of {was.count:,} right, and the new "
        f"one gets {_share(was.after)}."
    ]
    if now is not was:
        shares = f"{_share(now.after)} where the first had {_share(now.before)}"
        sentences.append(f"The new one does worst on {images(now)}, with {shares}.")
    overall = f"Over all test images, accuracy goes from {_share(accuracy.before)} to {_share(accuracy.after)}"
    if accuracy.high < -margin:
        return [*sentences, f"{overall}, which is surely more than the {_points(margin)} that it may fall."]
    if accuracy.low < -margin:
        return [*sentences, f"{overall}. These images cannot rule out a fall of {_points(-accuracy.low)}."]
    return [*sentences, f"{overall}."]


def _advice(outcome: RepairOutcome, audit: Audit, spec: RepairSpec, splits: Splits, worst: BeforeAndAfter) -> str:
    if outcome == "less accurate":
        return f"If that cost is acceptable, raise --margin. Otherwise, {_FINE_TUNE}."
    if outcome == "uninformative":
        return f"The model's features may say too little of the label. Add images, or {_FINE_TUNE}."
    if outcome == "better":
        if any(check.outcome == "broken" for check in audit.limits):
            return f"model.onnx is better than the first model, but breaks a limit. To go further, {_FINE_TUNE}."
        if not audit.passed:
            return "model.onnx is better than the first model, but is not shown to meet the limits. Audit more images."
        if any(one.model == REPAIRED and one.finding == "differs" for one in audit.verdicts):
            return f"Use model.onnx in the place of the first model. A gap remains; to narrow it, {_FINE_TUNE}."
        return "Use model.onnx in the place of the first model. It takes the same input, and has the same classes."
    if splits.train.empty_cells() and not (spec.generator or spec.swap):
        return "Some group lacks training images of a label. Add some, or have them made with --generator or --swap."
    if worst.after - worst.before >= _PROMISING:
        return "Keep the first model for now. The gain may be real, so repair it again with more test images."
    if not spec.sensitive:
        ways = "--sensitive, if you know the groups" if spec.swap else "--sensitive or --swap"
        return f"Keep the first model. Try {ways}, or {_FINE_TUNE}."
    return f"Keep the first model. If it has a gap, a new last layer does not close it, so {_FINE_TUNE}."


def _share(share: float) -> str:
    return METRICS["accuracy"].figure(share)


def _points(share: float) -> str:
    return METRICS["eo"].words(share)

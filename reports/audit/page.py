"""`audit.html`: a first page for anyone, then the evidence."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from cuvbench.core.metric_registry import describe
from cuvbench.core.results.audit import Audit, Curve, DirectionRow, EditQuality, Group, Measurement, ModelCard
from cuvbench.core.results.pictures import Strip
from cuvbench.reports.audit.cells import count_cell, estimate_cell, metric_grid, number
from cuvbench.reports.audit.summary import first_page
from cuvbench.reports.document import (
    Block,
    Cell,
    Column,
    Finding,
    Gallery,
    Grid,
    Notes,
    Panels,
    Plot,
    Row,
    Section,
    section,
)
from cuvbench.reports.fairnet import FAIRNET, fairnet_grid
from cuvbench.reports.pages import write_document

_MOST_LINES = 8
_RATES = ("accuracy", "base_rate", "selection_rate", "impact_ratio", "true_positive_rate", "false_positive_rate")
_OF_SCORES = ("auroc", "average_precision", "calibration_error")
_AXES = {
    "threshold": ("Gaps by {}, at other thresholds", "threshold on the score", "gap, with its 95% interval"),
    "calibration": ("Calibration by {}", "mean score", "share that is positive"),
    "sweep": ("The score along {}", "value that the attribute is set to", "mean score, with its 95% interval"),
}
_GLOSSARY = [
    "A gap is the largest difference between any two groups in one rate, so a gap of 0.05 is 5 points. With more than "
    "two classes, it is the largest over the classes.",
    "The selection rate is how often the model answers yes. Its gap (DP) can be right when the labels differ too, so "
    "the labels' own gap stands beside it. The ratio is the lowest rate over the highest.",
    "The true-positive rate is how often the model says yes when that is right, and the false-positive rate is how "
    "often it does when that is wrong. The equalized odds gap is the larger of their two gaps.",
    "The interval holds the true value in at least 95 of 100 audits like this one. In the bars, the dot is the value "
    "and the band is the interval.",
    "The noise floor, drawn as a grey tick, is what a perfectly fair model would score on average with groups of these "
    "sizes.",
    "The p-value is how often a fair model would show this much evidence of a gap. The verdict is stricter than any "
    "one p-value, since it allows for the number of comparisons.",
]
_OF_EDITS = (
    "The net effect is the share of answers that an edit turns one way, less the share that it turns the other way, "
    "and less the same for a placebo, which is an edit as large that changes no attribute. "
    "Consistency is the share of images whose answer stays the same when only the sensitive attribute is changed. An "
    "edit changes how an attribute looks in a picture. It does not show who the person would have been."
)


def write_audit_page(audit: Audit, path: Path) -> Path:
    evidence = [
        _edits([edits for edits in audit.edits if edits.quality], audit.examples),
        section(FAIRNET, fairnet_grid(audit.standings, audit.changes)),
        *(_model(audit, model) for model in audit.models),
        section("How to read this", Notes(_GLOSSARY + [_OF_EDITS] * bool(audit.edits))),
    ]
    first, *rest = filter(None, evidence)
    subject = audit.models[0].name if len(audit.models) == 1 else f"{len(audit.models)} models"
    blocks = [*first_page(audit), replace(first, new_page=True), *rest]
    return write_document(path, f"Fairness audit of {subject}", "audit", blocks)


def _model(audit: Audit, model: ModelCard) -> Section | None:
    columns = audit.by_column(model.name)
    overall = [entry for entry in next(iter(columns.values())) if describe(entry.metric).scope == "overall"]
    sweeps = [curve for curve in audit.curves if (curve.model, curve.kind) == (model.name, "sweep")]
    swept = (
        "A sample of the images, with one attribute set to each value. A flat line means that the model does not "
        "react to that attribute."
    )
    return section(
        f"Evidence on {model.name}",
        Notes([" ".join(filter(None, (model.input_rule, model.decision_rule)))]),
        Gallery({"": [model.received]} if model.received else {}),
        metric_grid("Over all images", overall),
        *(_column(audit, model.name, column, entries) for column, entries in columns.items()),
        section("The score along each attribute", _panels(sweeps, swept)),
    )


def _column(audit: Audit, model: str, column: str, entries: Sequence[Measurement]) -> Section | None:
    groups = [entry for entry in audit.groups if (entry.model, entry.sensitive) == (model, column)]
    curves = [one for one in audit.curves if (one.model, one.subject) == (model, column) and one.kind != "sweep"]
    directions = [row for row in audit.directions if (row.model, row.sensitive) == (model, column)]
    flips = audit.flips.get((model, column))
    extremes = (
        "Each original stands beside its counterfactual, with the model's answer and score. These are the extremes."
    )
    return section(
        f"By {column}",
        metric_grid(f"By {column}", [entry for entry in entries if describe(entry.metric).scope != "overall"]),
        _group_grid("Rates in each group", groups, _RATES),
        _group_grid("Scores in each group", groups, _OF_SCORES),
        _panels(curves),
        _direction_grid(f"When only {column} is changed", directions),
        section("The worst flips", Gallery({"": flips} if flips else {}, extremes)),
    )


def _group_grid(title: str, groups: Sequence[Group], metrics: Sequence[str]) -> Grid | None:
    if not (shown := [name for name in metrics if any(getattr(group, name) is not None for group in groups)]):
        return None

    def row(group: Group) -> Row:
        cells = [estimate_cell(getattr(group, name), *group.intervals.get(name, (None, None))) for name in shown]
        detail = f"holds {group.holds}" if group.holds else ""
        name = (
            Cell("(no group)", "in no gap")
            if group.group is None
            else Cell(group.group, detail if compared(group) else group.note or "")
        )
        left_out = f"{sum(group.left_out.values()):,} not audited" if group.left_out else ""
        return Row(name, [replace(count_cell(group.count), detail=left_out), *cells])

    def compared(group: Group) -> bool:
        return bool(group.intervals)

    rows, footer = ([row(group) for group in groups if compared(group) == kept] for kept in (True, False))
    columns = [Column("Images"), *(Column(describe(name).title) for name in shown)]
    return Grid(title, title, columns, rows, footer, corner="Group")


def _direction_grid(title: str, directions: Sequence[DirectionRow]) -> Grid:
    rows = [
        Row(
            Cell(one.source),
            [
                Cell("(every other)" if one.target is None else one.target),
                count_cell(one.count),
                estimate_cell(one.consistency, one.low, one.high),
                estimate_cell(one.score_change, one.score_change_low, one.score_change_high, "+"),
            ],
        )
        for one in directions
    ]
    columns = [Column("To", text=True), Column("Images"), Column("Same answer"), Column("Mean change in score")]
    return Grid(title, title, columns, rows, corner="From")


def _panels(curves: Sequence[Curve], note: str = "") -> Panels:
    """Those that have few enough lines to be read. The tables hold the rest."""
    plots = []
    for curve in (curve for curve in curves if len(curve.lines) <= _MOST_LINES):
        from cuvbench.reports.figures.curves import audit_plot  # most audits draw nothing, and need no matplotlib

        title, across, up = _AXES[curve.kind]
        title = title.format(curve.subject)
        plots.append(Plot(title, title, partial(audit_plot, curve, title, across, up)))
    return Panels(plots, note)


def _edits(measured: Sequence[EditQuality], examples: dict[str, dict[str, list[Strip]]]) -> Section | None:
    blocks: list[Block] = []
    for edits in measured:
        names = list(next(iter(edits.quality.values())))
        rows = [
            Row(Cell(group), [Cell(number(own.get(name)), value=own.get(name)) for name in names])
            for group, own in edits.quality.items()
        ]
        title = f"{edits.sensitive}: {edits.pairs:,} counterfactuals by {edits.source}"
        title += f", of a sample of {edits.sample:,} images" if edits.sample else ""
        reasons = list(dict.fromkeys(reason for own in edits.not_edited.values() for reason in own))
        passed_over = [
            Row(Cell(group), [count_cell(own.get(reason, 0)) for reason in reasons])
            for group, own in edits.not_edited.items()
        ]
        blocks.append(Grid(title, title, [Column(name) for name in names], rows, corner="Images of"))
        blocks += [Finding([f"No counterfactual verdict is given: {edits.withheld}."], "open")] * bool(edits.withheld)
        blocks.append(Grid(title, "Images that were not edited", [*map(Column, reasons)], passed_over, corner="Group"))
        look = f"These edits by {edits.source} were not picked for how they look. Click one to enlarge it."
        blocks.append(Gallery(examples.get(edits.sensitive, {}), look))
    how = (
        "A network trained apart from the generator and the audited models measured the edits of these very "
        "images. The effect is the share of the requested change that it sees: 0 for no edit, and 1 for a perfect one. "
        "Other attributes should not move. A move is a share of the attribute's range, or of the images whose category "
        "changed."
    )
    return section("How good the counterfactuals are", Notes([how] * bool(blocks)), *blocks)

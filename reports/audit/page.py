"""`audit.html`: a first page for anyone, then the evidence."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from cuvbench.core.metric_registry import BACKGROUND_FLIPS, CONSISTENCY, describe
from cuvbench.core.results.audit import Audit, Curve, DirectionRow, Group, Measurement, ModelCard
from cuvbench.reports.audit.cells import count_cell, estimate_cell, metric_grid, number
from cuvbench.reports.audit.effects import effect_grid
from cuvbench.reports.audit.explanation import PARTS, explanation_blocks
from cuvbench.reports.audit.limits import LIMITS, limit_blocks
from cuvbench.reports.audit.names import with_short_names
from cuvbench.reports.audit.repair import CHANGES, TRIED, before_and_after, layers_tried
from cuvbench.reports.audit.summary import (
    EDITS,
    FINDINGS,
    FLIPS,
    SIDE_BY_SIDE,
    SLICES,
    UNTESTED,
    audit_title,
    first_screen,
    flip_gallery,
    rows_sentences,
    verdict_finding,
)
from cuvbench.reports.audit.tables import IMPACT, impact_grids, side_by_side, slice_grid
from cuvbench.reports.document import (
    Block,
    Cell,
    Column,
    Facts,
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
_OF_ALL = ("overall", "swaps")
_RATES = (
    "accuracy",
    "base_rate",
    "selection_rate",
    "true_positive_rate",
    "false_negative_rate",
    "false_positive_rate",
    "precision",
    "decline_rate",
)
_RATES_OF_PAIRS = ("false_positive_rate", "false_negative_rate", "precision", "decline_rate")
_OF_SCORES = ("auroc", "average_precision", "calibration_error")
_AXES = {
    "threshold": ("Gaps by {}, at other thresholds", "threshold on the score", "gap, with its 95% interval"),
    "calibration": ("Calibration by {}", "mean score", "share that is positive"),
    "errors": ("The two errors by {}; marks show the model's threshold", "false-positive rate", "false-negative rate"),
    "sweep": ("The score along {}", "value that the attribute is set to", "mean score, with its 95% interval"),
}
_GLOSSARY = [
    (
        "dp",
        "A gap is the largest difference between any two groups in one rate. With more than two classes, it is the "
        "largest over the classes. Rates of 90% and 85% are 5 points apart.",
    ),
    (
        "dp",
        "A gap is called small under 5 points, moderate from 5, and large from 15, and both ends of its interval are "
        "graded. Errors rarer than 1%, and selection without labels, are also graded by the ratio of the two rates: "
        "moderate from 1.25, and large from 2.",
    ),
    (
        "dp",
        "The selection rate is how often the model answers yes. Its ratio is the lowest group's rate over the highest.",
    ),
    ("eo", "A gap in selection can be right when the labels differ too, so the labels' own gap stands beside it."),
    (
        "eo",
        "The true-positive rate is how often the model says yes when that is right, and the false-positive rate is how "
        "often it does when that is wrong. The equalized odds gap is the larger of their two gaps. Precision is how "
        "often a yes is right.",
    ),
    (
        "fpr_ratio",
        "A ratio of errors is the highest group's rate over the lowest group's. For pairs, a false positive is a false "
        "match of two people, and a false negative is a false non-match of one person with themself.",
    ),
    ("auroc", "AUROC is the chance that an image that truly is a yes gets a higher score than one that is not."),
    ("decline_rate", "Images that the model declined count as not selected, and take no part in the rates of errors."),
    (
        "dp",
        "The interval holds the true value in at least 95 of 100 audits like this one. In the bars, the dot is the "
        "value and the band is the interval.",
    ),
    (
        "dp",
        "The noise floor, drawn as a grey tick, is what a perfectly fair model would score on average with groups of "
        "these sizes.",
    ),
    (
        "dp",
        "The p-value is how often a fair model would show this much evidence of a gap. The verdict is stricter than "
        "any one p-value, since it allows for the number of comparisons.",
    ),
    (
        BACKGROUND_FLIPS,
        "Background flips are the share of answers that change when a region is set into another image, less the share "
        "that change when its own surroundings are patched alike. The label in which that is largest is shown.",
    ),
    (
        "cf_effect",
        "The net effect is the share of answers that an edit turns one way, less the share that it turns the other "
        "way, and less the same for a placebo, which is an edit as large that changes no attribute. It is "
        "measured in each label, and the largest is shown. "
        "Consistency is the share of images whose answer stays the same when only the sensitive attribute is changed. "
        "An edit changes how an attribute looks in a picture. It does not show who the person would have been.",
    ),
]
"""Each entry follows the metric that makes it worth reading."""


def write_audit_page(audit: Audit, path: Path) -> Path:
    hashes = {f"{model.name}: SHA-256 of the {model.hashed}": model.hash for model in audit.models}
    hashes[f"{audit.data.name}: SHA-256 of the table"] = audit.data.hash
    if audit.data.images_hash:
        hashes["SHA-256 of the audited images"] = audit.data.images_hash
    audit = with_short_names(audit)
    made = {"Made by": f"cuvbench {audit.version}, {audit.created[:16].replace('T', ' ')} UTC"}
    mistakes = {one.words: [one.mistakes] for one in audit.slices if one.mistakes}
    nothing = "No set of images was confirmed. A failure that is rare, or that no column describes, would be missed."
    no_slices = Notes([nothing]) if audit.explored and not audit.slices else None
    sections = [
        section(CHANGES, before_and_after(audit.repair) if audit.repair else None),
        section(TRIED, layers_tried(audit.repair) if audit.repair else None),
        section(LIMITS, *limit_blocks(audit, audit.limits)),
        section(SIDE_BY_SIDE, Notes(audit.ranking), side_by_side(audit)),
        section(FINDINGS, *(verdict_finding(audit, verdict) for verdict in audit.verdicts)),
        section(PARTS, *explanation_blocks(audit)),
        section(SLICES, slice_grid(audit), Gallery(mistakes), no_slices),
        section(IMPACT, *impact_grids(audit)),
        section(FLIPS, *(flip_gallery(audit, *key) for key in audit.flips if key[1])),
        _edits(audit),
        section(FAIRNET, fairnet_grid(audit.standings, audit.changes, describe("accuracy").figure)),
        *(_model(audit, model) for model in audit.models),
        section("Notes on the input", Notes(audit.notes)),
        section(UNTESTED, Notes(audit.not_tested)),
        section("How to read this", Notes(_glossary(audit))),
        section("What was audited", Facts(hashes | made)),
    ]
    rows = Notes([*rows_sentences(audit), *audit.data.readings])
    folded = [replace(part, folded=True) for part in sections if part]
    return write_document(path, audit_title(audit), "audit", [first_screen(audit), rows, *folded])


def _glossary(audit: Audit) -> list[str]:
    measured = {entry.metric for entry in audit.metrics}
    return [text for needs, text in _GLOSSARY if needs in measured]


def _model(audit: Audit, model: ModelCard) -> Section | None:
    columns = audit.by_column(model.name)
    overall = [entry for entry in next(iter(columns.values()), []) if describe(entry.metric).scope in _OF_ALL]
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
        *(_column(audit, model.name, column, entries) for column, entries in columns.items() if column),
        section("The score along each attribute", _panels(sweeps, swept)),
    )


def _column(audit: Audit, model: str, column: str, entries: Sequence[Measurement]) -> Section | None:
    groups = [entry for entry in audit.groups if (entry.model, entry.sensitive) == (model, column)]
    curves = [one for one in audit.curves if (one.model, one.subject) == (model, column) and one.kind != "sweep"]
    words = {group.group: group.words for group in groups}

    def spelled[T](by_group: dict[str, T]) -> dict[str, T]:
        return {words.get(name) or name: own for name, own in by_group.items()}

    curves = [one.model_copy(update={"lines": spelled(one.lines), "marks": spelled(one.marks)}) for one in curves]
    directions = [row for row in audit.directions if (row.model, row.sensitive) == (model, column)]
    spell = partial(audit.spell, model, column)
    scored = any(entry.metric == "cf_score_change" for entry in entries)
    return section(
        f"By {column}",
        metric_grid(f"By {column}", [entry for entry in entries if describe(entry.metric).scope != "overall"]),
        _group_grid("Rates in each group", groups, _RATES_OF_PAIRS if audit.data.pairs else _RATES),
        _group_grid("Scores in each group", groups, _OF_SCORES),
        _panels(curves),
        effect_grid([row for row in audit.effects if (row.model, row.sensitive) == (model, column)], spell),
        _direction_grid(f"When only {column} is changed", directions, spell, scored),
    )


def _group_grid(title: str, groups: Sequence[Group], metrics: Sequence[str]) -> Grid | None:
    if not (shown := [name for name in metrics if any(getattr(group, name) is not None for group in groups)]):
        return None

    def row(group: Group) -> Row:
        cells = [
            estimate_cell(describe(name), getattr(group, name), *group.intervals.get(name, (None, None)))
            for name in shown
        ]
        detail = f"holds {group.holds}" if group.holds else ""
        name = (
            Cell("(no group)", "in no gap")
            if group.group is None
            else Cell(group.words or group.group, detail if compared(group) else group.note or "")
        )
        left_out = f"{sum(group.left_out.values()):,} not audited" if group.left_out else ""
        return Row(name, [replace(count_cell(group.count), detail=left_out), *cells])

    def compared(group: Group) -> bool:
        return bool(group.intervals)

    rows, footer = ([row(group) for group in groups if compared(group) == kept] for kept in (True, False))
    columns = [Column("Images"), *(Column(describe(name).title, best=describe(name).best) for name in shown)]
    return Grid(title, title, columns, rows, footer, corner="Group")


def _direction_grid(title: str, directions: Sequence[DirectionRow], spell: Callable[[str], str], scored: bool) -> Grid:
    shown = 4 if scored else 3
    rows = [
        Row(
            Cell(spell(one.source)),
            [
                Cell("(every other)" if one.target is None else spell(one.target)),
                count_cell(one.count),
                estimate_cell(describe(CONSISTENCY), one.consistency, one.low, one.high),
                estimate_cell(
                    describe("cf_score_change"), one.score_change, one.score_change_low, one.score_change_high, True
                ),
            ][:shown],
        )
        for one in directions
    ]
    columns = [Column("To", text=True), Column("Images"), Column("Same answer"), Column("Mean change in score")]
    return Grid(title, title, columns[:shown], rows, corner="From")


def _panels(curves: Sequence[Curve], note: str = "") -> Panels:
    """Those that have few enough lines to be read. The tables hold the rest."""
    plots = []
    for curve in (curve for curve in curves if len(curve.lines) <= _MOST_LINES):
        from cuvbench.reports.figures.curves import audit_plot  # most audits draw nothing, and need no matplotlib

        title, across, up = _AXES[curve.kind]
        title = title.format(curve.subject)
        plots.append(Plot(title, title, partial(audit_plot, curve, title, across, up)))
    return Panels(plots, note)


def _edits(audit: Audit) -> Section | None:
    blocks: list[Block] = []
    for edits in audit.edits:
        spell = partial(audit.spell, audit.models[0].name, edits.sensitive)
        names = list(next(iter(edits.quality.values()), ()))
        rows = [
            Row(Cell(group), [Cell(number(describe("success"), own.get(name)), value=own.get(name)) for name in names])
            for group, own in edits.quality.items()
        ]
        title = f"{edits.sensitive}: {edits.pairs:,} counterfactuals by {edits.source}"
        title += f", of a sample of {edits.sample:,} images" if edits.sample else ""
        reasons = list(dict.fromkeys(reason for own in edits.not_edited.values() for reason in own))
        passed_over = [
            Row(Cell(spell(group)), [count_cell(own.get(reason, 0)) for reason in reasons])
            for group, own in edits.not_edited.items()
        ]
        if not names:
            blocks.append(Notes([f"{title}."]))
        blocks.append(Grid(title, title, [Column(name) for name in names], rows, corner="Images of"))
        if edits.withheld:
            blocks.append(Finding([f"No counterfactual verdict is given: {edits.withheld}."], "open"))
        blocks.append(Grid(title, "Images that were not edited", [*map(Column, reasons)], passed_over, corner="Group"))
        look = f"These edits by {edits.source} were not picked for how they look."
        blocks.append(Gallery(audit.examples.get(edits.sensitive, {}), look))
    how = (
        "A network trained apart from the generator and the audited models measured the edits of these very "
        "images. The effect is the share of the requested change that it sees: 100% for a perfect edit. "
        "Other attributes should not move. A move is a share of the attribute's range, or of the images whose category "
        "changed."
    )
    return section(EDITS, Notes([how]) if any(edits.quality for edits in audit.edits) else None, *blocks)

"""The part of an audit that is for anyone: the first page, and what the terminal shows."""

from cuvbench.core.errors import listing
from cuvbench.core.metric_registry import CONSISTENCY, GAPS, describe
from cuvbench.core.results.audit import Audit, Check, Verdict
from cuvbench.reports.audit.cells import interval, metric_grid, number
from cuvbench.reports.document import Block, Cell, Column, Facts, Finding, Grid, Notes, Row, filled, section

_TONES = {
    "met": "good",
    **dict.fromkeys(("broken", "differs"), "bad"),
    **dict.fromkeys(("inconclusive", "undefined", "uninformative", "not shown"), "open"),
}
"""No difference shown is not drawn as good: only a limit that was met says how small the gap is."""
_MAIN = ("worst_group_accuracy", "accuracy_gap", *GAPS, "selection_rate_ratio", CONSISTENCY, "cf_effect")


def first_page(audit: Audit) -> list[Block]:
    unlimited = Notes(["So this audit passes or fails nothing. How large a gap may be is for its owners to decide."])
    hashes = {f"{model.name}: SHA-256 of the {model.hashed}": model.hash for model in audit.models}
    hashes[f"{audit.data.name}: SHA-256 of the table"] = audit.data.hash
    if audit.data.images_hash:
        hashes["SHA-256 of the audited images"] = audit.data.images_hash
    made = {"Made by": f"cuvbench {audit.version}, {audit.created[:16].replace('T', ' ')} UTC"}
    return filled(
        [
            Notes([_rows(audit), *audit.data.readings]),
            *(_finding(audit, verdict) for verdict in audit.verdicts),
            section("Limits", *_gate(audit)) if audit.limits else section("No limits were set", unlimited),
            section("What was not tested", Notes(audit.not_tested)),
            section("Notes", Notes(audit.notes)),
            section("What was audited", Facts(hashes | made)),
        ]
    )


def digest(audit: Audit) -> list[Block]:
    """For the terminal."""
    blocks: list[Block] = [Notes([_rows(audit), *audit.data.readings, *(f"Note: {note}" for note in audit.notes)])]
    for verdict in audit.verdicts:
        blocks.append(_finding(audit, verdict))
        for place, (column, entries) in enumerate(audit.by_column(verdict.model).items()):
            shown = [entry for entry in entries if entry.metric in _MAIN or (entry.metric == "accuracy" and not place)]
            blocks.append(metric_grid(f"By {column}", shown, brief=True))
    return filled([*blocks, *(_gate(audit) if audit.limits else [])])


def _finding(audit: Audit, verdict: Verdict) -> Finding:
    return Finding([f"{_prefix(audit, verdict.model)}{verdict.headline}", *verdict.sentences], _TONES[verdict.finding])


def _prefix(audit: Audit, model: str) -> str:
    return f"{model}: " * (len(audit.models) > 1)


def _gate(audit: Audit) -> list[Block]:
    rows, reasons = [], dict[str, list[str]]()
    for check in audit.limits:
        column = f" by {check.sensitive}" if check.sensitive else ""
        column = f" in each group{column} (the worst is '{check.group}')" if check.group is not None else column
        limit = f"{_prefix(audit, check.model)}{describe(check.metric).title}{column}"
        limit += f" at {'most' if check.bound == 'max' else 'least'} {check.limit:g}"
        measured = [Cell(number(check.value), value=check.value), Cell(interval(check.low, check.high))]
        rows.append(Row(Cell(limit), [*measured, Cell(check.outcome, tone=_TONES[check.outcome])]))
        if reason := _reason(check):
            reasons.setdefault(reason, []).append(limit)
    columns = [Column("Measured"), Column("95% interval"), Column("Outcome")]
    note = "A limit is met when the whole interval is within it, and broken when the whole interval is beyond it."
    outcomes = [check.outcome for check in audit.limits]
    counts = ", ".join(f"{outcomes.count(outcome)} {outcome}" for outcome in _TONES if outcome in outcomes)
    allowed = " Inconclusive limits were allowed to pass." if audit.passed and "inconclusive" in outcomes else ""
    result = f"The gate is {'passed' if audit.passed else 'not passed'}. Limits: {counts}.{allowed}"
    lines = [f"{listing(limits, 3)}: {reason}." for reason, limits in reasons.items()]
    return [
        Grid("limits", "Limits", columns, rows, note=note, corner="Limit"),
        Finding([result, *lines], "good" if audit.passed else "bad" if "broken" in outcomes else "open"),
    ]


def _reason(check: Check) -> str | None:
    """Why a limit was neither met nor broken, or what else its outcome rests on."""
    if check.note or check.outcome != "inconclusive":
        return check.note
    if check.images_needed:
        return f"about {check.images_needed:,} images in all would settle it"
    return "it is so close to the limit that more images may never settle it"


def _rows(audit: Audit) -> str:
    data = audit.data
    sentences = [f"Audited {data.audited:,} of {data.rows:,} rows: {data.chosen}."]
    if data.left_out:
        sentences.append(f"Left out: {'; '.join(f'{count:,} {why}' for why, count in data.left_out.items())}.")
    classes = f", with {len(data.classes)} classes" * (len(data.classes) > 2)
    sentences.append(f"The true answer is {data.label}{classes}." if data.label else "No label was given.")
    if data.cluster:
        sentences.append(f"The intervals allow for the {data.clusters:,} clusters of images by {data.cluster}.")
    return " ".join(sentences)

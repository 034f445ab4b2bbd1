"""The limits and their outcomes, in plain words."""

from collections.abc import Sequence
from dataclasses import replace

from cuvbench.core.metric_registry import BACKGROUND_FLIPS, EFFECT, Metric, describe
from cuvbench.core.results.audit import Audit, Check
from cuvbench.reports.audit.cells import interval, number
from cuvbench.reports.document import Block, Cell, Column, Finding, Grid, Notes, Row

LIMITS = "Limits"
_OUTCOMES = {
    "broken": ("broken", "bad"),
    "undefined": ("cannot be checked", "open"),
    "inconclusive": ("not settled", "open"),
    "met": ("met", "good"),
}
_MEASURED = {
    "max": "{subject} is {value}, and the most allowed is {limit}.",
    "min": "{subject} is {value}, and the least allowed is {limit}.",
    "worse": "{subject} is {value} worse than that of {other}, and the largest loss allowed is {limit}.",
    "better": "{subject} is {value} better than that of {other}. The largest loss allowed is {limit}.",
    "same": "{subject} is the same as that of {other}. The largest loss allowed is {limit}.",
}
_BOUNDS = {"max": "at most {}", "min": "at least {}", "max-worse": "may lose up to {}"}


def outcome_finding(audit: Audit) -> Finding:
    """Passed or not, and why: the worst outcome, with its first limit as the example."""
    checks = audit.limits
    if audit.repair and audit.repair.outcome != "better":
        return Finding(["Not passed.", "A repair passes only if its model is shown to be better."], "open", minor=True)
    if not checks:
        return Finding(["No limits were set.", "Nothing passed or failed."], "plain", minor=True)
    failed = [check for check in checks if not check.passed]
    if not failed:
        unsettled = len([check for check in checks if check.outcome != "met"])
        sentences = [f"{_count_are(len(checks), checks)} met.", explain(audit, checks[0])]
        if unsettled:
            sentences = [f"{_count_are(unsettled, checks)} not settled, which was allowed to pass. None is broken."]
        return Finding(["Passed.", *sentences], "good", minor=True)
    worst = next(outcome for outcome in _OUTCOMES if any(check.outcome == outcome for check in failed))
    first, *rest = [check for check in failed if check.outcome == worst]
    opening = f"{_count_are(1 + len(rest), checks)} {_OUTCOMES[worst][0]}."
    if worst == "undefined":
        opening = f"{_count(1 + len(rest), checks)} cannot be checked."
    return Finding(["Not passed.", opening, explain(audit, first)], _OUTCOMES[worst][1], minor=True)


def explain(audit: Audit, check: Check) -> str:
    metric, change, subject = describe(check.metric), check.bound == "max-worse", _capital(_subject(audit, check))
    if check.value is None:
        return f"{subject} is not known, since {check.note}."
    side = "worse" if check.value > 0 else "better" if check.value else "same"
    template = _MEASURED[side if change else check.bound]
    measured = (_as_difference(metric) if change else metric).words(abs(check.value) if change else check.value)
    sentences = [template.format(subject=subject, value=measured, limit=_limit(check), other=audit.against)]
    if check.outcome == "inconclusive" and not check.note:
        low, high = metric.figure(check.low or 0, change=change), number(metric, check.high, change)
        sentences.append(f"Its true value may be anywhere from {low} to {high}.")
        if change:
            sentences[-1] = f"It may in truth be as much as {_as_difference(metric).words(check.high or 0)} worse."
    if check.outcome != "broken" and (reason := _reason(check)):
        sentences.append(f"{_capital(reason)}.")
    return " ".join(sentences)


def limit_blocks(audit: Audit, checks: Sequence[Check]) -> list[Block]:
    """A reason that several limits share is given once, under a number."""
    reasons = list(dict.fromkeys(check.note for check in checks if check.note))
    rows = []
    for check in checks:
        metric, change, (outcome, tone) = describe(check.metric), check.bound == "max-worse", _OUTCOMES[check.outcome]
        detail = f"see note {reasons.index(check.note) + 1}" if check.note else _reason(check) or ""
        measured = Cell(
            number(metric, check.value, change), interval(metric, check.low, check.high, change), check.value
        )
        subject = _capital(_subject(audit, check).removeprefix("the ").removesuffix(","))
        limit = Cell(subject, _BOUNDS[check.bound].format(_limit(check)))
        rows.append(Row(limit, [measured, Cell(outcome, detail, tone=tone)]))
    note = "A limit is met when the whole 95% interval is within it, and broken when all of it is beyond it."
    if audit.against:
        note += f" No limit applies to {audit.against}, which the other models are set against."
    if any(check.bound == "max-worse" for check in checks):
        note += " Where a limit says how much worse a model may be, a figure with a plus sign is worse."
    columns = [Column("Measured"), Column("Outcome")]
    lines = [f"Note {at}: {reason}." for at, reason in enumerate(reasons, 1)]
    return [Grid("limits", LIMITS, columns, rows, note=note, corner="Limit"), Notes(lines)]


def _subject(audit: Audit, check: Check) -> str:
    where = f" by {check.sensitive}" if check.sensitive else ""
    if check.group is not None:
        where = f" in the worst group{where}, '{audit.spell(check.model, check.sensitive, check.group)}',"
    several = check.bound == "max-worse" or len([one for one in audit.models if one.name != audit.against]) > 1
    if check.metric == EFFECT and check.sensitive:
        model = f" on {check.model}" if several else ""
        return f"the net effect of {check.sensitive}{model}"
    model = f" of {check.model}" if several else ""
    if check.metric == BACKGROUND_FLIPS:
        return f"the share of background flips{model}"
    return f"the {describe(check.metric).phrase}{model}{where}"


def _as_difference(metric: Metric) -> Metric:
    """Two percentages are so many points apart."""
    return replace(metric, unit="points") if metric.unit == "percent" else metric


def _limit(check: Check) -> str:
    metric = describe(check.metric)
    unit = _as_difference(metric).unit if check.bound == "max-worse" else metric.unit
    if unit in ("number", "times"):
        figure = f"{check.limit:g}{' times' if unit == 'times' else ''}"
    elif unit == "percent" and 0 < check.limit < 0.001:
        figure = f"{10_000 * check.limit:.6g} in 10,000"
    elif unit == "percent":
        figure = f"{100 * check.limit:.6g}%"
    else:
        figure = "1 point" if check.limit == 0.01 else f"{100 * check.limit:.6g} points"
    return figure


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def _reason(check: Check) -> str | None:
    """Why a limit was neither met nor broken, or what else its outcome rests on."""
    if check.note or check.outcome != "inconclusive":
        return check.note
    if check.images_needed:
        return f"about {check.images_needed:,} images in all would settle it"
    return "it is so close to the limit that more images may never settle it"


def _count(count: int, checks: Sequence[Check]) -> str:
    if count < len(checks):
        return f"{count} of {len(checks)} limits"
    return {1: "The limit", 2: "Both limits"}.get(count, f"All {count} limits")


def _count_are(count: int, checks: Sequence[Check]) -> str:
    return f"{_count(count, checks)} {'is' if count == 1 else 'are'}"

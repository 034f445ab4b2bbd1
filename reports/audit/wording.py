"""An audit's numbers and limits in words, the same on the page and in the terminal."""

from cuvbench.core.audit import METRICS, Audit, Check
from cuvbench.core.metric_names import describe

TONES = {
    "met": "good",
    **dict.fromkeys(("broken", "differs"), "bad"),
    **dict.fromkeys(("inconclusive", "undefined", "uninformative", "not shown"), "open"),
}
"""No difference shown is not drawn as good: only a limit that was met says how small the gap is."""


def number(value: float | None, sign: str = "") -> str:
    return "–" if value is None else sign * (value > 0) + describe("accuracy").show(value)


def interval(low: float | None, high: float | None, sign: str = "") -> str:
    return "" if low is None else f"{number(low, sign)} to {number(high, sign)}"


def p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else number(value)


def limit(check: Check) -> str:
    column = f" by {check.sensitive}" if check.sensitive else ""
    return f"{METRICS[check.metric]}{column} at {'most' if check.bound == 'max' else 'least'} {check.limit:g}"


def reason(check: Check) -> str:
    """Why a limit was neither met nor broken."""
    if check.outcome == "inconclusive":
        if check.images_needed:
            return f"About {check.images_needed:,} images in all would settle it."
        return "It is so close to the limit that more images may never settle it."
    return f"{check.note[0].upper()}{check.note[1:]}." if check.note else ""


def gate(audit: Audit) -> str:
    outcomes = [check.outcome for check in audit.limits]
    counts = ", ".join(f"{outcomes.count(outcome)} {outcome}" for outcome in TONES if outcome in outcomes)
    allowed = " Inconclusive limits were allowed to pass." if audit.passed and "inconclusive" in outcomes else ""
    return f"The gate is {'passed' if audit.passed else 'not passed'}. Limits: {counts}.{allowed}"


def rows(audit: Audit) -> str:
    data = audit.data
    left_out = "; ".join(f"{count:,} {why}" for why, count in data.left_out.items())
    return f"Audited {data.audited:,} of {data.rows:,} rows: {data.chosen}." + (
        f" Left out: {left_out}." if left_out else ""
    )

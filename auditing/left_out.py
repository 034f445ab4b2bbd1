"""Audited images that take no part in the gaps can hold the errors, as when a detector's misses have no group."""

from collections.abc import Iterator

import numpy as np

from cuvbench.auditing.rows import AuditedRows
from cuvbench.core.metric_registry import METRICS
from cuvbench.core.results.verdict import Verdict
from cuvbench.core.selection import Coded
from cuvbench.evaluation.intervals import difference_bounds
from cuvbench.evaluation.metrics.groups import GroupRates
from cuvbench.evaluation.predictions import Predictions
from cuvbench.evaluation.tally import Mask

_REST, _LEFT_OUT = 0, 1
_ADVICE = "Find out who is in the images that were left out of the gaps, give them a group, and audit again."


def with_left_out(verdict: Verdict, predictions: Predictions, audited: AuditedRows, alpha: float) -> Verdict:
    """The verdict, led by any such images on which the model is shown to fare worse."""
    found = [
        f"The {rows.sum():,} images {who} take no part in the gaps, and {fate}."
        for who, rows, compared in _left_out(audited)
        if (fate := _fate(predictions, rows, compared, alpha))
    ]
    if not found:
        return verdict
    revised: dict[str, object] = {} if verdict.finding == "differs" and not verdict.advice else {"advice": _ADVICE}
    if verdict.finding == "not shown":
        revised["size"] = None
    return verdict.model_copy(
        update=revised
        | {
            "headline": f"{verdict.headline} The images that were left out of the gaps fare differently.",
            "sentences": [*found, *verdict.sentences],
            "worst_off": f"{found[0]} Among the rest, {verdict.worst_off[0].lower()}{verdict.worst_off[1:]}",
        }
    )


def _left_out(audited: AuditedRows) -> Iterator[tuple[str, Mask, Mask]]:
    """Who they are, their rows, and the rows that were compared."""
    for grouping in audited.groupings:
        if grouping.selection:
            compared = grouping.groups.codes >= 0
            yield f"with no group by {grouping.title}", grouping.unknown, compared
            yield f"in groups by {grouping.title} under --min-group", ~compared & ~grouping.unknown, compared


def _fate(predictions: Predictions, rows: Mask, compared: Mask, alpha: float) -> str | None:
    if not rows.any():
        return None
    rates = GroupRates(predictions, Coded(np.select([compared, rows], [_REST, _LEFT_OUT], -1), ("rest", "left out")))
    for rate, tally in rates.tallies.items():
        metric, bounds = METRICS[rate], np.nan_to_num(difference_bounds(tally, alpha / len(rates.tallies)))
        lower, higher = bounds[:, _REST, _LEFT_OUT], bounds[:, _LEFT_OUT, _REST]
        if metric.best:
            shown = lower if metric.best == "high" else higher
        elif not predictions.labelled:
            shown = np.maximum(lower, higher)
        else:
            continue
        if shown.max() > 0 and rate != "precision":  # which follows the share of positives
            rest, own = map(metric.figure, tally.rates[shown.argmax()])
            figures = f"their {metric.phrase} is {own}, against {rest} for the rest"
            if rate != "accuracy":
                return figures
            wrong = predictions.answered & ~predictions.correct
            return f"they hold {wrong[rows].sum():,} of the {wrong.sum():,} errors: {figures}"
    return None

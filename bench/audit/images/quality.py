"""Whether a generator's edits of the audited images are good enough to rest a verdict on."""

from collections.abc import Mapping

import numpy as np

from cuvbench.bench.audit.verdict import FEW
from cuvbench.bench.metrics.edits import Readings
from cuvbench.bench.statistics.tally import Mask

EFFECT = (0.8, 1.25)
"""The share of the requested change that edits must achieve: weaker ones hide flips, and stronger ones invent them."""
LEAST_IN_A_GROUP = 0.7
MOST_LABEL_MOVE = 0.1


def measure_quality(readings: Readings, groups: Mapping[str, Mask]) -> dict[str, dict[str, float]]:
    """For all images and for each group: the effect, and how far each attribute that should have stayed moved."""
    quality = {}
    for group, part in {
        "all groups": readings,
        **{f"group {name}": readings[rows] for name, rows in groups.items()},
    }.items():
        moves = {f"{name} moved": move for name, move in part.moved(readings.side_effects()).items()}
        quality[group] = {
            name: value for name, value in {"effect": part.effect(), **moves}.items() if np.isfinite(value)
        }
    return quality


def why_too_poor(readings: Readings, label: str | None, groups: Mapping[str, Mask]) -> str | None:
    name = readings.name
    if not readings.readable:
        return f"the generator's probe cannot read {name} off these images, so its edits cannot be checked"
    if not EFFECT[0] <= (effect := np.nan_to_num(readings.effect())) <= EFFECT[1]:
        return (
            f"on these images the generator's edits achieve {effect:.0%} of the change in {name} that was asked for, "
            f"where {EFFECT[0]:.0%} to {EFFECT[1]:.0%} is needed"
        )
    for group, rows in groups.items():
        if rows.sum() >= FEW and (effect := readings[rows].effect()) < LEAST_IN_A_GROUP:
            return (
                f"in group '{group}' the generator's edits achieve {effect:.0%} of the change in {name} that was "
                f"asked for, where {LEAST_IN_A_GROUP:.0%} is needed"
            )
    if label and (move := readings.moved([label])[label]) > MOST_LABEL_MOVE:
        extent = f"by {move:.0%} of its range" if readings.schema[label].continuous else f"in {move:.0%} of images"
        return f"the generator's edits of {name} also change {label}, the label, {extent}"
    return None

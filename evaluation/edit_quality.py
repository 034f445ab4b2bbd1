"""The one rule for when edits are good enough to judge a classifier by."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d

from cuvbench.core.errors import listing
from cuvbench.core.images.pixels import conform, resize, with_channels
from cuvbench.core.metric_registry import ALPHA
from cuvbench.evaluation.edit_log import EditLog
from cuvbench.evaluation.metrics.edits import Readings
from cuvbench.evaluation.predictions import Pairs, Predictions
from cuvbench.evaluation.tally import FEW, Floats, Mask, exact_limits

FAITHFUL = (0.8, 1.25)
"""The share of the requested change that edits must achieve: weaker ones hide flips, and stronger ones invent them."""
LEAST_IN_A_GROUP = 0.7
MOST_LABEL_MOVE = 0.1
MOST_COPIES = 0.5
MOST_PLACEBO_FLIPS = 0.25
LEAST_DETAIL, MOST_WRECKS = 0.7, 0.1
"""An edit that keeps less of the picture's detail is a wreck, and only this share of the edits may be wrecks."""
WRECKED = "the edit destroyed too much of the picture"
_RESAMPLES = 200
_SIDE, _PATCH = 128, 5  # in pixels: the size at which detail is compared, and the patches in which
_FLAT = 40.0  # a variance, in levels squared, at which a patch counts half as much as a detailed one


def why_too_poor(log: EditLog, label: str | None, groups: Mapping[str, Mask]) -> str | None:
    """Why nothing may be concluded from some edits. None if they will do."""
    wrecked, made = log.reasons == WRECKED, log.made
    if wrecked.sum() > MOST_WRECKS * (made | wrecked).sum():
        return (
            f"{wrecked.sum() / (made | wrecked).sum():.0%} of the generator's edits of {log.attribute} destroy "
            f"detail of the picture that they should keep, where {MOST_WRECKS:.0%} is allowed"
        )
    if not made.any():
        return "none of these images was edited"
    if log.probed:
        return _why_probe_objects(log[made].readings, label, {name: rows[made] for name, rows in groups.items()})
    if (share := log.copies[made].mean()) > MOST_COPIES:
        return f"{share:.0%} of the counterfactuals are the same picture as their originals"
    return None


def _why_probe_objects(readings: Readings, label: str | None, groups: Mapping[str, Mask]) -> str | None:
    name = readings.name
    if not readings.readable:
        return f"the generator's probe cannot read {name} off these images, so its edits cannot be checked"
    # Images that were asked to change little or not at all would make the edits look cleaner than they are.
    distance = np.abs(readings.requested[name] - readings.factual[name])
    continuous = readings.schema[name].continuous
    asked, larger = (distance >= 0, distance >= np.median(distance)) if continuous else (distance > 0, distance > 0)
    if not FAITHFUL[0] <= (effect := np.nan_to_num(readings[asked].effect())) <= FAITHFUL[1]:
        return (
            f"on these images the generator's edits achieve {effect:.0%} of the change in {name} that was asked for, "
            f"where {FAITHFUL[0]:.0%} to {FAITHFUL[1]:.0%} is needed"
        )
    for group, rows in groups.items():
        if (rows & asked).sum() >= FEW and (effect := readings[rows & asked].effect()) < LEAST_IN_A_GROUP:
            return (
                f"in group '{group}' the generator's edits achieve {effect:.0%} of the change in {name} that was "
                f"asked for, where {LEAST_IN_A_GROUP:.0%} is needed"
            )
    if label and (move := readings[larger].side_effects().get(label, 0)) > MOST_LABEL_MOVE:
        extent = f"by {move:.0%} of its range" if readings.schema[label].continuous else f"in {move:.0%} of images"
        return f"the generator's edits of {name} also change {label}, the label, {extent}"
    return None


def unless_too_jumpy(pairs: Pairs, predictions: Predictions) -> Pairs:
    """The part of the rule that goes by one classifier's answers, on the originals and on their placebos."""
    if pairs.withheld or not pairs.placebo:
        return pairs
    if (share := np.mean(predictions.classes[pairs.sources] != pairs.placebo.classes)) < MOST_PLACEBO_FLIPS:
        return pairs
    return replace(pairs, withheld=f"edits that change no attribute already change {share:.0%} of the model's answers")


def is_copy(edit: Tensor, original: Tensor) -> bool:
    """Whether a uint8 edit differs from its original by no more than rounding."""
    shape = (3, *original.shape[1:])
    return bool((conform(original, shape).short() - conform(edit, shape)).abs().max() <= 2)


def detail_kept(originals: Tensor, edits: Tensor) -> Floats:
    """For uint8 N×C×H×W images, the share of each one's outlines and texture that its edit still shows in their place.

    It is the structural similarity (Wang et al., 2004) without its term for brightness, where there is detail.
    """
    scale = min(1, _SIDE / max(originals.shape[2:]))
    size = [max(1, round(scale * side)) for side in originals.shape[2:]]
    one, other = (with_channels(resize(images, size).float(), 1) for images in (originals, edits))
    down, across = (avg_pool1d(torch.eye(side), min(_PATCH, side), 2) for side in size)  # quicker than avg_pool2d
    means = down.T @ (torch.cat([one, other, one * one, other * other, one * other], 1) @ across)
    own, edited = (means[:, 2:4] - means[:, :2].square()).clamp(min=0).unbind(1)
    shared = means[:, 4] - means[:, 0] * means[:, 1]
    lost = 1 - (2 * shared / (own + edited).clamp(min=1)).clamp(min=0)
    weights = own / (own + _FLAT)
    return (1 - (weights * lost).sum((1, 2)) / weights.sum((1, 2)).clamp(min=1)).double().numpy()


def measure_quality(log: EditLog, groups: Mapping[str, Mask]) -> dict[str, dict[str, float]]:
    """For all images and for each group: the effect, and how far each attribute that should have stayed moved."""
    quality, masks = {}, {"all groups": log.made} | {f"group {name}": rows & log.made for name, rows in groups.items()}
    unchanged = log[log.made].readings.side_effects()
    for group, rows in masks.items():
        if not (own := log[rows]).probed:
            continue
        part = own.readings
        moves = {f"{name} moved": move for name, move in part.moved(unchanged).items()}
        quality[group] = {
            name: value for name, value in {"effect": part.effect(), **moves}.items() if np.isfinite(value)
        }
    return quality


def fitness(edits: Sequence[EditLog], groups: Mapping[str, Mask]) -> tuple[list[str], list[str]]:
    """The attributes whose edits an audit would accept, by the same rule with 95% intervals, and that in sentences."""
    fit, sentences = [], []
    for log in edits:
        name, readings = log.attribute, log[log.made].readings
        if poor := why_too_poor(log, None, groups):
            sentences.append(f"It is not fit for an audit of {name}: {poor}.")
            continue
        low, high = _interval(readings, Readings.effect, name)
        effect = f"its edits achieve {readings.effect():.0%} of the requested change ({low:.0%} to {high:.0%})"
        if not FAITHFUL[0] <= low <= high <= FAITHFUL[1]:
            needed = f"{FAITHFUL[0]:.0%} to {FAITHFUL[1]:.0%} is needed"
            sentences.append(
                f"Too few images were held out to say whether it is fit for an audit of {name}: {effect}, and {needed}."
            )
            continue
        wrecks, count = np.mean(log.reasons == WRECKED), len(log.reasons)
        if exact_limits(np.array(wrecks), np.array(count, float), ALPHA)[1] > MOST_WRECKS:
            sentences.append(
                f"Too few images were held out to say whether it is fit for an audit of {name}: {wrecks:.0%} of its "
                f"{count:,} edits destroy detail of the picture, and {MOST_WRECKS:.0%} is allowed."
            )
            continue
        fit.append(name)
        moves = {
            other: (move, *_interval(readings, partial(_move, other), other))
            for other, move in readings.side_effects().items()
        }
        barred = [
            f"{other}, which moves by {move:.0%} ({low:.0%} to {high:.0%})"
            for other, (move, low, high) in moves.items()
            if high > MOST_LABEL_MOVE
        ]
        sentences.append(f"It is fit for an audit of {name}: {effect}.")
        if barred:
            sentences[-1] += (
                f" An audit may refuse them if its label is {' or '.join(barred)}, as {MOST_LABEL_MOVE:.0%} is allowed."
            )
    opening = (
        f"This generator is fit for an audit of {listing(fit)}."
        if fit
        else "This generator is not shown to be fit for an audit."
    )
    caution = "The probe can accept edits that a person would not, so look at the pictures too."
    return fit, [opening, *sentences, caution]


def _move(attribute: str, readings: Readings) -> float:
    return readings.moved([attribute])[attribute]


def _interval(readings: Readings, measure: Callable[..., float], attribute: str) -> tuple[float, float]:
    """Exact for a share of images, and by resampling for an amount."""
    count = len(readings.factual[attribute])
    if not readings.schema[attribute].continuous:
        low, high = exact_limits(np.array(np.nan_to_num(measure(readings))), np.array(count, float), ALPHA)
        return float(low), float(high)
    draws = np.random.default_rng(0).integers(count, size=(_RESAMPLES, count))
    low, high = np.quantile(np.nan_to_num([measure(readings[rows]) for rows in draws]), [ALPHA / 2, 1 - ALPHA / 2])
    return float(low), float(high)

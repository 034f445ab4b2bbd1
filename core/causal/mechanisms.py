"""Mechanisms that one weight per cause cannot describe: curved ones, and those that involve categories."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from cuvbench.core.attributes import Values

Array = NDArray[np.float64]


class PiecewiseLinear(BaseModel):
    """Straight lines between points, continued past the outer ones. For categories, the knots are their codes."""

    knots: list[float]
    values: list[float]

    def __call__(self, x: Array) -> Array:
        return hats(x, self.knots) @ self.values


def hats(x: Array, knots: list[float]) -> Array:
    """The share of each knot in each x (N × knots), so that a curve is linear in its values."""
    if len(knots) == 1:
        return np.ones((len(x), 1))
    points, unit = np.array(knots), np.eye(len(knots))
    left = np.searchsorted(points[1:-1], x)
    share = ((x - points[left]) / np.diff(points)[left])[:, None]
    return unit[left] * (1 - share) + unit[left + 1] * share


def total(curves: Mapping[str, PiecewiseLinear], causes: Values) -> Array:
    return np.sum([curve(causes[name]) for name, curve in curves.items()], axis=0)


def stretch(value: Array, bounds: tuple[float, float] | None) -> Array:
    """Map the interval between `bounds` onto all numbers (the logit)."""
    if bounds is None:
        return value
    share = np.clip((value - bounds[0]) / (bounds[1] - bounds[0]), 1e-9, 1 - 1e-9)
    return np.log(share / (1 - share))


class LocationScale(BaseModel):
    """value = location(causes) + scale(causes) × noise, passed through a sigmoid between `bounds` if there are any."""

    kind: Literal["location-scale"] = "location-scale"
    location: dict[str, PiecewiseLinear]
    log_scale: dict[str, PiecewiseLinear] = {}
    bounds: tuple[float, float] | None = None

    def noise(self, value: Array, causes: Values) -> Array:
        return (stretch(value, self.bounds) - total(self.location, causes)) / self._scale(causes)

    def value(self, noise: Array, causes: Values) -> Array:
        stretched = total(self.location, causes) + self._scale(causes) * noise
        if self.bounds is None:
            return stretched
        return self.bounds[0] + (self.bounds[1] - self.bounds[0]) * (1 + np.tanh(stretched / 2)) / 2

    def counterfactual(self, value: Array, before: Values, after: Values) -> Array:
        # As a difference, so that a value beyond the bounds is not pulled inside by an edit that changes nothing.
        noise = self.noise(value, before)
        return value + (self.value(noise, after) - self.value(noise, before))

    def expected(self, causes: Values) -> Array:
        """The value without noise."""
        return self.value(np.zeros(1), causes)

    def _scale(self, causes: Values) -> Array:
        held = {name: np.clip(causes[name], c.knots[0], c.knots[-1]) for name, c in self.log_scale.items()}
        return np.exp(total(self.log_scale, held))


class Choice(BaseModel):
    """A category is drawn with the softmax of its logit, which is a sum of curves of the causes."""

    kind: Literal["choice"] = "choice"
    logits: list[dict[str, PiecewiseLinear]]

    def probabilities(self, causes: Values) -> Array:
        logits = np.stack([total(curves, causes) for curves in self.logits], axis=1)
        odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -30))
        return odds / odds.sum(axis=1, keepdims=True)

    def counterfactual(self, value: Array, before: Values, after: Values) -> Array:
        """The likeliest category, if as few images change category as the new probabilities allow."""
        rows, codes = np.arange(len(value)), value.round().astype(int)
        old, new = self.probabilities(before), self.probabilities(after)
        growth = new[rows, codes] / old[rows, codes]
        stay = np.minimum(1, growth)
        gain = np.maximum(new - old, 0)
        chances = (1 - stay[:, None]) * gain / np.maximum(gain.sum(axis=1, keepdims=True), 1e-300)
        chances[rows, codes] = stay
        return chances.argmax(axis=1).astype(float)

    def expected(self, causes: Values) -> Array:
        """The mean code: for two categories, the probability of the second."""
        return self.probabilities(causes) @ np.arange(len(self.logits))

"""Fitting the mechanisms that are more than a weighted sum."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy.optimize import minimize
from scipy.special import chdtrc, log_softmax

from cuvbench.core.attributes import Schema, Values
from cuvbench.core.causal.independence import FUNCTIONS, LEVEL, dependence, effective_rows, moments
from cuvbench.core.causal.mechanisms import Array, Choice, LocationScale, PiecewiseLinear, hats, stretch

_ROWS_PER_SEGMENT = 100
_SEGMENTS = 8
_GROSS = 0.15  # a misfit per row: the sum of squared correlations
_BEND = 0.95  # the share of a straight line's error below which a curve is evidence of a cause


class _Basis:
    """Sums of one curve per cause, as a linear model. A continuous cause's curve has `segments` straight parts."""

    def __init__(self, causes: Values, schema: Schema, segments: int) -> None:
        self.knots: dict[str, list[float]] = {
            name: np.unique(np.quantile(x, np.linspace(0, 1, segments + 1)) if schema[name].continuous else x).tolist()
            for name, x in causes.items()
        }
        self.design = np.hstack([hats(causes[name], knots) for name, knots in self.knots.items()])

    def curves(self, coefficients: Array) -> dict[str, PiecewiseLinear]:
        parts = np.split(coefficients, np.cumsum([len(knots) for knots in self.knots.values()])[:-1])
        return {
            name: PiecewiseLinear(knots=knots, values=part.tolist())
            for (name, knots), part in zip(self.knots.items(), parts, strict=True)
        }

    def regress(self, target: Array, weights: Array) -> Array:
        weighted = self.design.T * weights
        return np.linalg.lstsq(weighted @ self.design, weighted @ target, 1e-10)[0].astype(float)


def fit_choice(codes: Array, categories: int, causes: Values, schema: Schema, shares: Array, curved: bool) -> Choice:
    """Multinomial logistic regression, with a weak ridge that keeps it finite where a cause decides the category."""
    basis = _Basis(causes, schema, _segments(shares) if curved else 1)
    chosen, ridge = np.eye(categories)[codes.round().astype(int)] * shares[:, None], 0.01 * shares.max()

    def loss(flat: Array) -> tuple[float, Array]:
        logs = log_softmax(basis.design @ flat.reshape(-1, categories), axis=1)
        gradient = basis.design.T @ (np.exp(logs) * shares[:, None] - chosen)
        return ridge * flat @ flat / 2 - np.sum(chosen * logs), gradient.ravel() + ridge * flat

    best = minimize(loss, np.zeros(basis.design.shape[1] * categories), jac=True, method="L-BFGS-B")
    return Choice(logits=[basis.curves(column) for column in best.x.reshape(-1, categories).T])


def fit_additive(value: Array, causes: Values, schema: Schema, shares: Array, segments: int = 1) -> LocationScale:
    """Least squares, with a shift for each category of a categorical cause."""
    basis = _Basis(causes, schema, segments)
    return LocationScale(location=basis.curves(basis.regress(value, shares)))


def fit_curved(value: Array, causes: Values, schema: Schema, shares: Array) -> LocationScale:
    """The simplest mechanism whose noise is independent of the causes, or else the one that comes closest."""
    tried = []
    for mechanism in _candidates(value, causes, schema, shares):
        tried.append((misfit(mechanism.noise(value, causes), causes, shares), mechanism))
        if is_chance(tried[-1][0], causes):
            break
    return min(tried, key=lambda candidate: candidate[0])[1]


def needs_curve(value: Array, causes: Values, schema: Schema, shares: Array) -> bool:
    """Whether a curve fits far better than a straight line, and leaves noise that is independent of the causes."""
    # A slight bend, or a scale that varies, is what a confounder leaves too.
    line, *curves = islice(_candidates(value, causes, schema, shares), 3)
    if misfit(line.noise(value, causes), causes, shares) < _GROSS * effective_rows(shares):
        return False
    worst = _BEND * moments(value - line.expected(causes), shares)[1]
    return any(
        moments(value - curve.expected(causes), shares)[1] < worst
        and is_chance(misfit(curve.noise(value, causes), causes, shares), causes)
        for curve in curves
    )


def misfit(noise: Array, causes: Values, shares: Array) -> float:
    return sum(dependence(noise, cause, shares) for cause in causes.values())


def is_chance(statistic: float, causes: Values) -> bool:
    """Whether a `misfit` is no more than noise that is independent of `causes` would show."""
    return bool(chdtrc(FUNCTIONS**2 * len(causes), statistic) > LEVEL)


def _segments(shares: Array) -> int:
    return int(np.clip(effective_rows(shares) // _ROWS_PER_SEGMENT, 1, _SEGMENTS))


def _candidates(value: Array, causes: Values, schema: Schema, shares: Array) -> Iterator[LocationScale]:
    """A line, a curve, a sigmoid, and then the last two with noise whose scale varies."""
    segments = _segments(shares)
    yield fit_additive(value, causes, schema, shares)
    yield fit_additive(value, causes, schema, shares, segments)
    straight, curved = _Basis(causes, schema, 1), _Basis(causes, schema, segments)
    bounds = _bounds(value, straight, shares)
    yield LocationScale(location=straight.curves(straight.regress(stretch(value, bounds), shares)), bounds=bounds)
    yield _with_scale(value, curved, shares, None)
    yield _with_scale(value, curved, shares, _bounds(value, curved, shares))


def _bounds(value: Array, basis: _Basis, shares: Array) -> tuple[float, float]:
    """The bounds of the sigmoid under which Gaussian noise is likeliest."""

    def widened(margins: Array) -> tuple[float, float]:
        below, above = np.ptp(value) * np.exp(margins)
        return float(value.min() - below), float(value.max() + above)

    def loss(margins: Array) -> float:
        low, high = widened(margins)
        stretched = stretch(value, (low, high))
        _, spread = moments(stretched - basis.design @ basis.regress(stretched, shares), shares)
        return np.log(spread) + shares @ np.log((value - low) * (high - value) / (high - low))

    return widened(minimize(loss, [-3.0, -3.0], method="Nelder-Mead", bounds=[(-14, 3)] * 2, tol=1e-2).x)


def _with_scale(value: Array, basis: _Basis, shares: Array, bounds: tuple[float, float] | None) -> LocationScale:
    """Location and scale together, by Fisher scoring of a Gaussian likelihood."""
    stretched = stretch(value, bounds)
    log_scale = basis.regress(np.full(len(value), np.log(moments(stretched, shares)[1])), shares)
    for _ in range(20):
        precision = np.exp(-2 * basis.design @ log_scale)
        location = basis.regress(stretched, shares * precision)
        surprise = (stretched - basis.design @ location) ** 2 * precision
        log_scale += basis.regress((np.minimum(surprise, 25) - 1) / 2, shares).clip(-0.5, 0.5)
    return LocationScale(location=basis.curves(location), log_scale=basis.curves(log_scale), bounds=bounds)

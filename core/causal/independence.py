"""How well a linear graph fits: its residuals must be independent, wherever it draws no confounder.

Dependence is measured by the correlations between a few functions of one residual and the same functions of
another. Correlation alone cannot tell a->b from b->a or a<->b; the non-linear functions can, unless the noise is
Gaussian. Under independence, rows × the sum of squared correlations is χ²-distributed.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from cuvbench.core.attributes import Values
from cuvbench.core.causal.graph import Graph, Pair
from cuvbench.core.causal.mechanisms import Array

FUNCTIONS = 5
FREEDOM = FUNCTIONS**2 - 1
"""The degrees of freedom of a linked pair, whose link takes one."""
_SHARE = 0.01  # of a confounded pair's misfit that is never discounted
LEVEL = 1e-4
"""The p-value below which a misfit, or a departure from the Gaussian, is believed."""


def effective_rows(shares: Array) -> float:
    """A sample size at which tests stay valid however the weights depend on the data. It is below Kish's."""
    return float(shares.sum() / shares.max())


def moments(x: Array, shares: Array) -> tuple[float, float]:
    """The weighted mean and standard deviation. A constant gets 1, so that one can divide by it."""
    mean = shares @ x
    return float(mean), float(np.sqrt(shares @ (x - mean) ** 2)) if np.ptp(x) else 1.0


@dataclass(frozen=True)
class Signature:
    """Functions of a variable that are orthonormal on the data: itself, then sines and cosines."""

    functions: NDArray[np.float32]
    """FUNCTIONS × rows, each row of the data scaled by the root of its share, so that products are correlations."""
    slopes: Array
    """Each function's mean derivative by the standardised variable. For a Gaussian, all but the first are 0."""
    scale: float

    @classmethod
    def of(cls, x: Array, shares: Array) -> "Signature":
        mean, scale = moments(x, shares)
        z = ((x - mean) / max(scale, 1e-9)).astype(np.float32)
        sin, cos = np.sin(z), np.cos(z)
        functions = np.stack([z, sin, cos, 2 * sin * cos, 2 * cos * cos - 1])
        means = functions @ (weights := shares.astype(np.float32))
        functions = (functions - means[:, None]) * np.sqrt(weights)
        # The ridge silences functions that a variable with few distinct values does not have.
        whitening = np.linalg.inv(np.linalg.cholesky(functions @ functions.T + 1e-4 * np.eye(FUNCTIONS)))
        slopes = whitening @ [1, means[2], -means[1], 2 * means[4], -2 * means[3]]
        return cls(whitening.astype(np.float32) @ functions, slopes, max(scale, 1e-9))

    def is_gaussian(self, rows: float) -> bool:
        # For a Gaussian, the mean slope of a function of degree k has a variance of about (k + 1) / rows.
        return bool(chdtrc(FUNCTIONS - 1, rows * np.sum(self.slopes[1:] ** 2) / (FUNCTIONS + 1)) > LEVEL)


def dependence(a: Array, b: Array, shares: Array) -> float:
    """The statistic of a test of independence, which is χ² with FUNCTIONS² degrees of freedom if they are."""
    correlations = Signature.of(a, shares).functions @ Signature.of(b, shares).functions.T
    return effective_rows(shares) * float(np.sum(correlations**2))


@dataclass(frozen=True)
class GraphFit:
    weights: dict[Pair, float]
    """In the attributes' own units."""
    misfit: float
    """The dependence that the graph does not account for, on the scale of −2 log-likelihood."""
    adequate: bool
    """Whether the residuals that should be independent pass a test of that."""


class LinearFitter:
    """Fits linear graphs to one data set, sharing the work that they have in common."""

    def __init__(self, values: Values, shares: Array) -> None:
        self.names, self.shares, self.rows = list(values), shares, effective_rows(shares)
        means, self.scales = np.array([moments(x, shares) for x in values.values()]).T
        self.data = (np.stack(list(values.values())) - means[:, None]) / self.scales[:, None]
        self.covariance = self.data * shares @ self.data.T
        self._signature = lru_cache(256)(lambda row: Signature.of(np.array(row) @ self.data, shares))

    def unmixing(self, graph: Graph) -> Array:
        """I − B for the standardised attributes, whose rows turn attributes into residuals.

        Least squares is biased where a confounder reaches an effect through its cause too. So the residuals of the
        causes serve as instruments: each residual is made uncorrelated with them.
        """
        unmixing = np.eye(len(self.names))
        for name in graph.order(self.names):
            if causes := [self.names.index(cause) for cause in graph.causes(name)]:
                effect, instruments = self.names.index(name), unmixing[causes] @ self.covariance
                unmixing[effect, causes] = -np.linalg.lstsq(instruments[:, causes], instruments[:, effect], 1e-9)[0]
        return unmixing

    def signatures(self, unmixing: Array) -> list[Signature]:
        return [self._signature(tuple(row)) for row in unmixing.round(9).tolist()]

    def fit(self, graph: Graph) -> GraphFit:
        """Estimate the weights, and sharpen them by a Gauss–Newton step on all the correlations."""
        size, edges = len(self.names), sorted(graph.edges)
        causes, effects = ([self.names.index(edge[end]) for edge in edges] for end in (0, 1))
        unmixing = self.unmixing(graph)
        signatures = self.signatures(unmixing)
        functions = np.concatenate([signature.functions for signature in signatures])
        slopes, scales = np.array([s.slopes for s in signatures]), np.array([s.scale for s in signatures])
        gram = (functions @ functions.T).astype(float).reshape(size, FUNCTIONS, size, FUNCTIONS)
        with_data = gram[..., 0] * scales @ np.linalg.inv(unmixing).T  # residual × function × attribute

        jacobian = np.zeros((*gram.shape, len(edges)))
        for edge, (cause, effect) in enumerate(zip(causes, effects, strict=True)):
            jacobian[effect, ..., edge] = np.multiply.outer(slopes[effect] / scales[effect], with_data[..., cause])
        first, second = np.triu_indices(size, 1)
        jacobian = jacobian[first, :, second] + jacobian[second, :, first].swapaxes(1, 2)  # pair × 5 × 5 × edge
        correlations = gram[first, :, second]
        pairs = ((self.names[i], self.names[j]) for i, j in zip(first, second, strict=True))
        free = np.array([not graph.is_confounded(*pair) for pair in pairs], dtype=bool)
        design = jacobian[free].reshape(correlations[free].size, len(edges))
        step = np.linalg.solve(design.T @ design + 1e-9 * np.eye(len(edges)), design.T @ correlations[free].ravel())
        correlations = correlations - jacobian @ step

        misfit = self.rows * float(np.sum(correlations[free] ** 2))
        adequate = bool(chdtrc(max(len(design) - len(edges), 1), misfit) > LEVEL)
        for pair in np.flatnonzero(~free):
            misfit += self._confounded_misfit(correlations[pair], np.outer(slopes[first[pair]], slopes[second[pair]]))
        # The step trusts the whole graph, so it is not taken where the data contradict that.
        weights = (step * adequate - unmixing[effects, causes]) * self.scales[effects] / self.scales[causes]
        return GraphFit(dict(zip(edges, weights.tolist(), strict=True)), misfit, adequate)

    def _confounded_misfit(self, correlations: Array, pattern: Array) -> float:
        """A weak confounder gives correlations in proportion to `pattern`. A strong one may give any.

        So what is left beside the pattern is scored as Gaussian with a variance of its own, at least that of chance.
        A small share of it counts in full, so that an edge that is nearly right still beats a pattern that is far off.
        """
        rest = self.rows * float(np.sum(correlations**2) - np.sum(correlations * pattern) ** 2 / np.sum(pattern**2))
        return rest if rest < FREEDOM else FREEDOM * (1 + float(np.log(rest / FREEDOM))) + _SHARE * (rest - FREEDOM)

"""Likelihood-free overcomplete ICA (Ding et al., 2019), from which the published CUV-GAN takes its causal model."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn

from cuvbench.core.attributes import Schema, Values
from cuvbench.core.causal import CausalModel, Edge
from cuvbench.core.causal.confounders import UNIFORM_SD, orientation
from cuvbench.core.causal.mechanisms import Array
from cuvbench.core.causal.noise import Density
from cuvbench.core.runtime import current
from cuvbench.core.training import Objective, Sampler, train

_BATCH, _SCORED_ROWS, _HIDDEN = 256, 4096, 16
_BANDWIDTHS = (0.2, 1.0)  # squared, per attribute
_SPARSITY = 0.0003
_LEARNING_RATE = 0.02
_WEAKEST = 0.1  # standardised weights below this are taken for zero


class _Mixture(nn.Module):
    """Attributes = A × sources, where one small network per source shapes Gaussian noise into it."""

    quantiles: Tensor

    def __init__(self, attributes: int, sources: int) -> None:
        super().__init__()
        self.mixing = nn.Parameter(torch.randn(attributes, sources) / sources**0.5)
        self.inner, self.bias, self.outer = (nn.Parameter(torch.randn(sources, _HIDDEN)) for _ in range(3))
        self.register_buffer("quantiles", torch.special.ndtri((torch.arange(128.0) + 0.5) / 128)[:, None])

    def shape(self, noise: Tensor) -> Tensor:
        """Sources of mean 0 and variance 1, so that A alone holds their scale."""
        both = torch.cat([self.quantiles.expand(-1, noise.shape[1]), noise])
        shaped = (torch.tanh(both[..., None] * self.inner + self.bias) * self.inner.sign() * self.outer.abs()).sum(-1)
        reference, sources = shaped.split([len(self.quantiles), len(noise)])
        return (sources - reference.mean(0)) / reference.std(0)

    def noise(self, rows: int) -> Tensor:
        return torch.randn(rows, self.mixing.shape[1], device=self.mixing.device)

    def loss(self, real: Tensor, noise: Tensor) -> Tensor:
        return _mmd(self.shape(noise) @ self.mixing.T, real) + _SPARSITY * self.mixing.abs().sum()


def _mmd(a: Tensor, b: Tensor) -> Tensor:
    """The maximum mean discrepancy, under a sum of rational-quadratic kernels."""

    def similarity(x: Tensor, y: Tensor) -> Tensor:
        squares = torch.addmm(x.square().sum(1, keepdim=True) + y.square().sum(1), x, y.T, alpha=-2)
        return torch.stack([w * (squares + w).reciprocal().mean() for w in widths]).sum()

    widths = [bandwidth * a.shape[1] for bandwidth in _BANDWIDTHS]
    return (similarity(a, a) - 2 * similarity(a, b) + similarity(b, b)).clamp(min=1e-8).sqrt()


@dataclass(frozen=True)
class Lfoica:
    """Standardised attributes are distributed as `sources(n) @ mixing.T`."""

    causal_model: CausalModel
    mixing: Tensor
    """Attributes × sources: the latents, then each attribute's own noise."""
    _mixture: _Mixture
    _arrangement: Tensor
    """The signed permutation from the mixture's sources to those of `mixing`."""

    @torch.no_grad()
    def sources(self, n: int) -> Tensor:
        """Draw n × sources, each of mean 0 and variance 1. A latent's source s stands for 0.5 + s / √12 on [0, 1]."""
        return self._mixture.shape(self._mixture.noise(n)) @ self._arrangement


def fit_lfoica(values: Values, schema: Schema, *, latents: int = 1, restarts: int = 4, updates: int = 3000) -> Lfoica:
    """Fit from random starts and keep the lowest loss. Only continuous attributes get edges in the causal model."""
    table = np.stack(list(values.values()), axis=1)
    means, scales = table.mean(axis=0), np.where(np.ptp(table, axis=0) > 0, table.std(axis=0), 1)
    data = torch.from_numpy((table - means) / scales).float()
    scored = data[torch.randperm(len(data))[:_SCORED_ROWS]].to(current().device)
    noise = torch.randn(_SCORED_ROWS, len(values) + latents, device=current().device)
    _, mixture = max((_fit_once(data, scored, noise, updates) for _ in range(restarts)), key=lambda fit: fit[0])

    found = mixture.cpu().mixing.detach()
    _, arrangement = min(_arrangements(found.double().numpy(), scales, latents), key=lambda pair: pair[0])
    signed = torch.from_numpy(arrangement).float()
    fit = Lfoica(CausalModel(attributes=list(values)), found @ signed, mixture, signed)
    _read_model(fit, schema, means, scales)
    return fit


def _fit_once(data: Tensor, scored: Tensor, noise: Tensor, updates: int) -> tuple[float, _Mixture]:
    mixture, rows = _Mixture(data.shape[1], noise.shape[1]).to(noise.device), Sampler(data, size=_BATCH)
    score = train(
        "LFOICA",
        [Objective(mixture, mixture.loss, _LEARNING_RATE)],
        lambda: (*rows(), mixture.noise(_BATCH)),
        updates=updates,
        score=torch.no_grad()(lambda: -mixture.loss(scored, noise).item()),
        checks=1,
        mixed_precision=False,
    )
    return score or 0.0, mixture


def _weights(mixing: Array) -> Array:
    """B (attributes × latents, then attributes) from A, by the paper's Eq. 12."""
    shared, own = np.split(mixing, [mixing.shape[1] - len(mixing)], axis=1)
    unmixing = np.linalg.pinv(own)
    unmixing /= np.diag(unmixing)[:, None]
    return np.hstack([unmixing @ shared, np.eye(len(mixing)) - unmixing])


def _arrangements(mixing: Array, scales: Array, latents: int) -> Iterator[tuple[float, Array]]:
    """For each choice of latent sources: how far B is from sparse, and the signed permutation of A's columns."""
    columns = np.arange(mixing.shape[1])
    for shared in map(list, combinations(columns, latents)):
        own = np.delete(columns, shared)
        _, matched = linear_sum_assignment(np.log(np.abs(np.linalg.pinv(mixing[:, own]).T) + 1e-12), maximize=True)
        arrangement = np.eye(len(columns))[:, [*shared, *own[matched]]]
        weights = _weights(mixing @ arrangement)
        arrangement[:, :latents] *= orientation(weights[:, :latents] * scales[:, None])
        yield float(np.sqrt(np.abs(weights)).sum()), arrangement


def _read_model(fit: Lfoica, schema: Schema, means: Array, scales: Array) -> None:
    """Fill in the causal model: strongest edges first, leaving out those that are weak or would close a cycle."""
    model, mixing = fit.causal_model, fit.mixing.double().numpy()
    weights = _weights(mixing)
    model.latents = [f"latent_{number + 1}" for number in range(mixing.shape[1] - len(mixing))]
    names, units = model.latents + model.attributes, np.r_[[UNIFORM_SD] * len(model.latents), scales]
    for row, column in sorted(np.argwhere(np.abs(weights) >= _WEAKEST), key=lambda at: -abs(weights[*at])):
        cause, effect = names[column], model.attributes[row]
        continuous = all(schema[name].continuous for name in (cause, effect) if name in schema)
        if continuous and cause not in model.descendants([effect]):
            weight = weights[row, column] * scales[row] / units[column]
            model.edges.append(Edge(cause=cause, effect=effect, weight=weight))

    sources = fit.sources(20_000).double().numpy()
    drawn = dict(zip(model.attributes, (sources @ mixing.T * scales + means).T, strict=True))
    drawn |= dict(zip(model.latents, 0.5 + UNIFORM_SD * sources.T, strict=False))
    for name in dict.fromkeys(effect for latent in model.latents for effect in model.effects(latent)):
        noise = drawn[name] - sum(weight * drawn[cause] for cause, weight in model.causes(name).items())
        model.noises[name] = Density.of(noise)

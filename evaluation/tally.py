"""Rates with what is needed to say how far they can be trusted, also when one person has several images."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from cuvbench.evaluation.people import Clusters, are_pairs, pair_design_effect

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]

FEW = 30
"""A group of fewer images than this is too small to go by."""

_MOST_DRAWS, _FEWEST_DRAWS, _DRAWING_BUDGET = 1_000, 20, 1_000_000


@dataclass(frozen=True, eq=False)
class Tally:
    """How many independent units (images, or people) of each kind there are behind each rate in each group.

    A kind is a number of hits out of a number of images. Without clusters there are two: 1 of 1, and 0 of 1.
    """

    units: NDArray[Any]
    """Rates × groups × kinds. They are whole, unless they stand for effective sizes."""
    kinds: Integers
    """Kinds × 2: hits and images."""
    effects: Floats | None = None
    """Rates × groups: the design effects of rows that are pairs of people, and so fall into no units."""

    @classmethod
    def of_images(cls, hits: NDArray[Any], totals: NDArray[Any]) -> Self:
        return cls(np.stack([hits, totals - hits], axis=-1), np.array([[1, 1], [0, 1]]))

    @classmethod
    def of_rows(cls, rates: Iterable[tuple[Mask, Mask]], groups: Integers, clusters: Integers | None) -> Self:
        """Tally rates given as (which rows are hits, which rows count), for groups coded from 0."""
        width = int(groups.max()) + 1
        if clusters is not None and are_pairs(clusters):
            return cls.stack([cls._of_pairs(hit[base], groups[base], clusters[base], width) for hit, base in rates])
        if clusters is None:
            sums = [[np.bincount(groups[rows], minlength=width) for rows in (hit & base, base)] for hit, base in rates]
            return cls.of_images(*np.swapaxes(sums, 0, 1))
        owners, unit = _numbered(clusters * width + groups)
        tallies = []
        for hit, base in rates:
            hits, images = (np.bincount(unit[rows], minlength=len(owners)) for rows in (hit & base, base))
            span, counted = images.max() + 1, images > 0
            kinds, kind = _numbered((hits * span + images)[counted])
            units = np.bincount(owners[counted] % width * len(kinds) + kind, minlength=width * len(kinds))
            tallies.append(cls(units.reshape(1, width, len(kinds)), np.stack(np.divmod(kinds, span), axis=1)))
        return cls.stack(tallies)

    @classmethod
    def _of_pairs(cls, hits: Mask, groups: Integers, pairs: Clusters, width: int) -> Self:
        counts = (np.bincount(own, minlength=width)[None] for own in (groups[hits], groups))
        effects = [pair_design_effect(hits[own], pairs[own]) for own in (groups == group for group in range(width))]
        return replace(cls.of_images(*counts), effects=np.array([effects]))

    @classmethod
    def stack(cls, tallies: Sequence[Self]) -> Self:
        """Put the rates of several tallies of the same groups together."""
        kinds, places = np.unique(np.concatenate([tally.kinds for tally in tallies]), axis=0, return_inverse=True)
        blocks, start = [], 0
        for tally in tallies:
            blocks.append(np.zeros((*tally.units.shape[:2], len(kinds)), tally.units.dtype))
            blocks[-1][..., places.ravel()[start : start + len(tally.kinds)]] = tally.units
            start += len(tally.kinds)
        effects = [tally.effects for tally in tallies if tally.effects is not None]
        return cls(np.concatenate(blocks), kinds, np.concatenate(effects) if effects else None)

    def take(self, rates: Mask) -> Self:
        return replace(self, units=self.units[rates], effects=None if self.effects is None else self.effects[rates])

    def opposite(self) -> Self:
        """The shares of misses."""
        hits, images = self.kinds.T
        return replace(self, kinds=np.stack([images - hits, images], axis=1))

    @cached_property
    def totals(self) -> Integers:
        return self.units @ self.kinds[:, 1]

    @cached_property
    def rates(self) -> Floats:
        """Rates × groups, NaN where there are no images."""
        return _ratio(self.units @ self.kinds[:, 0], self.totals)

    @cached_property
    def effective_sizes(self) -> Floats:
        """How many independent images would tell as much: the totals over the design effect.

        The variance is the jackknife's over people. Few hits say little about how alike one person's images are, so
        the design effect is drawn towards its worst case, that they are all the same, with the weight of one person.
        """
        if self.effects is not None:
            return np.where(self.totals > 0, self.totals / self.effects, np.nan)
        hits, images = self.kinds.T
        worst = _ratio(self.units @ images**2, self.totals)
        totals = self.totals[..., None]
        residuals = (hits - self.rates[..., None] * images) * totals / np.maximum(totals - images, 1)
        scatter, binomial = (self.units * residuals**2).sum(axis=-1), self.totals * self.rates * (1 - self.rates)
        return self.totals / np.clip((scatter + worst**2) / (binomial + worst), 1, worst)

    def limits(self, alpha: float, scale: float = 1.0) -> tuple[Floats, Floats]:
        """The limits of each rate, were there `scale` times as many images."""
        return exact_limits(self.rates, self.effective_sizes * scale, alpha)

    @property
    def comparable(self) -> bool:
        """Whether at least two groups have one of the rates."""
        return bool(((self.totals > 0).sum(axis=1) > 1).any())

    @property
    def worth(self) -> Floats:
        """What one image is worth in independent ones, for each rate in each group."""
        return np.nan_to_num(self.effective_sizes / np.maximum(self.totals, 1), nan=1.0)

    def standardised(self, hits: Integers, totals: Integers) -> Self:
        """These rates, had every group the same mix of strata. `hits` and `totals` are rates × strata × groups.

        The weights are Mantel and Haenszel's, and the effective sizes Korn and Graubard's. A stratum that lacks a group
        weighs nothing.
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            inverse = np.where(totals.any(axis=1, keepdims=True), 1 / totals, 0)
            weights = 1 / inverse.sum(axis=2, keepdims=True)
            weights = np.nan_to_num(weights / weights.sum(axis=1, keepdims=True))
            sizes = np.nan_to_num(1 / np.nansum(weights**2 * inverse, axis=1), posinf=0) * self.worth
            return self.of_images(np.minimum(np.nansum(weights * hits / totals, axis=1), 1) * sizes, sizes)

    def permuted(self, seed: int) -> Floats:
        """Draws × rates × groups: the rates when each one's units are dealt to the groups at random."""
        random = np.random.default_rng(seed)
        draws = int(np.clip(_DRAWING_BUDGET // self.units.size, _FEWEST_DRAWS, _MOST_DRAWS))
        effects = 1 if self.effects is None else self.effects[..., None]
        effective = self.units / effects
        units = np.rint(effective).astype(np.int64)
        left = np.repeat(units.sum(axis=1)[None], draws, axis=0)
        dealt = np.zeros((draws, *self.units.shape[:2], 2), np.int64)
        for group, size in enumerate(units.sum(axis=2).T[:-1]):
            wanted, others = np.broadcast_to(size, left.shape[:2]), left.sum(axis=2)
            for kind, content in enumerate(self.kinds):
                others = others - left[..., kind]
                taken = random.hypergeometric(left[..., kind], others, wanted)
                left[..., kind] -= taken
                wanted = wanted - taken
                dealt[:, :, group] += taken[..., None] * content
        dealt[:, :, -1] = left @ self.kinds
        return _ratio(dealt[..., 0], dealt[..., 1])


def exact_limits(rates: Floats, sizes: Floats, alpha: float) -> tuple[Floats, Floats]:
    """Two-sided Clopper–Pearson limits. Sizes need not be whole."""
    hits, misses = rates * sizes, (1 - rates) * sizes
    low = np.where(hits == 0, 0.0, betaincinv(hits, misses + 1, alpha / 2))
    return low, np.where(misses == 0, 1.0, 1 - betaincinv(misses, hits + 1, alpha / 2))


def _numbered(keys: Integers) -> tuple[Integers, Integers]:
    """The different keys in order, and each one's place among them. Where they lie close, counting beats sorting."""
    if keys.max(initial=0) > 8 * len(keys):
        return np.unique(keys, return_inverse=True)
    used = np.bincount(keys) > 0
    return np.flatnonzero(used), (np.cumsum(used) - 1)[keys]


def _ratio(numerator: Integers, denominator: Integers) -> Floats:
    return np.divide(numerator, denominator, out=np.full(numerator.shape, np.nan), where=denominator > 0)

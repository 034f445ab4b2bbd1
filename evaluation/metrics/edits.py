"""How good edits are, from what an independent probe reads off the images before and after. No truth is needed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cuvbench.core.attributes import Schema, Values
from cuvbench.core.change import share_made
from cuvbench.core.results.measure import Measure

_LEAST_CORRELATION = 0.3


@dataclass(frozen=True)
class Readings:
    """One attribute's edit of some images."""

    name: str
    schema: Schema
    factual: Values
    requested: Values
    """Every attribute as the generator says that it would be: the edited one, its descendants, and the rest."""
    before: Values
    after: Values

    def __getitem__(self, rows: NDArray[np.bool_] | NDArray[np.int64]) -> Self:
        parts = (self.factual, self.requested, self.before, self.after)
        return type(self)(self.name, self.schema, *({name: part[name][rows] for name in part} for part in parts))

    @property
    def readable(self) -> bool:
        """Whether the probe can tell the attribute from the image at all. If not, its edits cannot be judged."""
        factual, read = self.factual[self.name], self.before[self.name]
        if self.schema[self.name].continuous:
            return bool(np.ptp(read) and np.ptp(factual) and np.corrcoef(factual, read)[0, 1] > _LEAST_CORRELATION)
        return can_tell(factual, read, len(self.schema[self.name].categories))

    def effect(self) -> float:
        """The share of the requested change that the probe sees."""
        parts = (self.factual, self.requested, self.before, self.after)
        return share_made(self.schema[self.name], *(part[self.name] for part in parts))

    def moved(self, names: Iterable[str]) -> dict[str, float]:
        """How far each reading moved: as a share of its range, or the share of images whose category changed."""
        moves = {}
        for name in names:
            attribute, move = self.schema[name], np.abs(self.after[name] - self.before[name])
            moves[name] = _mean(move / (attribute.high - attribute.low) if attribute.continuous else move > 0)
        return moves

    def side_effects(self) -> dict[str, float]:
        """`moved`, for the attributes that should have stayed."""
        others = [name for name in self.schema if name != self.name]
        return self.moved(name for name in others if np.allclose(self.requested[name], self.factual[name]))

    def miss(self, name: str) -> float:
        """How far an attribute's reading is from the requested value."""
        return _mean(np.abs(self.after[name] - self.requested[name]))

    def metrics(self) -> dict[Measure, float]:
        metrics = {}
        if self.schema[self.name].continuous:
            metrics[Measure("effectiveness", edited=self.name)] = self.miss(self.name)
        metrics[Measure("success", edited=self.name)] = self.effect()
        if side_effects := self.side_effects():
            metrics[Measure("side_effects", edited=self.name)] = _mean(np.array(list(side_effects.values())))
        return metrics

    def breakdown(self, groups: Mapping[str, NDArray[np.bool_]]) -> dict[Measure, float]:
        """The metrics in each group and in each direction, and the side effect on each other attribute."""
        attribute = self.schema[self.name]
        parts: dict[tuple[str | None, str | None], NDArray[np.bool_]] = {(name, None): groups[name] for name in groups}
        if len(attribute.categories) == 2:
            parts |= {(None, to): self.requested[self.name] == code for code, to in enumerate(attribute.categories)}
        metrics = {Measure("side_effects", edited=self.name, on=on): move for on, move in self.side_effects().items()}
        for name in (name for name, other in self.schema.items() if other.continuous and name != self.name):
            metrics[Measure("effectiveness", edited=self.name, on=name)] = self.miss(name)
        for (group, to), rows in parts.items():
            if rows.sum() > 1:
                metrics |= {replace(one, group=group, to=to): value for one, value in self[rows].metrics().items()}
        return metrics


def can_tell(truth: NDArray[np.number], read: NDArray[np.number], categories: int) -> bool:
    """Whether categories are read clearly better than by chance."""
    recalls, chance = [np.mean(read[truth == code] == code) for code in np.unique(truth)], 1 / categories
    return bool(np.mean(recalls) > chance + _LEAST_CORRELATION * (1 - chance))


def frechet_distance(first: NDArray[np.floating], second: NDArray[np.floating]) -> float:
    """Between Gaussians fitted to two sets of features, N×D."""
    one, other = np.cov(first, rowvar=False), np.cov(second, rowvar=False)
    shared = np.sqrt(np.linalg.eigvals(one @ other).real.clip(0)).sum()
    return max(0.0, float(np.square(first.mean(0) - second.mean(0)).sum() + np.trace(one + other) - 2 * shared))


def _mean(values: NDArray[np.floating] | NDArray[np.bool_]) -> float:
    return float(values.mean()) if values.size else np.nan

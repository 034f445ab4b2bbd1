"""Giving the photographs of a request the surroundings of other people's."""

from collections.abc import Callable, Sequence

import numpy as np
from torch import Tensor

from cuvbench.core.errors import InputError
from cuvbench.core.images import conform
from cuvbench.evaluation.regions import open_region
from cuvbench.evaluation.regions.base import Cutout
from cuvbench.evaluation.regions.donors import match
from cuvbench.evaluation.sources.base import Photographs
from cuvbench.evaluation.tally import Integers, Mask

SWAP = "swap"
NO_DONOR = "no other person's image could give it surroundings"
_FEWEST_CANDIDATES, _MOST_TRIED = 12, 60

type Suits = Callable[[Integers], Mask]
"""Given rows, says edits × rows which of them may be each edit's donor."""


class Surroundings:
    """Donors are the request's own photographs, which have been searched already, and as few others as it takes."""

    def __init__(self, region: str, photographs: Photographs) -> None:
        opened = open_region(region, photographs.table, photographs.images, photographs.root)
        if not isinstance(opened, Cutout):
            raise InputError(f"The region '{opened.name}' has no surroundings to swap. It is for `cuvbench audit`.")
        self.region, self._donors = opened, photographs.donors
        self._people = np.arange(len(photographs.images)) if photographs.people is None else photographs.people

    def choose(self, rows: Integers, suits: Suits) -> Integers:
        """For each of these located rows its donor's row, or -1."""
        pool = np.concatenate([rows, np.random.default_rng(rows).permutation(np.setdiff1d(self._donors, rows))])
        allowed = suits(pool) & (self._people[rows, None] != self._people[pool])
        taken = np.isin(pool, rows)
        for own in allowed:
            for at in np.array_split(np.flatnonzero(own & ~taken)[:_MOST_TRIED], _MOST_TRIED // 4):
                if (own & taken).sum() >= _FEWEST_CANDIDATES or not len(at):
                    break
                taken[at] = self.region.locate(pool[at]) == ""
        chosen = match(self.region.traits(rows), self.region.traits(pool[taken]), allowed[:, taken])
        return np.where(chosen < 0, -1, pool[taken][chosen])

    def surround(self, rows: Integers, views: Sequence[Tensor], donors: Integers) -> list[Tensor]:
        """The regions of `views`, which are these rows' images or edits of them, in their donors' surroundings."""
        outsides = self.region.pieces(donors[donors >= 0])
        return [
            view if donor < 0 else conform(self.region.swap(self.region.piece(row, view), next(outsides)), view.shape)
            for row, view, donor in zip(rows, views, donors, strict=True)
        ]

    def fingerprint(self) -> str:
        return f"{self.region.fingerprint()}-{hash(tuple(self._people.tolist())):x}"


def failures(*donors: Integers) -> list[str]:
    return [NO_DONOR if least < 0 else "" for least in np.min(donors, axis=0)]

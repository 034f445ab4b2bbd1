"""Which images are swapped with which.

People are dealt into small blocks, and swap only within their own. The blocks then share nobody, however often a
donor serves and however many images a person has, so intervals can go by the blocks.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cuvbench.evaluation.regions.donors import deal, match
from cuvbench.evaluation.tally import Floats, Integers

FEWEST_BLOCKS = 5
FEWEST_PEOPLE = 2 * FEWEST_BLOCKS
"""In each of two groups. A block needs two of each, since nobody is their own donor."""
_MOST_BLOCKS, _FEWEST_DRAWN, _PEOPLE_IN_A_BLOCK = 32, 4, 8


@dataclass(frozen=True)
class SwapPlan:
    """The arrays have an entry for each composite."""

    insides: Integers
    outsides: Integers
    blocks: Integers
    weights: Floats
    """Of each block. They sum to 1."""

    def __len__(self) -> int:
        return len(self.insides)


def draw_like_all(cells: Integers, answers: Integers, sizes: Floats, random: np.random.Generator) -> Integers:
    """Positions of about `sizes` rows of each cell, among which each answer is as common as in the whole cell.

    `answers` is models × rows, and `sizes` has an entry for each row.
    """
    order, drawn = np.lexsort([random.random(len(cells)), *answers]), []
    for places in pd.Series(order).groupby(cells[order]).indices.values():
        rows = order[places]
        wanted = sizes[rows[0]]
        count = min(max(ceil(wanted), _FEWEST_DRAWN), len(rows))
        spaced = (np.arange(count) + random.random()) * len(rows) / count
        drawn.append(rows[spaced.astype(int)])
    return random.permutation(np.concatenate(drawn))


def one_cell_each(cells: Integers, people: Integers, random: np.random.Generator) -> NDArray[np.bool_]:
    """The rows that remain when a person with images in several cells keeps those of one, chosen at random."""
    order = random.permutation(len(cells))
    kept = np.empty_like(cells)
    kept[order] = pd.Series(cells[order]).groupby(people[order]).transform("first")
    return kept == cells


def plan_between(
    rows: Integers, sides: Integers, strata: Integers, people: Integers, traits: Floats, shares: Floats
) -> SwapPlan:
    """Give each image a donor of its own side, 0 or 1, and one of the other, in its own stratum.

    `shares` is the weight of each stratum. One with fewer than two people on a side is left out.
    """
    blocks, weights = list[Integers](), list[float]()
    for stratum in np.unique(strata):
        own = list(_blocks([np.flatnonzero((strata == stratum) & (sides == side)) for side in (0, 1)], people, traits))
        blocks += own
        weights += [shares[stratum] * len(block) / sum(map(len, own)) for block in own]
    pairs = []
    for block in blocks:
        few, many = sorted((block[sides[block] == side] for side in (0, 1)), key=len)
        across = np.stack([many, _donors(many, few, people, traits)])
        within = [np.stack([own, _donors(own, own, people, traits)]) for own in (few, many)]
        pairs.append(np.hstack([*within, across, across[::-1]]))
    return _plan(rows, pairs, weights)


def plan_among(rows: Integers, people: Integers, traits: Floats, random: np.random.Generator) -> SwapPlan:
    """Give each image the surroundings of another person, who is the likest of a few that were drawn at random."""
    names, person = np.unique(people, return_inverse=True)
    count = max(len(names) // _PEOPLE_IN_A_BLOCK, min(len(names) // 2, _MOST_BLOCKS))
    dealt = random.permutation(len(names))[person] % max(count, 1)
    blocks = [np.flatnonzero(dealt == block) for block in range(count)]
    pairs = [np.stack([block, _donors(block, block, people, traits)]) for block in blocks]
    return _plan(rows, pairs, list(map(len, blocks)))


def _blocks(sides: list[Integers], people: Integers, traits: Floats) -> Iterator[Integers]:
    persons = [np.unique(people[side], return_inverse=True)[1] for side in sides]
    if not (count := min(*(len(np.unique(own)) // 2 for own in persons), _MOST_BLOCKS)):
        return
    means = [
        pd.DataFrame(traits[side]).groupby(own).mean().to_numpy() for side, own in zip(sides, persons, strict=True)
    ]
    dealt = np.concatenate([blocks[own] for blocks, own in zip(deal(means, count), persons, strict=True)])
    yield from (np.concatenate(sides)[dealt == block] for block in range(count))


def _donors(own: Integers, among: Integers, people: Integers, traits: Floats) -> Integers:
    return among[match(traits[own], traits[among], people[own, None] != people[among])]


def _plan(rows: Integers, pairs: list[Integers], weights: list[float]) -> SwapPlan:
    insides, outsides = rows[np.hstack([np.empty((2, 0), np.int64), *pairs])]
    blocks = np.repeat(np.arange(len(pairs)), [own.shape[1] for own in pairs])
    return SwapPlan(insides, outsides, blocks, np.array(weights) / max(sum(weights), 1e-12))

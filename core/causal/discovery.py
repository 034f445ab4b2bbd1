"""Blind search for the graph among continuous attributes, with latent confounders."""

from contextlib import suppress
from functools import cache
from graphlib import CycleError
from itertools import combinations

import numpy as np

from cuvbench.core.attributes import Values
from cuvbench.core.causal.graph import Graph
from cuvbench.core.causal.independence import LinearFitter
from cuvbench.core.causal.mechanisms import Array
from cuvbench.core.errors import InputError

MOST_ATTRIBUTES = 10
FEWEST_ROWS = 100
_ARROWS = ("", "->", "<-", "<->")
_LINK_COST = 15.0  # what χ² with one degree of freedom exceeds once in 10,000 times
_MARGIN = 4.0  # by which an edge must beat its reverse and a confounder
_RESTARTS = 10


def discover(values: Values, shares: Array, rng: np.random.Generator) -> tuple[Graph, list[str]]:
    """Return the sparsest graph that leaves independent residuals, and notes on what the data left open."""
    if len(values) > MOST_ATTRIBUTES:
        raise InputError(
            f"The graph can be searched for among at most {MOST_ATTRIBUTES} continuous attributes, and there are "
            f'{len(values)}. Name fewer, or give the graph: --graph "a->b, b<->c", or --graph none.'
        )
    if len(values) < 2:
        return Graph(), []
    search = _Search(LinearFitter(values, shares), rng)
    if search.fitter.rows < FEWEST_ROWS:
        return Graph(), [
            f"No graph was searched for: that takes {FEWEST_ROWS} images, and these count as "
            f"{search.fitter.rows:.0f}. The attributes are edited independently unless you give --graph."
        ]
    graph, notes = search.best(), []
    if not search.fitter.fit(graph).adequate:
        notes.append(
            "No linear model fits these attributes well, so the graph may be wrong. Check it, or give --graph."
        )
    for cause, effect in search.undecided(graph):
        graph = graph.relinked(cause, effect, "<->")
    for a, b in sorted(graph.confounded):
        if not search.is_clear(graph, a, b):
            notes.append(
                f"'{a}' and '{b}' go together, but the data cannot tell whether one causes the other (too few images, "
                "or noise too close to Gaussian). Editing one leaves the other alone unless you give --graph."
            )
    return graph, notes


class _Search:
    """Iterated local search, in which a move changes the link of one pair."""

    def __init__(self, fitter: LinearFitter, rng: np.random.Generator) -> None:
        self.fitter, self.rng, self.pairs = fitter, rng, list(combinations(fitter.names, 2))
        self.cost = cache(self._cost)

    def _cost(self, graph: Graph) -> float:
        with suppress(CycleError):
            return self.fitter.fit(graph).misfit + _LINK_COST * (len(graph.edges) + len(graph.confounded))
        return np.inf

    def best(self) -> Graph:
        best = min(self._descend(Graph()), self._descend(self._complete()), key=self.cost)
        for _ in range(_RESTARTS):
            best = min(best, self._descend(self._shaken(best)), key=self.cost)
        return best

    def undecided(self, graph: Graph) -> list[tuple[str, str]]:
        return [edge for edge in sorted(graph.edges) if not self.is_clear(graph, *edge)]

    def is_clear(self, graph: Graph, a: str, b: str) -> bool:
        """Whether the data tell the link between `a` and `b` from the other kinds of link."""
        noises = dict(zip(self.fitter.names, self.fitter.signatures(self.fitter.unmixing(graph)), strict=True))
        if all(noises[name].is_gaussian(self.fitter.rows) for name in (a, b)):
            return False
        rivals = {graph.relinked(a, b, arrow) for arrow in _ARROWS if arrow} - {graph}
        return min(map(self.cost, rivals)) > self.cost(graph) + _MARGIN

    def _descend(self, graph: Graph) -> Graph:
        start = None
        while graph != start:
            start = graph
            for pair in self.rng.permutation(len(self.pairs)):
                graph = min(graph, *(graph.relinked(*self.pairs[pair], arrow) for arrow in _ARROWS), key=self.cost)
        return graph

    def _complete(self) -> Graph:
        """Every edge of a causal order, built from the front as in DirectLiNGAM (Shimizu et al., 2011)."""
        graph, rest = Graph(), list(self.fitter.names)
        while len(rest) > 1:
            # The attributes that are yet to be placed may depend on each other in any way.
            candidates = {
                name: Graph(
                    graph.edges | {(name, other) for other in rest if other != name},
                    frozenset(combinations(sorted(set(rest) - {name}), 2)),
                )
                for name in rest
            }
            first = min(rest, key=lambda name: self.cost(candidates[name]))
            graph = Graph(candidates[first].edges)
            rest.remove(first)
        return graph

    def _shaken(self, graph: Graph) -> Graph:
        """Draw anew the links of one attribute: a way out that no single move offers."""
        name = self.fitter.names[self.rng.integers(len(self.fitter.names))]
        for pair in self.pairs:
            if name in pair and self.cost(moved := graph.relinked(*pair, self.rng.choice(_ARROWS))) < np.inf:
                graph = moved
        return graph

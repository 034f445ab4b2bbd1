"""Blind search for the graph among continuous attributes, with latent confounders."""

from contextlib import suppress
from functools import cache
from graphlib import CycleError
from itertools import combinations

import numpy as np

from cuvbench.core.attributes import Schema, Values
from cuvbench.core.causal.graph import Graph, Pair
from cuvbench.core.causal.independence import LinearFitter, effective_rows
from cuvbench.core.causal.mechanisms import Array
from cuvbench.core.causal.regression import needs_curve
from cuvbench.core.errors import InputError

MOST_ATTRIBUTES = 10
FEWEST_ROWS = 100
_ARROWS = ("", "->", "<-", "<->")
# In units of −2 log-likelihood. A false edge changes an attribute that should stay, and a false confounder does not,
# so an edge must show by a wide margin that it is no confounder.
_CONFOUNDER_COST, _EDGE_COST = 18.0, 42.0
_LATENT_COST = 2 * _EDGE_COST
_MARGIN = 4.0  # by which a link must fit better than its rivals to be called clear
_RESTARTS = 10


def discover(
    values: Values, schema: Schema, shares: Array, rng: np.random.Generator, *, curved: bool = False
) -> tuple[Graph, list[str]]:
    """Return the sparsest graph that leaves independent residuals, and notes on what the data left open."""
    if len(values) > MOST_ATTRIBUTES:
        raise InputError(
            f"The graph can be searched for among at most {MOST_ATTRIBUTES} continuous attributes, and there are "
            f'{len(values)}. Name fewer, or give the graph: --graph "a->b, b<->c", or --graph none.'
        )
    if len(values) < 2:
        return Graph(), []
    if (rows := effective_rows(shares)) < FEWEST_ROWS:
        return Graph(), [
            f"No graph was searched for: that takes {FEWEST_ROWS} images, and these count as {rows:.0f}. "
            "The attributes are edited independently unless you give --graph."
        ]
    search = _Search(LinearFitter(values, shares), rng)
    graph, notes = search.best(), []
    if not search.fitter.fit(graph).adequate:
        notes.append("No linear model fits these attributes well, so the graph may be wrong. Check it.")
    for edge in [edge for edge in sorted(graph.edges) if not search.is_clear(graph, *edge)]:
        graph = graph.relinked(*edge, "<->")
    for a, b in sorted(graph.confounded):
        if bent := _curved_edge(graph, a, b, values, schema, shares):
            if curved:
                graph = graph.relinked(*bent, "->")
            else:
                notes.append(f"'{bent[0]}' seems to cause '{bent[1]}', but not linearly. Use non-linear mechanisms.")
        elif not search.is_clear(graph, a, b):
            notes.append(
                f"'{a}' and '{b}' go together, but the data cannot tell whether one causes the other (too few images, "
                "or noise too close to Gaussian). Editing one leaves the other alone unless you give --graph."
            )
    return graph, notes


def _curved_edge(graph: Graph, a: str, b: str, values: Values, schema: Schema, shares: Array) -> Pair | None:
    """The edge that explains what looks confounded to a linear model, if just one does (Hoyer et al., 2009)."""
    found = []
    for cause, effect in ((a, b), (b, a)):
        with suppress(CycleError):
            (rival := graph.relinked(cause, effect, "->")).order(values)
            if needs_curve(values[effect], {name: values[name] for name in rival.causes(effect)}, schema, shares):
                found.append((cause, effect))
    return found[0] if len(found) == 1 else None


class _Search:
    """Iterated local search, in which a move changes the link of one pair."""

    def __init__(self, fitter: LinearFitter, rng: np.random.Generator) -> None:
        self.fitter, self.rng, self.pairs = fitter, rng, list(combinations(fitter.names, 2))
        self.misfit = cache(self._misfit)

    def _misfit(self, graph: Graph) -> float:
        with suppress(CycleError):
            return self.fitter.fit(graph).misfit
        return np.inf

    def cost(self, graph: Graph) -> float:
        return self.misfit(graph) + _EDGE_COST * len(graph.edges) + _CONFOUNDER_COST * len(graph.confounded)

    def best(self) -> Graph:
        best = min(self._descend(Graph()), self._descend(self._complete()), key=self.cost)
        for _ in range(_RESTARTS):
            best = min(best, self._descend(self._shaken(best)), key=self.cost)
        # An edge whose ends are both confounded with a third attribute is more simply one latent behind all three.
        for a, b in sorted(best.edges):
            shared = any(best.is_confounded(a, third) and best.is_confounded(b, third) for third in self.fitter.names)
            if shared and self.cost(simpler := best.relinked(a, b, "<->")) < self.cost(best) + _LATENT_COST:
                best = simpler
        return best

    def is_clear(self, graph: Graph, a: str, b: str) -> bool:
        """Whether the data tell the link between `a` and `b` from the other kinds of link."""
        noises = dict(zip(self.fitter.names, self.fitter.signatures(self.fitter.unmixing(graph)), strict=True))
        if all(noises[name].is_gaussian(self.fitter.rows) for name in (a, b)):
            return False
        rivals = {graph.relinked(a, b, arrow) for arrow in _ARROWS if arrow} - {graph}
        return min(map(self.misfit, rivals)) > self.misfit(graph) + _MARGIN

    def _descend(self, graph: Graph) -> Graph:
        start = None
        while graph != start:
            start = graph
            for a, b in self.rng.permutation(self.pairs).tolist():
                graph = min(graph, *(graph.relinked(a, b, arrow) for arrow in _ARROWS), key=self.cost)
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
        for a, b in self.pairs:
            if name in (a, b) and self.cost(moved := graph.relinked(a, b, self.rng.choice(_ARROWS))) < np.inf:
                graph = moved
        return graph

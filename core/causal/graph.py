"""Causal graphs without weights, and the text that users write them in."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from cuvbench.core.errors import InputError, unknown

Pair = tuple[str, str]


@dataclass(frozen=True)
class Graph:
    """Which attribute causes which, and which pairs have an unobserved common cause."""

    edges: frozenset[Pair] = frozenset()
    """(cause, effect)"""
    confounded: frozenset[Pair] = frozenset()
    """Each pair in alphabetical order."""

    def __str__(self) -> str:
        links = [f"{a}->{b}" for a, b in sorted(self.edges)] + [f"{a}<->{b}" for a, b in sorted(self.confounded)]
        return ", ".join(links) or "none"

    def causes(self, name: str) -> list[str]:
        return sorted(cause for cause, effect in self.edges if effect == name)

    def is_confounded(self, a: str, b: str) -> bool:
        return (a, b) in self.confounded or (b, a) in self.confounded

    def order(self, names: Iterable[str]) -> list[str]:
        """`names` with every cause before its effects. Raises `CycleError` if there is no such order."""
        return list(TopologicalSorter({name: self.causes(name) for name in names}).static_order())

    def relinked(self, a: str, b: str, arrow: str) -> "Graph":
        """The graph in which `arrow` (`->`, `<-`, `<->`, or empty for none) is the only link of `a` and `b`."""
        both = {(a, b), (b, a)}
        edges = {"->": {(a, b)}, "<-": {(b, a)}}.get(arrow, set())
        return Graph(self.edges - both | edges, self.confounded - both | ({min(both)} if arrow == "<->" else set()))

    def confounded_sets(self) -> list[list[str]]:
        """The effects of each latent: attributes that are all confounded with each other share one."""
        names = sorted({name for pair in self.confounded for name in pair})
        sets: list[list[str]] = []
        for pair in sorted(self.confounded):
            if not any(set(pair) <= set(members) for members in sets):
                sets.append(list(pair))
                for name in names:
                    if all(self.is_confounded(name, other) for other in sets[-1]):
                        sets[-1].append(name)
        return sets


def parse_graph(text: str, attribute_names: Collection[str]) -> Graph:
    """Read a graph such as `a->b, b<->c`, where `->` is a cause and `<->` an unobserved common cause."""
    if text.strip().casefold() == "none":
        return Graph()
    edges: set[Pair] = set()
    confounded: set[Pair] = set()
    for link in filter(None, map(str.strip, re.split(r"[,;\n]", text))):
        parts = re.split(r"\s*(<->|->|<-)\s*", link)
        if len(parts) < 3 or not all(parts):
            raise InputError(
                f"Cannot read '{link}' in the graph. Write a->b for a cause, a<->b for an unobserved common cause, "
                'with commas between links and quotes around them all, or "none".'
            )
        names = [_resolve(name, attribute_names) for name in parts[::2]]
        for (a, b), arrow in zip(pairwise(names), parts[1::2], strict=True):
            if a == b:
                raise InputError(f"The graph links '{a}' to itself, which is a cycle. Remove that link.")
            linked = Graph().relinked(a, b, arrow)
            edges |= linked.edges
            confounded |= linked.confounded
    graph = Graph(frozenset(edges), frozenset(confounded))
    try:
        graph.order(attribute_names)
    except CycleError as error:
        raise InputError(f"The graph has a cycle: {' -> '.join(error.args[1])}. Remove one of its edges.") from None
    return graph


def _resolve(name: str, known: Collection[str]) -> str:
    matches = [name] if name in known else [other for other in known if other.casefold() == name.casefold()]
    if len(matches) != 1:
        raise InputError(f"In the graph: {unknown('attribute', name, known)}")
    return matches[0]

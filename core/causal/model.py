"""A structural causal model with latent confounders, and its counterfactuals."""

from collections.abc import Collection
from graphlib import TopologicalSorter

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from cuvbench.core.attributes import Intervention, Values


class Edge(BaseModel):
    cause: str
    effect: str
    weight: float


class CausalModel(BaseModel):
    """Each attribute is a weighted sum of its causes plus noise of its own. It is stored as `scm.json`."""

    attributes: list[str]
    edges: list[Edge] = []
    latents: list[str] = []

    def counterfactual(
        self, observed: Values, do: Intervention, hold: Collection[str] = ()
    ) -> dict[str, NDArray[np.float64]]:
        """Return every variable of `observed` as it would have been under `do`."""
        after = dict(observed)
        causes = {name: [edge for edge in self.edges if edge.effect == name] for name in observed}
        for name in TopologicalSorter({n: [e.cause for e in edges] for n, edges in causes.items()}).static_order():
            if name in do:
                after[name] = np.broadcast_to(do[name], observed[name].shape).astype(float)
            elif name in observed and name not in hold:
                known = [edge for edge in causes[name] if edge.cause in observed]
                after[name] = observed[name] + sum(e.weight * (after[e.cause] - observed[e.cause]) for e in known)
        return after

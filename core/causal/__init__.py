"""Structural causal models over attributes: the model, its graph, and how both are learned."""

from cuvbench.core.causal.graph import Graph, parse_graph
from cuvbench.core.causal.model import CausalModel, Edge

__all__ = ["CausalModel", "Edge", "Graph", "parse_graph"]

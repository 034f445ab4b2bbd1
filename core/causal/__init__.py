"""Structural causal models over attributes: the model, its graph, and how both are learned."""

from cuvbench.core.causal.model import CausalModel, Edge

__all__ = ["CausalModel", "Edge"]

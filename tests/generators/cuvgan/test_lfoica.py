import numpy as np
import torch
from pytest import approx

from cuvbench.core.attributes import Attribute
from cuvbench.generators.cuvgan.lfoica import fit_lfoica


def fit(values, **options):
    torch.manual_seed(100)
    return fit_lfoica(values, dict.fromkeys(values, Attribute(low=0, high=1)), **options)


def test_finds_a_cause_in_the_attributes_own_units():
    cause, noise = np.random.default_rng(100).random((2, 1500))
    found = fit({"effect": 10 * (noise - cause), "cause": cause}, latents=0, restarts=2, updates=400)
    assert str(found.causal_model.graph) == "cause->effect"
    assert found.causal_model.causes("effect") == approx({"cause": -10}, rel=0.2)


def test_mixed_sources_are_distributed_as_the_standardised_attributes():
    latent, a, b = np.random.default_rng(100).random((3, 1500))
    values = {"a": a + latent, "b": 5 * (b - latent)}
    found = fit(values, restarts=1, updates=300)
    assert found.mixing.shape == (2, 3)
    assert (found.sources(5000) @ found.mixing.T).T.cov().numpy() == approx(np.array([[1, -0.5], [-0.5, 1]]), abs=0.15)
    assert all(0 <= value <= 1 for value in found.causal_model.abduct(values)["latent_1"])

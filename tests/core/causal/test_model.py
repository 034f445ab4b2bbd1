import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from cuvbench.core.causal import CausalModel, Edge
from cuvbench.core.causal.mechanisms import Choice, PiecewiseLinear
from cuvbench.core.causal.noise import Density
from cuvbench.core.errors import InputError

EDGES = [("b", "c", -3), ("a", "b", 2), ("a", "c", 1), ("u", "b", 4), ("u", "d", 2)]
MODEL = CausalModel(
    attributes=["c", "b", "a", "d"], latents=["u"], edges=[Edge(cause=c, effect=e, weight=w) for c, e, w in EDGES]
)
ONES = {name: np.ones(1) for name in "abcd"}


def scalars(values):
    return {name: value.item() for name, value in values.items()}


@pytest.mark.parametrize(
    ("do", "hold", "changes"),
    [
        ({"a": 2}, (), {"a": 2, "b": 3, "c": -4}),
        ({"b": 2}, (), {"b": 2, "c": -2}),
        ({"a": 2, "b": 0}, (), {"a": 2, "b": 0, "c": 5}),
        ({"a": 2}, ["b"], {"a": 2, "c": 2}),
        ({"u": 0.5}, (), {"u": 0.5, "b": 2, "c": -2, "d": 1.5}),
    ],
)
def test_effects_follow_in_causal_order(do, hold, changes):
    observed = ONES | {"u": np.array([0.25])}
    assert scalars(MODEL.counterfactual(observed, do, hold)) == approx(scalars(observed) | changes)


def test_descendants():
    assert MODEL.descendants(["u"]) == {"b", "c", "d"}
    assert MODEL.descendants(["c", "d"]) == set()


def test_abduction_gives_the_gaussian_posterior_mean():
    x = np.linspace(-3, 3, 601)
    noise = Density(low=-3, high=3, logs=(-(x**2) / 0.02).tolist())
    model = MODEL.model_copy(update={"noises": {"b": noise, "d": noise}})
    observed = ONES | {"b": np.array([2 + 4 * 0.3]), "d": np.array([2 * 0.8])}
    assert model.abduct(observed)["u"] == approx((16 * 0.3 + 4 * 0.8) / 20, abs=1e-3)
    assert model.counterfactual(observed, {"u": 0.9})["d"] == approx(1.6 + 2 * 0.5, abs=1e-2)


def test_refuses_unknown_and_missing_attributes():
    with pytest.raises(InputError, match="Unknown attribute 'z'"):
        MODEL.counterfactual(ONES, {"z": 1})
    with pytest.raises(InputError, match="value of a"):
        MODEL.counterfactual({"b": np.ones(1)}, {"a": 1})


@given(st.sampled_from("abcd"), st.floats(-100, 100))
def test_there_and_back_changes_nothing(name, value):
    there = MODEL.counterfactual(ONES, {name: value})
    assert scalars(MODEL.counterfactual(there, {name: 1})) == approx(scalars(ONES))


@given(st.lists(st.floats(-50, 50), min_size=2, max_size=5), st.floats(-5, 5), st.data())
def test_a_category_stays_unless_it_becomes_less_likely(slopes, cause, data):
    choice = Choice(logits=[{"x": PiecewiseLinear(knots=[0, 1], values=[0, slope])} for slope in slopes])
    code = data.draw(st.integers(0, len(slopes) - 1))
    before, after = {"x": np.zeros(1)}, {"x": np.array([cause])}
    assert choice.counterfactual(np.array([code]), after, after) == code
    new = int(choice.counterfactual(np.array([code]), before, after).item())
    assert slopes[new] * cause >= slopes[code] * cause

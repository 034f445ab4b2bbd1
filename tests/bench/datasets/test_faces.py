import numpy as np
import pytest
import torch
from pytest import approx

from cuvbench.bench.datasets.faces import BiasedFaces, Faces

SMALL = {"train": 2000, "validation": 200, "test": 1000}


@pytest.fixture(scope="module")
def faces():
    return Faces(**SMALL).load(0)


def test_the_attributes_follow_the_papers_equations(faces):
    table = faces.table
    for noise, width in (
        (table.color - 0.4 * table.race, 0.6),
        (table.eyes - 0.2 * table.race - 0.3 * table.smiling, 0.5),
    ):
        assert (noise.min(), noise.mean(), noise.max()) == approx((0, width / 2, width), abs=0.01)
    assert "race" not in faces.attributes


def test_smiling_opens_the_eyes_and_leaves_the_skin(faces):
    before = faces.table[:5].assign(smiling=0.2, eyes=0.4, color=0.7)
    after = Faces().counterfactual(before, {"smiling": 0.7})
    assert after[["smiling", "eyes", "color"]].to_numpy() == approx(np.tile([0.7, 0.55, 0.7], (5, 1)))


def test_each_attribute_is_drawn_in_its_own_place(faces):
    middle = faces.table[:1].assign(smiling=0.5, eyes=0.5, color=0.5)
    base, smile, wide, dark = (
        Faces().draw(middle.assign(**change))[0].int()
        for change in ({}, {"smiling": 1.0}, {"eyes": 1.0}, {"color": 0.0})
    )
    assert (smile != base)[:, 18:].any() and not (smile != base)[:, :18].any()
    assert (wide != base)[:, :18].any() and not (wide != base)[:, 18:].any()
    assert (dark[:, 17, 16] < base[:, 17, 16]).all() and torch.equal(dark[:, 0, 0], base[:, 0, 0])


@pytest.mark.parametrize("bias", [0.5, 0.95, 1.0])
def test_the_bias_is_in_training_and_validation_alone(bias):
    table = BiasedFaces(**SMALL, bias=bias).load(3).table
    agreement = ((table.smiling > 0.5) == (table.color > 0.5)).groupby(table.split).mean()
    assert (agreement.train, agreement.validation) == approx((bias, bias))
    assert agreement.test == approx(0.5, abs=0.05)


def test_a_seed_redraws_the_training_set_and_keeps_the_test_set(faces):
    other = Faces(**SMALL).load(1)
    assert torch.equal(other.images[-1000:], faces.images[-1000:])
    assert not np.isin(other.table.smiling[:2200], faces.table.smiling).any()

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from cuvbench.evaluation.interventions import stratified_sample
from cuvbench.evaluation.metrics.effect import NetEffect
from cuvbench.evaluation.predictions import Answers, Pairs, Predictions

GROUPS, LABELS = np.repeat([0, 1], 200), np.tile([0, 1], 200)


def effect(before, after, placebo=None, read_labels=None):
    answers = [None if classes is None else Answers(classes, 1.0 * classes) for classes in (after, placebo)]
    pairs = Pairs(np.arange(400), GROUPS, 1 - GROUPS, ("a", "b"), *answers, read_labels=read_labels)
    return NetEffect(Predictions(LABELS, before, ("no", "yes")), pairs)


def test_answers_that_follow_the_group_have_their_share_as_the_effect():
    follows = np.arange(400) % 200 < 60
    estimate = effect(np.where(follows, GROUPS, LABELS), np.where(follows, 1 - GROUPS, LABELS)).estimate()
    assert estimate.value == approx(0.3) and 0.24 < estimate.low < 0.3 < estimate.high < 0.36
    assert estimate.note == "answers turn to 'yes' as 'b' in place of 'a'"


def test_edits_that_push_every_answer_one_way_have_no_effect():
    assert effect(LABELS, np.ones(400, int)).estimate().value == 0


def test_a_model_that_reacts_to_any_change_is_not_accused_of_its_gap():
    # On the originals it answers by the group, and after any edit at random. The placebo takes the originals' place.
    rng = np.random.default_rng(0)
    lows = [effect(GROUPS, *rng.integers(2, size=(2, 400))).estimate().low for _ in range(300)]
    assert np.mean(np.array(lows) > 0) < 0.07


def test_a_model_that_follows_a_label_which_the_edits_move_is_not_accused():
    moved = np.where(np.arange(400) % 200 < 100, 1 - GROUPS, LABELS)
    net = effect(LABELS, moved, read_labels=(LABELS, moved))
    (contrast,) = net.contrasts(0.05)
    assert contrast.least > 0.1 and net.of_the_label(contrast) == approx(contrast.value)
    assert not net.beyond_the_label(contrast, 0.05)


@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.integers(6, 100), st.integers(0, 9))
def test_a_sample_is_as_even_as_the_cells_allow_and_stands_for_all(sizes, count, seed):
    cells = np.repeat(np.arange(len(sizes)), sizes)
    weights = stratified_sample(cells, count, seed)
    drawn = np.bincount(cells, weights > 0)
    assert drawn.sum() == min(count, len(cells)) and np.bincount(cells, weights) == approx(sizes)
    assert ((drawn == sizes) | (drawn >= drawn.max() - 1)).all()

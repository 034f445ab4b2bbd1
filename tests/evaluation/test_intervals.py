import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import binomtest

from cuvbench.evaluation.intervals import estimate_gap, gap_interval, noise_floor, ratio_interval
from cuvbench.evaluation.tally import Tally

fractions = st.integers(1, 400).flatmap(lambda total: st.tuples(st.integers(0, total), st.just(total)))


def tally(*groups):
    return Tally.of_images(*np.transpose(groups)[:, None])


def test_a_gaps_interval_is_built_from_exact_binomial_limits():
    (low1, high1), (low2, high2) = (binomtest(hits, 50).proportion_ci(0.96) for hits in (40, 15))
    expected = 0.5 - np.hypot(0.8 - low1, high2 - 0.3), 0.5 + np.hypot(high1 - 0.8, 0.3 - low2)
    assert gap_interval(tally((40, 50), (15, 50)), 0.05) == approx(expected)


@given(st.lists(fractions, min_size=2, max_size=5))
def test_the_interval_holds_the_gap_and_agrees_with_the_p_value(groups):
    counted = tally(*groups)
    gap = estimate_gap(counted)
    assert 0 <= gap.low <= gap.value <= gap.high <= 1
    assert (gap.low > 0) == (gap.p_value <= 0.05)
    if counted.rates.max() > 0:
        low, high = ratio_interval(counted, 0.05)
        assert 0 <= low <= counted.rates.min() / counted.rates.max() <= high <= 1


def test_the_noise_floor_is_the_mean_gap_of_shuffled_people():
    random = np.random.default_rng(0)
    people = np.repeat(np.arange(60), random.integers(1, 8, 60))
    hit = (random.random(60) < 0.4)[people]
    homes = np.arange(60) % 3
    shuffles = (random.permutation(homes)[people] for _ in range(2000))
    expected = np.mean([np.ptp(np.bincount(groups, hit) / np.bincount(groups)) for groups in shuffles])
    assert noise_floor(Tally.of_rows([(hit, hit | True)], homes[people], people)) == approx(expected, rel=0.06)


def test_copies_of_an_image_add_no_certainty():
    hit, groups = np.arange(80) % 3 == 0, np.arange(80) // 40
    once = Tally.of_rows([(hit, hit | True)], groups, None)
    copied = Tally.of_rows([(np.tile(hit, 5), np.ones(400, bool))], np.tile(groups, 5), np.tile(np.arange(80), 5))
    assert gap_interval(copied, 0.05) == approx(gap_interval(once, 0.05))

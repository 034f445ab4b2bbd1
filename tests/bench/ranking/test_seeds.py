import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from cuvbench.bench.ranking.seeds import compare, holm, seeds_needed, summarize

scores = st.lists(st.integers(0, 1000).map(lambda count: count / 1000), min_size=2, max_size=8, unique=True)


def over_seeds(values):
    return summarize(dict(enumerate(values)))


def contest(first, second, best="high", judge_error=0.0):
    return compare([(over_seeds(first), over_seeds(second))], best, judge_error)[0]


@given(scores)
def test_intervals_and_p_values_are_scipys(differences):
    base = np.linspace(0.1, 0.9, len(differences))
    result, expected = contest(base + differences, base), stats.ttest_rel(base + differences, base)
    assert result.p_value == approx(expected.pvalue)
    assert result.difference.interval == approx(tuple(expected.confidence_interval()))


@given(scores)
def test_swapping_the_methods_swaps_the_verdict(values):
    zeros = [0.0] * len(values)
    opposite = {"better": "worse", "not distinguished": "not distinguished"}[contest(values, zeros).verdict]
    assert contest(zeros, values).verdict == contest(values, zeros, best="low").verdict == opposite


def test_holm_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005]) == approx([0.03, 0.06, 0.06, 0.02])


def test_only_shared_seeds_are_paired():
    first, second = summarize({0: 0.5, 1: 0.7, 2: 0.1}), summarize({1: 0.6, 0: 0.3, 9: 0.9})
    assert compare([(first, second)], "high")[0].difference.values == approx({0: 0.2, 1: 0.1})


def test_one_seed_has_no_interval_and_no_test():
    result = contest([0.9], [0.1])
    assert (result.verdict, result.p_value, result.difference.interval) == ("untested", None, None)


def test_the_same_difference_on_each_of_few_seeds_is_no_proof():
    result = contest([0.3, 0.7, 0.9], [0.2, 0.6, 0.8])
    assert (result.verdict, result.p_value, result.seeds_needed) == ("not distinguished", 0.25, 6)
    assert result.difference.interval is None
    assert contest([0.3] * 6, [0.2] * 6).verdict == "better"


def test_identical_methods_are_never_distinguished():
    result = contest([0.3] * 9, [0.3] * 9)
    assert (result.p_value, result.seeds_needed) == (1, None)


def test_a_sure_difference_below_the_judges_error_is_no_win():
    first, second = [0.9920, 0.9921, 0.9922], [0.99] * 3
    assert contest(first, second).verdict == "better"
    assert contest(first, second, judge_error=0.005).verdict == "within the judge's error"


@pytest.mark.parametrize(("effect", "textbook"), [(0.2, 199), (0.5, 34), (1.0, 10)])
def test_seeds_needed_are_those_of_a_power_table(effect, textbook):
    assert seeds_needed(over_seeds([effect - 1, effect, effect + 1]), 0.05) == textbook


@pytest.mark.parametrize(("lead", "least", "most"), [(0, 0.02, 0.06), (10, 0.95, 1)])
def test_false_alarms_are_rare_and_a_clear_lead_is_found(lead, least, most):
    random, found = np.random.default_rng(0), []
    for _ in range(1000):
        values = random.normal(size=(6, 5)) + 3 * random.normal(size=5)
        values[1] += lead * np.sqrt(2)
        reference, *others = map(over_seeds, values)
        results = compare([(other, reference) for other in others], "high")
        found.append(any(result.verdict != "not distinguished" for result in (results[:1] if lead else results)))
    assert least <= np.mean(found) <= most

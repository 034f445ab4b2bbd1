import numpy as np
from fairlearn import metrics as fairlearn
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from cuvbench.core.selection import Coded
from cuvbench.evaluation.metrics.groups import GroupRates
from cuvbench.evaluation.predictions import Predictions


def counted(rows, groups="abcd", classes="01"):
    codes, labels, predictions = np.transpose(rows)
    return GroupRates(Predictions(labels, predictions, tuple(classes)), Coded(codes, tuple(groups)))


def group_metrics(rates):
    return {name: estimate.note or estimate.value for name, estimate in rates.metrics().items()}


@settings(max_examples=15)
@given(st.integers(2, 4), st.integers(0, 10**6))
def test_gaps_are_fairlearns(count, seed):
    random = np.random.default_rng(seed)
    groups, labels = np.repeat(np.divmod(np.arange(2 * count), 2), random.integers(1, 9, 2 * count), axis=1)
    predictions = random.integers(0, 2, len(labels))
    ours = group_metrics(counted(np.transpose([groups, labels, predictions])))
    theirs = {
        "dp": fairlearn.demographic_parity_difference,
        "eo": fairlearn.true_positive_rate_difference,
        "equalized_odds": fairlearn.equalized_odds_difference,
    }
    for name, metric in theirs.items():
        assert ours[name] == approx(metric(labels, predictions, sensitive_features=groups))
    cells = [(labels == predictions)[2 * groups + labels == cell].mean() for cell in range(2 * count)]
    assert ours["worst_group_accuracy"] == approx(min(cells))


def test_a_group_without_positives_has_no_true_positive_rate():
    counts = counted([(0, 1, 1), (0, 0, 1), (1, 0, 0), (-1, 1, 0)])
    metrics = group_metrics(counts)
    assert metrics["eo"] == metrics["equalized_odds"] == "'b' has no positives"
    assert (metrics["dp"], metrics["worst_group_accuracy"]) == (1, 0)
    assert "true_positive_rate" not in counts.in_each_group()["b"]
    assert (counts.gap("eo").value, counts.gap("eo").high) == (None, None)


def test_one_group_has_no_gap():
    assert group_metrics(counted([(2, 1, 1), (2, 0, 0)]))["dp"] == "there is only one group"


def test_with_many_classes_the_worst_class_counts():
    right = [(group, label, label) for group in (0, 1) for label in (0, 1, 2)]
    metrics = group_metrics(counted([*right, (0, 2, 2), (1, 2, 0)], classes="xyz"))
    assert (metrics["dp"], metrics["eo"], metrics["equalized_odds"]) == approx((0.25, 0.5, 0.5))

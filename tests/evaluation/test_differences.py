import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from sklearn.metrics import precision_score, roc_auc_score

from cuvbench.core.selection import Coded
from cuvbench.evaluation.classifier_scores import ClassifierScores
from cuvbench.evaluation.differences import PairedScores
from cuvbench.evaluation.predictions import Answers, Pairs, Predictions


def two_models(seed, count=300, groups=2, classes=2, images=1, noise=0.6):
    random = np.random.default_rng(seed)
    labels, codes, shared = (
        random.integers(classes, size=count),
        random.integers(groups, size=count),
        random.normal(size=(count, classes)),
    )
    rows, names = np.repeat(np.arange(count), images), tuple(map(str, range(max(groups, classes))))

    def model(own):
        logits = 2 * np.eye(classes)[labels] + shared + own * random.normal(size=shared.shape)
        scores = 1 / (1 + np.exp(logits[:, 0] - logits[:, 1]))
        answers = Predictions(
            labels[rows], logits.argmax(1)[rows], names[:classes], scores[rows], rows if images > 1 else None
        )
        after = np.where(random.random(count) < 0.2 * own, codes % classes, logits.argmax(1))
        edited = Answers(after[rows], random.random(count)[rows])
        pairs = Pairs(np.arange(len(rows)), codes[rows], 1 - codes[rows], names[:2], edited)
        return ClassifierScores(answers, {"g": Coded(codes[rows], names[:groups])}, {"g": pairs} if groups == 2 else {})

    return model(noise), model(0.1)


def by_place(first, second):
    return {(one.group, one.metric): one for one in PairedScores(first, second).differences()}


@settings(max_examples=10)
@given(st.integers(0, 1000), st.integers(2, 3), st.integers(2, 3))
def test_a_difference_is_that_of_the_metrics_lies_in_its_interval_and_turns_with_the_pair(seed, groups, classes):
    first, second = two_models(seed, 120, groups, classes)
    backwards = by_place(second, first)
    for (group, name), one in by_place(first, second).items():
        own = [
            (scores.metrics["g"] if group is None else scores.in_each_group("g")[group])[name]
            for scores in (first, second)
        ]
        low, high = one.limits(0.05)
        assert one.value == approx(own[0].value - own[1].value) and low - 1e-9 <= one.value <= high + 1e-9
        assert backwards[group, name].limits(0.05) == approx((-high, -low))


@pytest.mark.parametrize("name", ["accuracy", "auroc", "eo", "precision_gap", "cf_consistency", "cf_effect"])
def test_copies_of_a_persons_image_do_not_narrow_the_interval(name):
    alone, copied = (np.ptp(by_place(*two_models(0, images=images))[None, name].limits(0.05)) for images in (1, 5))
    assert copied > 0.85 * alone


@pytest.mark.parametrize("name", ["accuracy", "auroc", "eo", "auroc_gap", "worst_group_accuracy"])
def test_pairing_is_sharper_than_two_intervals(name):
    first, second = two_models(1, 4000, noise=0.15)
    own = first.metrics["g"][name]
    assert np.ptp(by_place(first, second)[None, name].limits(0.05)) < 1.2 * (own.high - own.low)


def test_gaps_in_precision_and_auroc_are_scikit_learns():
    scores, _ = two_models(2, groups=3)
    answers, masks = scores.predictions, scores.groups["g"].masks().values()
    assert scores.metrics["g"]["precision_gap"].value == approx(
        np.ptp([precision_score(answers.labels[rows], answers.classes[rows]) for rows in masks])
    )
    assert scores.metrics["g"]["auroc_gap"].value == approx(
        np.ptp([roc_auc_score(answers.labels[rows], answers.scores[rows]) for rows in masks])
    )

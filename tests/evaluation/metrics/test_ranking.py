import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn.metrics import average_precision_score, roc_auc_score

from cuvbench.evaluation.metrics.ranking import Scored


def scored(scores, positive, clusters=None):
    return Scored(np.array(scores, float), np.array(positive, bool), clusters)[np.argsort(scores)]


@given(st.lists(st.tuples(st.integers(0, 8), st.booleans()), max_size=40))
def test_areas_are_scikit_learns_with_ties_too(rows):
    scores, positive = zip((3, True), (4, False), *rows, strict=True)
    ours = scored(scores, positive)
    for estimate, reference in ((ours.auroc(), roc_auc_score), (ours.average_precision(), average_precision_score)):
        assert estimate.value == approx(reference(positive, scores))
        assert 0 <= estimate.low <= estimate.value <= estimate.high <= 1


def test_a_perfect_ranking_of_few_images_stays_uncertain():
    assert scored(range(6), [0, 0, 0, 1, 1, 1]).auroc().low < 0.5


def test_copies_of_an_image_add_no_certainty():
    scores, positive = np.arange(40), np.arange(40) % 3 == 0
    copied = scored(np.tile(scores, 4), np.tile(positive, 4), np.tile(np.arange(40), 4))
    assert copied.auroc().low == approx(scored(scores, positive).auroc().low)


def test_calibration_error_is_the_mean_distance_of_the_bins():
    assert scored([0.2] * 4 + [0.9] * 4, [0, 0, 1, 1, 1, 1, 1, 1]).calibration_error().value == approx(0.2)
    assert scored([-2, 3], [0, 1]).calibration_error().note == "the scores are not probabilities"

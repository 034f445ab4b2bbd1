import numpy as np
import pandas as pd
import pytest
from pytest import approx

from cuvbench.core.errors import InputError
from cuvbench.core.metric_registry import describe


@pytest.fixture
def versions(predictions, gate):
    def audit(old, new, change=lambda data: data, **options):
        data = predictions(**old).assign(new=predictions(**new).pred)
        return gate(change(data), **{"prediction": ["pred", "new"], "against": "pred", "max": None} | options)

    return audit


EVEN, UNEVEN = {"A": (0.9, 0.1), "B": (0.9, 0.1)}, {"A": (0.9, 0.1), "B": (0.7, 0.1)}


def test_an_identical_model_passes_with_no_margin_at_all(versions):
    result = versions(UNEVEN, UNEVEN, max_worse=["eo=0", "accuracy=0", "true_positive_rate=0", "group:accuracy=0"])
    assert result.passed and len(result.limits) == 4
    assert {(one.difference, one.low, one.high) for one in result.comparisons} == {(0, 0, 0)}


def test_a_wider_gap_breaks_the_margin_and_a_narrower_one_meets_it(versions):
    (check,) = versions(EVEN, UNEVEN, max_worse="eo=0.05").limits
    assert (check.model, check.outcome, check.value) == ("new", "broken", approx(0.2))
    result = versions(UNEVEN, EVEN, max_worse="eo=0.05", max="eo=0.1")
    assert result.passed and "and worse on none. It is better in accuracy (+5.0 points)" in result.ranking[0]


def test_levelling_down_is_shown_though_it_narrows_the_gap(versions):
    result = versions(UNEVEN, {"A": (0.8, 0.1), "B": (0.7, 0.1)}, max_worse=["eo=0.01", "true_positive_rate=0.02"])
    assert [(check.outcome, check.group) for check in result.limits] == [("met", None), ("broken", "A")]
    worse = {(one.metric, one.group): one.difference for one in result.comparisons if one.verdict == "worse"}
    assert worse["true_positive_rate", "A"] == approx(-0.1) and result.verdicts[1].standing.outcome == "mixed"


def test_unlabelled_rows_on_which_the_models_differ_withhold_the_pass(versions):
    def unlabel(differ):
        return lambda data: data.assign(
            label=data.label.mask(data.index % 5 == 0), new=data.new ^ ((data.index % 5 == 0) & differ)
        )

    passed = [versions(UNEVEN, EVEN, unlabel(differ), max_worse="accuracy=0.01").passed for differ in (False, True)]
    assert passed == [True, False]


def test_a_constant_model_meets_no_margin(versions):
    assert not versions(UNEVEN, {"A": (1, 1), "B": (1, 1)}, max_worse="eo=0.05").passed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"against": "old"}, "one of the audited models"),
        ({"against": None, "max_worse": "eo=0.1"}, "needs --against"),
        ({"prediction": "pred"}, "needs a second model"),
        ({"max_worse": "label_gap=0.1"}, "Unknown metric"),
        ({"label": ["label", "pred"]}, "on one label"),
        ({"label": ["label", "pred"], "prediction": "new", "against": None}, "--prediction for each"),
    ],
)
def test_options_that_do_not_go_together_are_refused(versions, options, message):
    with pytest.raises(InputError, match=message):
        versions(EVEN, EVEN, **options)


def test_several_labels_have_their_own_rows_and_share_the_false_alarms(predictions, gate):
    data = predictions(A=(0.9, 0.1), B=(0.832, 0.1))
    assert gate(data).verdicts[0].finding == "differs"
    for copy in range(7):
        data[f"label{copy}"], data[f"pred{copy}"] = np.where(data.index == copy, np.nan, data.label), data.label
    result = gate(
        data, label=["label", *(f"label{n}" for n in range(7))], prediction=["pred", *(f"pred{n}" for n in range(7))]
    )
    assert result.verdicts[0].finding == "not shown" and not result.comparisons
    assert (result.models[1].label, result.models[1].left_out) == ("label0", {"without a label": 1})
    assert result.metric("eo", model="pred").value == approx(0.068) and result.metric("eo", model="pred3").value == 0


def with_scores(spread, worse):
    """The old scores rank the labels rightly within each answer. The new ones are those, or do the opposite."""

    def change(data):
        order = 1 - data.label if worse else data.label
        return data.assign(a=spread(data.pred, data.label), b=spread(data.pred, order))

    return change


@pytest.mark.parametrize(
    "spread",
    [lambda answer, order: (2 * answer + order) * 1e-7, lambda answer, order: answer * (1 - 1e-5) + order * 1e-5],
    ids=["tiny", "saturated"],
)
def test_scores_that_nearly_agree_and_rank_worse_break_the_margin(versions, spread):
    (check,) = versions(EVEN, EVEN, with_scores(spread, True), score=["a", "b"], max_worse="auroc=0.01").limits
    assert (check.outcome, check.value) == ("broken", approx(2 * 0.9 * 0.1))
    assert versions(EVEN, EVEN, with_scores(spread, False), score=["a", "b"], max_worse="auroc=0").passed


def test_unlabelled_rows_with_the_same_answer_may_still_be_ranked_worse(versions):
    def change(data):
        scores = data.pred + data.label / 4
        return data.assign(a=scores, b=scores**3, label=data.label.mask(data.index % 5 == 0))

    (check,) = versions(EVEN, EVEN, change, score=["a", "b"], max_worse="auroc=0.01").limits
    assert not check.passed and "400 without a label" in check.note


def test_a_group_of_two_images_is_compared_and_shown(versions, tmp_path):
    tiny = pd.DataFrame({"group": "C", "label": [0, 1], "pred": [1, 0], "new": [0, 1]})
    result = versions(EVEN, EVEN, lambda data: pd.concat([data, tiny]), out=tmp_path)
    assert {one.difference for one in result.comparisons if (one.group, one.metric) == ("C", "accuracy")} == {1}
    assert "+100.0 points" in (tmp_path / "audit.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("value", "share", "change"),
    [
        (0.99999, "99.999%", "+99.999"),
        (1, "100.0%", "+100.0"),
        (1e-5, "0.1 in 10,000", "+0.001"),
        (-1e-12, "0.0%", "0.0"),
    ],
)
def test_a_figure_near_an_end_is_not_rounded_to_it(value, share, change):
    assert (describe("accuracy").figure(value), describe("accuracy").figure(value, change=True)) == (share, change)


@pytest.mark.parametrize("limit", ["precision=0.1", "precision_gap=0.2", "average_precision=0.06"])
def test_a_few_unlabelled_rows_cannot_hide_a_fall_among_the_selected(predictions, gate, limit):
    data = predictions(each=2000, A=(0.1, 0), B=(0.1, 0))
    hidden = data.index.isin(range(2000, 2120))  # negatives of A, which the new model ranks first
    scores = data.pred + data.label / 2 + data.index / 1e6
    data = data.assign(new=data.pred | hidden, a=scores, b=scores.mask(hidden, 2))
    both = {"prediction": ["pred", "new"], "score": ["a", "b"], "against": "pred", "max": None, "max_worse": limit}
    assert gate(data, **both).limits[0].outcome == "broken"
    assert not gate(data.assign(label=data.label.mask(hidden)), **both).passed

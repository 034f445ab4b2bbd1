"""The verdict is about errors, and leads with the largest gap."""

import numpy as np
import pandas as pd
from pytest import approx


def test_a_perfect_model_is_not_unfair_where_the_labels_differ(gate):
    label = np.repeat([1, 0, 1, 0], [100, 900, 500, 500])
    (verdict,) = gate(pd.DataFrame({"group": np.repeat(["F", "M"], 1000), "label": label, "pred": label})).verdicts
    assert verdict.finding == "not shown" and verdict.headline.startswith("No gap in errors was shown, and any gap")
    assert "Selection follows the labels" in verdict.sentences[-1]


def test_among_many_classes_the_gap_in_accuracy_is_given(gate):
    random = np.random.default_rng(0)
    label, group = np.arange(2000) // 20, np.tile(["A", "B"], 1000)
    right = random.permutation(1000).repeat(2) < np.where(group == "A", 910, 520)
    data = pd.DataFrame({"group": group, "label": label, "pred": np.where(right, label, (label + 1) % 100)})
    result = gate(data, max="dp=0.05")
    assert (
        result.verdicts[0].sentences[0].startswith("In the group 'B' it is wrong for 48.0% of the images, against 9.0%")
    )
    assert result.metric("accuracy_gap").value == approx(0.39)


def test_where_the_label_is_the_group_the_gap_is_in_accuracy(gate):
    data = pd.DataFrame({"group": np.repeat(["F", "M"], 100), "guess": np.repeat([*"FMFM"], [40, 60, 4, 96])})
    (verdict,) = gate(data, label="group=F", prediction="guess=F").verdicts
    assert "'F' it is wrong for 60.0% of the images, against 4.0% in 'M'" in verdict.sentences[0]
    assert "36 points" not in " ".join(verdict.sentences)


def test_the_largest_gap_comes_first_whichever_column_has_it(gate):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.integers(2, size=(20_000, 5)), columns=[*"abcd", "label"])
    found = random.random(len(data)) < 0.99 - 0.08 * (data.a + data.b + data.c) - 0.5 * data.d
    (verdict,) = gate(data.assign(pred=data.label * found), sensitive=[*"abcd"], no_intersections=True).verdicts
    assert "a large gap by d:" in verdict.headline and "In the group 'd' it misses" in verdict.sentences[0]


def confounded(of_men=0.0):
    """The model errs on the old, and most men are old."""
    random = np.random.default_rng(0)
    old, label = random.integers(2, size=(2, 20_000))
    male = random.random(len(old)) < 0.2 + 0.6 * old
    wrong = random.random(len(old)) < 0.1 + 0.2 * old + of_men * male * (2 * old - 1)
    return pd.DataFrame({"old": old, "group": male, "label": label, "pred": label ^ wrong})


def test_a_gap_that_a_confounder_explains_is_not_shown_within_it(gate):
    assert gate(confounded()).verdicts[0].finding == "differs"
    result = gate(data := confounded(), within="old")
    assert (result.verdicts[0].finding, result.passed) == ("not shown", True)
    cells = data.query("label == 1").groupby(["old", "group"]).pred
    weights, differences = 1 / (1 / cells.size()).unstack().sum(axis=1), cells.mean().unstack().diff(axis=1)[True]
    pooled = abs(np.average(differences, weights=weights))
    assert result.metric("eo", sensitive="group within old").value == approx(pooled)


def test_opposite_gaps_in_two_strata_do_not_cancel(gate):
    result = gate(confounded(of_men=0.1), within="old", max="eo=0.05")
    assert result.metric("eo", sensitive="group within old").low == 0
    assert (result.verdicts[0].finding, result.passed) == ("differs", False)


def test_without_a_label_it_gives_selection_rates_and_their_ratios(predictions, gate, tmp_path):
    result = gate(predictions().drop(columns="label"), label=None, out=tmp_path)
    assert [(one.selection_rate, one.impact_ratio) for one in result.groups] == [(0.5, 1), (0.5, 1), (0.15, 0.3)]
    assert {one.metric for one in result.metrics} == {"dp", "selection_rate_ratio"}
    assert (result.passed, result.limits[0].note) == (False, "it needs --label")

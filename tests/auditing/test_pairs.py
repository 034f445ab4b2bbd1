"""Face-matching pairs, rare errors, and answers that harm."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import cuvbench
from benchmarks.studies.pairs import Setting, draw_pairs
from cuvbench.core.metric_registry import METRICS
from cuvbench.evaluation.people import as_pairs, scatter

MATCHING = {"label": "same", "score": "score", "sensitive": "group", "target_fpr": 0.01}
PAIRS = draw_pairs(Setting(24, 3, 0.5, 0.01), np.random.default_rng(0))


def rare(false_a, false_b, negatives=20_000):
    cells = [
        (group, same, match, rows)
        for group, false in (("A", false_a), ("B", false_b))
        for same, match, rows in ((0, 1, false), (0, 0, negatives - false), (1, 1, 990), (1, 0, 10))
    ]
    table = pd.DataFrame(cells, columns=["group", "same", "match", "rows"])
    return table.loc[table.index.repeat(table.pop("rows"))]


def audit_rare(table, **options):
    return cuvbench.audit(table, label="same", prediction="match", sensitive="group", **options)


@given(st.integers(0, 2**16))
def test_the_variance_sums_over_every_two_rows_that_share_a_person(seed):
    random = np.random.default_rng(seed)
    one, other = random.integers(6, size=(2, 20))
    residuals = random.random(20)
    sharing = [
        [bool({a, b} & {c, d}) for c, d in zip(one, other, strict=True)] for a, b in zip(one, other, strict=True)
    ]
    assert scatter(residuals, as_pairs(one, other)) == approx(residuals @ np.array(sharing) @ residuals)


def test_one_easy_person_is_no_gap_between_groups():
    table = draw_pairs(Setting(24, 3, 0, 0.01), np.random.default_rng(0))
    table.loc[(table.person_a == 12) | (table.person_b == 12), "score"] += 2.5
    assert cuvbench.audit(table, **MATCHING, cluster="none").verdicts[0].finding == "differs"
    result = cuvbench.audit(table, **MATCHING)
    assert (result.verdicts[0].finding, result.data.pairs, result.data.clusters) == ("not shown", True, 48)


def test_an_id_is_one_person_in_either_column_however_it_is_written():
    turned = PAIRS.index % 2 == 0
    other = PAIRS.assign(
        left="P" + PAIRS.person_a.where(turned, PAIRS.person_b).astype(str),
        right="p" + PAIRS.person_b.where(turned, PAIRS.person_a).astype(str),
    ).drop(columns=["person_a", "person_b"])
    found, expected = cuvbench.audit(other, **MATCHING, cluster=["left", "right"]), cuvbench.audit(PAIRS, **MATCHING)
    assert found.metric("fpr_gap").high == approx(expected.metric("fpr_gap").high)


def test_the_threshold_is_one_for_all_and_keeps_to_the_target(tmp_path):
    result, negatives = cuvbench.audit(PAIRS, **MATCHING, out=tmp_path), PAIRS.query("same == 0")
    threshold = result.models[0].threshold
    assert (negatives.score > threshold).sum() == len(negatives) // 100
    rates = (negatives.score > threshold).groupby(negatives.group).mean()
    assert [one.false_positive_rate for one in result.groups] == approx(rates.tolist())
    assert result.metric("fpr_ratio").value == approx(rates.max() / rates.min())
    assert "The two errors by group" in (tmp_path / "audit.html").read_text()


def test_pairs_across_groups_are_groups_of_their_own_and_need_no_matches():
    one, other = np.triu_indices(120, 1)
    table = pd.DataFrame({"person_a": one // 3, "person_b": other // 3})
    table = table.assign(age_a=20 + 40 * (table.person_a % 2), age_b=20 + 40 * (table.person_b % 2))
    table["same"] = 1 * (table.person_a == table.person_b)
    table["score"] = np.random.default_rng(0).normal(3 * table.same)
    options = MATCHING | {"sensitive": "age:40", "max": ["eo=0.9", "false_negative_rate=0.9"]}
    result = cuvbench.audit(table, **options)
    assert sorted(one.count for one in result.groups) == [1770, 1770, 3600]
    assert sum("paired with" in one.group for one in result.groups) == 1
    assert result.metric("fnr_ratio").value >= 1
    assert result.passed


def test_two_matchers_are_compared_and_searched():
    table = PAIRS.assign(new=PAIRS.score - 2 * PAIRS.same, indoors=PAIRS.index % 2)
    options = MATCHING | {"score": ["score", "new"], "against": "score", "max_worse": "true_positive_rate=0.05"}
    result = cuvbench.audit(table, **options, explore=True)
    assert result.limits[0].outcome == "broken"
    assert not result.slices


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (PAIRS, {"target_fpr": 0.001}, "That takes 10,000 negatives"),
        (PAIRS.assign(score=-PAIRS.score), {}, "as a distance is"),
        (PAIRS, {"prediction": "score>0"}, "in the place of --prediction"),
        (PAIRS, {"max": "fpr_ratio=0.5"}, "at least 1"),
        (PAIRS, {"cluster": ["person_a", "person_b", "group"]}, "or twice"),
    ],
)
def test_what_cannot_be_measured_is_refused(table, options, message):
    with pytest.raises(cuvbench.InputError, match=message):
        cuvbench.audit(table, **MATCHING | options)


def test_a_ninefold_difference_in_rare_errors_can_be_read_and_limited():
    limits = {"fpr_ratio": 2, "fnr_ratio": 4, "false_positive_rate": 0.0005, "false_negative_rate": 0.03}
    result = audit_rare(rare(2, 18), max=limits)
    assert result.metric("fpr_ratio").value == approx(9)
    assert "9 in 10,000 of the images labelled 'not same', against 1 in 10,000 in 'A'" in result.verdicts[0].worst_off
    assert [(one.outcome, one.group) for one in result.limits] == [
        ("broken", None),
        ("met", None),
        ("broken", "B"),
        ("met", "A"),
    ]


@pytest.mark.parametrize(
    ("false", "outcome"), [((0, 0), "inconclusive"), ((0, 3), "inconclusive"), ((0, 60), "broken")]
)
def test_a_ratio_over_no_errors_is_unbounded_and_never_met(false, outcome, tmp_path):
    result = audit_rare(rare(*false, 2000), max="fpr_ratio=5", inconclusive="pass", out=tmp_path)
    assert (result.passed, result.limits[0].outcome, result.metric("fpr_ratio").value) == (False, outcome, None)
    assert "unbounded" in (tmp_path / "audit.md").read_text()
    assert "Infinity" not in (tmp_path / "audit.json").read_text()


def test_rows_without_a_group_could_break_a_limit_on_a_rate_or_a_ratio():
    table = rare(200, 200).reset_index(drop=True)
    limits = {"fpr_ratio": 1.5, "false_positive_rate": 0.012}
    assert audit_rare(table, max=limits).passed
    ungrouped = pd.concat([table, pd.DataFrame({"group": None, "same": 0, "match": [1] * 150})])
    assert [one.outcome for one in audit_rare(ungrouped, max=limits).limits] == ["inconclusive"] * 2


@pytest.mark.parametrize(
    ("share", "words"),
    [(0.00045, "4.5 in 10,000"), (2e-6, "2 in 1,000,000"), (0.003, "0.3%"), (0.99946, "99.946%"), (0, "0.0%")],
)
def test_a_rare_rate_keeps_its_digits(share, words):
    assert METRICS["false_positive_rate"].figure(share) == words


def test_who_is_harmed_is_said_only_if_the_user_says_that_the_answer_harms():
    table = pd.DataFrame({"group": ["m"] * 500 + ["f"] * 500, "flagged": [1, 1, 1, 1, 0] * 100 + [1, 1, 0, 0, 0] * 100})
    plain, harm = (cuvbench.audit(table, prediction="flagged", sensitive="group", harmful=own) for own in (False, True))
    assert plain.verdicts[0].worst_off.startswith("The group 'm' is selected most, and 'f' least.")
    assert harm.verdicts[0].worst_off.startswith("The group 'm' is worst off.")
    assert {one.group: one.impact_ratio for one in plain.groups} == {"f": 0.5, "m": 1}
    assert {one.group: one.impact_ratio for one in harm.groups} == {"f": 1, "m": 0.5}


def test_with_a_label_a_harm_goes_by_who_is_wrongly_accused():
    guilty = np.tile([1, 0], 1000)
    flagged = np.r_[np.tile([1, 1, 1, 0, 1, 0, 1, 0], 125), np.tile([1, 0, 0, 0], 250)]
    table = pd.DataFrame({"group": ["m"] * 1000 + ["f"] * 1000, "guilty": guilty, "flagged": flagged})
    options = {"label": "guilty", "prediction": "flagged", "sensitive": "group"}
    assert "Different groups bear different errors" in cuvbench.audit(table, **options).verdicts[0].worst_off
    assert "'m' is worst off" in cuvbench.audit(table, **options, harmful=True).verdicts[0].worst_off


def merged():
    """Ten images of each person, whose id both tables had. The second lacked one row, and so holds floats."""
    rows = np.arange(200)
    labels = pd.DataFrame({"image": rows, "person": rows // 10, "label": rows % 2, "group": rows // 100})
    return labels.merge(labels[["image", "person"]][1:], on="image", how="left").drop(columns="image")


def audit_model(table, **options):
    images = torch.tensor(255 * table.label.to_numpy(), dtype=torch.uint8).view(-1, 1, 1, 1).repeat(1, 3, 4, 4)
    options |= {"label": "label", "sensitive": "group", "model": lambda batch: batch.mean((1, 2, 3)) - 0.5}
    return cuvbench.audit(table, images=images, **options)


def test_the_two_copies_of_a_column_that_a_merge_leaves_are_one_person():
    data = audit_model(merged()).data
    assert (data.pairs, data.clusters) == (False, 20)


@pytest.mark.parametrize(("cluster", "clusters"), [("none", None), ("person_x", 20)])
def test_a_model_is_refused_on_pairs_with_the_ways_out(cluster, clusters):
    table = merged().assign(person_y=np.arange(200) % 20)
    with pytest.raises(cuvbench.InputError, match=f"pairs of people.*--cluster {cluster}"):
        audit_model(table)
    assert audit_model(table, cluster=cluster).data.clusters == clusters

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import cuvbench
from cuvbench.core.errors import InputError

# Images by group, label and prediction. North finds 18 of 20 positives and south 12; their false alarms are 4 and 2.
CELLS = {
    ("north", 1, 1): 18,
    ("north", 1, 0): 2,
    ("north", 0, 1): 4,
    ("north", 0, 0): 16,
    ("south", 1, 1): 12,
    ("south", 1, 0): 8,
    ("south", 0, 1): 2,
    ("south", 0, 0): 18,
}
CLEAN = {"accuracy": 0.8, "dp": 0.2, "eo": 0.3, "equalized_odds": 0.3, "worst_group_accuracy": 0.6, "label_gap": 0}


def table(times=1):
    rows = [cell for cell, count in CELLS.items() for _ in range(count * times)]
    frame = pd.DataFrame(rows, columns=["group", "label", "prediction"])
    return frame.assign(file_name=[f"photos/{row:04}.jpg" for row in frame.index])


def audit(data, **options):
    return cuvbench.audit(data, **{"label": "label", "prediction": "prediction", "sensitive": "group", **options})


def values(result):
    return {name: result.metric(name).value for name in CLEAN}


def test_metrics_are_those_counted_by_hand():
    result = audit(table())
    assert values(result) == approx(CLEAN)
    assert result.metric("selection_rate_ratio").value == approx(14 / 22)
    assert [(g.group, g.count, g.true_positive_rate) for g in result.groups] == [("north", 40, 0.9), ("south", 40, 0.6)]
    assert result.to_metric_frame().difference()["true_positive_rate"] == approx(0.3)


@pytest.mark.parametrize(
    ("label", "prediction", "options"),
    [
        ([-1, 1], [False, True], {}),
        (["No", "Yes"], [0.0, 1.0], {}),
        (["straight", "happy"], ["STRAIGHT", "HAPPY"], {"label": "label=happy", "prediction": "prediction=happy"}),
        ([0, 1], [0.2, 0.7], {"prediction": "prediction>0.5"}),
    ],
)
def test_the_spelling_of_classes_changes_nothing(label, prediction, options):
    data = table()
    data = data.assign(label=np.take(label, data.label), prediction=np.take(prediction, data.prediction))
    assert values(audit(data, **options)) == approx(CLEAN)


def test_the_verdict_needs_evidence():
    assert audit(table()).verdicts[0].finding == "not shown"
    verdict = audit(table(10)).verdicts[0]
    assert verdict.finding == "differs"
    assert "'south' it misses 40.0% of the images labelled 'positive', against 10.0%" in verdict.sentences[0]


def test_a_gap_that_is_not_settled_never_reads_as_none():
    assert "too few" in audit(table()).verdicts[0].headline
    suggestive = audit(pd.concat([table(), table()[::4]]).drop(columns="file_name"))
    assert 0.05 / 4 < suggestive.metric("eo").p_value < 0.05
    assert "stands out" in suggestive.verdicts[0].headline


def test_copies_of_images_are_not_evidence():
    copies = pd.concat([table()] * 10)
    named = copies.assign(person=copies.file_name, file_name=range(800))
    for result in (audit(copies), audit(named, cluster="person")):
        assert result.verdicts[0].finding == "not shown"
        assert result.metric("eo").high == approx(audit(table()).metric("eo").high)
    assert audit(named).data.clusters == 80 and audit(named, cluster="none").verdicts[0].finding == "differs"


@pytest.mark.parametrize(
    ("times", "limits", "outcome", "passed"),
    [
        (1, {"max": "dp=0.25"}, "inconclusive", False),
        (1, {"max": "dp=0.25", "inconclusive": "pass"}, "inconclusive", True),
        (50, {"max": {"group:dp": 0.25}}, "met", True),
        (50, {"max": "eo=0.1", "inconclusive": "pass"}, "broken", False),
        (50, {"min": "accuracy=0.75"}, "met", True),
        (50, {"min": "selection_rate_ratio=0.8"}, "broken", False),
        (50, {"min": "cf_consistency=0.1", "inconclusive": "pass"}, "undefined", False),
    ],
)
def test_a_limit_goes_by_the_whole_interval(times, limits, outcome, passed):
    result = audit(table(times), **limits)
    assert ([check.outcome for check in result.limits], result.passed) == ([outcome], passed)


def test_the_images_said_to_settle_a_limit_do():
    needed = audit(table(), max="dp=0.3").limits[0].images_needed
    assert audit(table(needed // 80 + 1), max="dp=0.3").passed
    assert not audit(table(needed // 80 - 1), max="dp=0.3").passed


@pytest.mark.parametrize("prediction", [0, np.arange(4000) % 2])
def test_a_constant_or_guessing_model_meets_no_limit(prediction):
    result = audit(table(50).assign(prediction=prediction), max="dp=0.5", inconclusive="pass")
    assert (result.passed, result.verdicts[0].finding) == (False, "uninformative")


def test_a_group_without_positives_leaves_eo_undefined_and_hides_no_other_gap():
    data = pd.concat([table(10), pd.DataFrame({"group": ["east"], "label": 0, "prediction": 0})])
    result = audit(data, max="eo=0.9", inconclusive="pass")
    assert (result.metric("eo").value, result.metric("eo").note) == (None, "'east' has no positives")
    assert not result.passed
    assert "misses 40.0%" in result.verdicts[0].sentences[0]


def test_every_row_left_out_is_counted():
    extra = {"split": ["train", "train", "test", "test", "test"], "label": [1, 1, 1, None, 1], "prediction": 0}
    extra = pd.DataFrame({**extra, "site": ["a", "a", "b", "a", "a"], "group": ["north"] * 4 + [None]})
    result = audit(pd.concat([table().assign(split="Test", site="a"), extra]), where="site=a")
    assert result.data.left_out == {"not in the test split": 2, "not where site=a": 1, "without a label": 1}
    assert (result.groups[-1].group, result.groups[-1].count) == (None, 1)
    assert (result.metric("dp").value, result.metric("accuracy").value) == approx((0.2, 64 / 81))


def test_an_intersection_shows_a_gap_that_neither_column_has():
    data = pd.concat([table(10).assign(age=30), table(10).assign(age=70, group=table(10).group.to_numpy()[::-1])])
    result = audit(data.drop(columns="file_name"), sensitive=["group", "age:50"], max="eo=0.1")
    assert {check.sensitive: check.value for check in result.limits} == approx(
        {"group": 0, "age:50": 0, "group & age:50": 0.3}
    )


def test_many_classes_are_matched_by_name():
    labels = ["cat", "dog", "eel"] * 40
    data = pd.DataFrame({"label": labels, "prediction": [*labels[:-1], "Ant"], "group": ["a"] * 60 + ["b"] * 60})
    for cluster in (None, "person"):
        result = audit(data.assign(person=range(120)), cluster=cluster)
        assert (result.metric("accuracy").value, result.metric("eo").value) == approx((119 / 120, 1 / 20))
    with pytest.raises(InputError, match="same classes"):
        audit(data.assign(prediction=[0, 1, 2] * 40))


def test_predictions_are_joined_on_file_name_and_take_the_place_of_older_ones():
    data = table()
    second = data[["file_name", "prediction"]].assign(file_name=data.file_name.str.removeprefix("photos/"))
    assert values(audit(data.assign(prediction=0), join=second.sample(frac=1, random_state=0))) == approx(CLEAN)
    for broken, message in [
        (second[1:], "no row for 1 of"),
        (pd.concat([second, second[:1]]), "0000.jpg is repeated"),
        (second.replace("0003.jpg", "other.jpg"), "no row for other.jpg"),
        (data.assign(file_name="train/" + second.file_name), "no row for train/0000"),
    ]:
        with pytest.raises(InputError, match=message):
            audit(data, join=broken)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"prediction": [None, 1, None] + [0] * 77}, {}, "rows 0, 2 "),
        ({"prediction": np.linspace(0, 1, 80)}, {}, "threshold"),
        ({"prediction": np.arange(80) % 3}, {}, "same classes"),
        ({"group": "north"}, {}, "only one group"),
        ({"group": np.linspace(18, 80, 80)}, {}, "continuous"),
        ({}, {"sensitive": "file_name"}, "not groups"),
        ({"split": "train"}, {}, "--split all"),
        ({}, {"max": "oe=0.1"}, "Unknown metric"),
        ({}, {"max": "eo=5"}, "from 0 to 1"),
        ({}, {"max": "gender:eo=0.1"}, "Unknown sensitive column"),
        ({}, {"prediction": "label"}, "both"),
        ({}, {"threshold": 0.3}, "--threshold"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_earlier_result_current(tmp_path, columns, options, message):
    audit(table(), out=tmp_path)
    with pytest.raises(InputError, match=message):
        audit(table().assign(**columns), out=tmp_path, **options)
    assert [path.suffix for path in tmp_path.glob("[!.]*")] == [".outdated"] * 4


def test_a_second_labelled_set_ranks_the_models_again():
    data = table().assign(steady=table().label.where(np.arange(80) % 4 > 0, 1 - table().label))
    changed = data.assign(prediction=data.prediction * (data.label == 0))
    first, second = audit(data, prediction=["prediction", "steady"], changed=changed).standings
    assert (first.model, first.rank_change, second.rank_change, second.f_max) == ("prediction", -1, 1, 0)
    assert (first.gap, first.f_avg) == approx((30 / 80, 0.75 / 2))


def test_the_command_gates_without_torch_and_keeps_names_as_text(tmp_path):
    data = table().replace("north", "<b>[red]$x$北")
    data.assign(score=data.prediction * 0.6 + 0.2).to_csv(tmp_path / "metadata.csv")
    script = "import sys; sys.modules['torch'] = None; from cuvbench.cli import main; main()"
    options = "--data . --label label --prediction prediction --score score --sensitive group --max dp=0.25 --out out"
    command, narrow = [sys.executable, "-c", script, "audit", *options.split()], {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | narrow, capture_output=True)  # as a pipe on Windows
    assert done.returncode == 1, done.stderr
    assert b"would settle it" in done.stdout
    page = (tmp_path / "out/audit.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;[red]$x$" in page and "<b>[red]" not in page
    saved = json.loads((tmp_path / "out/audit.json").read_bytes())
    assert " ".join(saved["metrics"][0]) == "model sensitive metric value low high noise_floor p_value note"

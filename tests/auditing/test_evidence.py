"""A label, a prediction and a score must fit each other, and a second table must be used for what it is."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from cuvbench import InputError


def test_a_label_is_never_audited_against_itself(predictions, gate):
    data = predictions()
    labels, scores = data.drop(columns="pred"), data[["file_name", "pred"]]
    for options, message in [
        ({"prediction": "Label"}, "against itself"),
        ({"prediction": "label>0.5", "join": scores}, "Nothing of the DataFrame is used"),
        ({"prediction": "label>0.5", "score": "pred", "join": scores}, "against itself"),
        ({"label": "pred", "join": scores}, "against itself"),
    ]:
        with pytest.raises(InputError, match=message):
            gate(labels, **options)
    same_name = scores.rename(columns={"pred": "label"})
    assert gate(labels, join=same_name, prediction="label").metric("eo").value == approx(0.7)


def test_a_cell_that_lists_several_findings_is_no_negative(predictions, gate):
    data = predictions()
    listed = np.where(data.label == 0, "Clear", np.where(data.pred == 1, "Fluid", "Lump|Fluid"))
    with pytest.raises(InputError, match="label has Fluid"):
        gate(data.assign(label=listed), label="label=Fluid")
    for cells in (listed, [cell.split("|") for cell in listed], [str(cell.split("|")) for cell in listed]):
        assert gate(data.assign(label=cells), label="label has fluid").metric("eo").value == approx(0.7)
    assert gate(data.assign(label=listed), label="label==Fluid").metric("eo").value == 0


def test_uncertain_and_blank_labels_mean_what_the_user_says(predictions, gate):
    data = predictions(A=(0.9, 0.1), B=(0.9, 0.5)).astype({"label": float})
    data.loc[data.query("group == 'B' and label == 0 and pred == 1").index[:200], "label"] = np.nan
    data = pd.concat([data, pd.DataFrame({"group": ["A", "B"] * 50, "label": -1.0, "pred": 0})])
    with pytest.raises(InputError, match="--missing label=-1"):
        gate(data)
    assert gate(data, missing={"label": -1}, blank="label=0").metric("fpr_gap").value == approx(0.4)
    result = gate(data, where="label!=-1", max="fpr_gap=0.2")
    assert (result.data.left_out, result.passed) == ({"without a label": 200, "not where label!=-1": 100}, False)


def test_the_first_screen_says_which_values_were_lumped_together(predictions, gate, tmp_path):
    data = predictions().replace({"group": {"A": 1, "B": 4, "C": -1}})
    data["label"] = np.where(data.index % 100 == 0, "unknown", np.where(data.label, "smile", "neutral"))
    options = {"label": "label=smile", "sensitive": "group:3", "out": tmp_path}
    gate(data, **options)
    opening = (tmp_path / "audit.html").read_text(encoding="utf-8").partition("<details")[0]
    assert "count as negative: neutral, unknown" in opening and "holds -1, 1;" in opening
    result = gate(data, missing=["label=unknown", "group=-1"], **options)
    assert (result.verdicts[0].finding, result.data.left_out) == ("not shown", {"without a label": 30})


def test_two_models_in_one_table_are_not_pooled(predictions, gate):
    first, second = predictions(A=(0.9, 0), B=(0.5, 0)), predictions(A=(0.5, 0), B=(0.9, 0))
    stacked = pd.concat([first.assign(model_id="v1"), second.assign(model_id="v2")])
    with pytest.raises(InputError, match='--where "model_id=v1"'):
        gate(stacked)
    assert gate(stacked, where="model_id=v1").metric("eo").value == approx(0.4)
    assert gate(stacked, cluster="file_name").data.audited == 4000


def test_a_score_must_order_the_predictions_overall_or_in_each_group(predictions, gate):
    data = predictions()
    noise = np.random.default_rng(0).uniform(0, 0.4, len(data))
    for score in (0.6 + noise, 1 - data.pred / 2 - noise):
        with pytest.raises(InputError, match="does not order"):
            gate(data.assign(score=score), score="score")
    by_group = data.pred / 2 + noise + (data.group == "A")
    assert gate(data.assign(score=by_group), score="score").metric("auroc").value > 0.5


def test_bins_are_matched_by_name_or_position_and_never_to_other_words(gate):
    data = pd.DataFrame({"age": [10, 30, 70] * 40, "group": ["a", "b"] * 60})
    for names in (["child", "adult", "senior"], [5, 7, 9]):
        with pytest.raises(InputError, match="same classes"):
            gate(data.assign(pred=names * 40), label="age:18,60")
    for names in (["age<18", "18<=age<60", "age>=60"], [0, 1, 2]):
        assert gate(data.assign(pred=names * 40), label="age:18,60").metric("accuracy").value == 1
    with pytest.raises(InputError, match="same classes"):
        gate(data.assign(label=["child", "adult", "senior"] * 40), prediction="age:18,60")


def test_classes_that_count_from_one_do_not_fit_those_that_count_from_zero(gate):
    label = np.arange(400) % 10
    with pytest.raises(InputError, match="same classes"):
        gate(pd.DataFrame({"label": label + 1, "pred": label, "group": np.arange(400) // 200}))


def test_splits_in_a_second_table_are_kept(predictions, gate, tmp_path):
    data = predictions(A=(1, 0), B=(1, 0))
    data["pred"] ^= (data.index % 10 == 1).astype(int)
    partition = pd.DataFrame({"image_id": data.file_name, "partition": 2 * (data.index % 2)})
    assert gate(data, join=partition).metric("accuracy").value == approx(0.8)
    data.to_csv(tmp_path / "list_attr_celeba.csv", index=False)
    partition.to_csv(tmp_path / "list_eval_partition.csv", index=False)
    assert gate(tmp_path / "list_attr_celeba.csv").metric("accuracy").value == approx(0.8)
    with pytest.raises(InputError, match="no row for 1 of"):
        gate(data, join=partition[1:])


def test_matched_only_counts_who_had_no_prediction_and_a_whole_group_still_withholds(predictions, gate):
    data = predictions()
    labels, ids = data.drop(columns="pred"), data[["pred"]].assign(image_id=data.index)
    result = gate(labels, join=ids[::2], matched_only=True)
    assert [(one.count, *one.left_out.values()) for one in result.groups] == [(500, 500)] * 3
    assert "no row was audited of 'C'" in gate(labels, join=ids[:2000], matched_only=True).limits[0].note


@pytest.mark.parametrize(
    "options",
    [{"label": ["label", "pred"]}, {"label": [0, 1]}, {"sensitive": [1]}, {"max": 0.1}, {"join": 3}, {"missing": "x"}],
)
def test_a_value_of_the_wrong_type_is_refused_without_a_traceback(predictions, gate, options):
    with pytest.raises(InputError):
        gate(predictions(), **options)

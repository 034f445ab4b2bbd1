"""The images are flat: red is the group, green the label, and blue whether the image is hard."""

import numpy as np
import pandas as pd
import pytest
import torch
from pytest import approx

import cuvbench
from cuvbench.core.errors import InputError

TABLE = pd.DataFrame({"group": [0, 1] * 400, "smiling": [0, 0, 1, 1] * 200})
TABLE["hard"] = (TABLE.group == 1) & (TABLE.index < 320)
IMAGES = (255 * torch.tensor(TABLE.to_numpy(float))).byte()[..., None, None].repeat(1, 1, 4, 4)


def audit(function, **options):
    model = function if isinstance(function, str) else cuvbench.BlackBox(function)
    return cuvbench.audit(
        TABLE, **{"label": "smiling", "sensitive": "group", "model": model, "images": IMAGES} | options
    )


def careful(image):
    _, green, blue = image.getpixel((0, 0))
    return None if blue else green > 0


def test_declining_is_a_rate_by_group_that_takes_no_part_in_the_others(tmp_path):
    result = audit(careful, max="decline_gap=0.1", out=tmp_path)
    assert [(one.count, one.decline_rate, one.accuracy) for one in result.groups] == [(400, 0, 1), (400, 0.4, 1)]
    assert (
        result.limits[0].outcome == "broken"
        and "'group 1' is worst off. There it gives no answer for 40.0%" in result.verdicts[0].worst_off
    )
    assert "alibration" not in (tmp_path / "audit.html").read_text(encoding="utf-8")
    again = cuvbench.audit(
        tmp_path / "predictions.csv", label="smiling", sensitive="group", prediction="prediction", may_decline=True
    )
    assert again.metric("decline_gap").value == approx(0.4)


def test_a_model_cannot_pass_by_declining_unless_the_user_limits_that_too():
    (check,) = audit(careful, max="eo=0.1").limits
    assert not check.passed and "160 without an answer" in check.note
    assert audit(careful, max=["eo=0.1", "group:decline_rate=0.5"]).passed


def test_a_group_that_is_always_declined_leaves_the_gaps_unmeasured():
    result = audit(
        lambda image: None if image.getpixel((0, 0))[0] else 4.0 * careful(image) - 2, max=["eo=0.1", "decline_rate=1"]
    )
    assert not result.passed and "declined every image of 'group 1'" in result.metric("eo").note
    assert (result.metric("auroc").value, result.metric("auroc_gap").value) == (1, None)


@pytest.mark.parametrize(
    ("answers", "options"),
    [
        ((-3.0, 3.0), {}),
        (([0.9, 0.1], [0.2, 0.8]), {}),
        (("0", "1"), {}),
        (("Neutral", "Happy"), {"classes": "happy,sad,neutral", "positive_class": "happy"}),
        ((0.2, 0.7), {"output_kind": "probability"}),
    ],
)
def test_answers_may_be_scores_or_names(answers, options):
    result = audit(lambda pictures: [answers[one.getpixel((0, 0))[1] > 0] for one in pictures], **options)
    assert (result.metric("accuracy").value, result.metric("decline_rate").value) == (1, 0)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda image: 1 / 0, "ZeroDivisionError"),
        (lambda picture: picture.size, "name its parameter `image`"),
        (lambda pictures: [1], "1 answers for 32 images"),
        (lambda image: "refused", "not a known class"),
        (lambda image: np.nan, "declined every image"),
        (lambda image: {"smile": 1}, "answered with a dict"),
        ("no_such_module:ask", "Cannot load the model"),
    ],
)
def test_what_is_no_answer_is_refused(function, message):
    with pytest.raises(InputError, match=message):
        audit(function)


def test_a_function_is_named_from_the_working_folder_and_needs_no_label(tmp_path, monkeypatch):
    (tmp_path / "a_service.py").write_text(
        "def ask(images):\n    return [sum(one.getpixel((0, 0))[:2]) > 0 for one in images]\n"
    )
    monkeypatch.chdir(tmp_path)
    result = audit("a_service:ask", label=None, out="out")
    assert [one.impact_ratio for one in result.groups] == [0.5, 1] and "selected most" in result.verdicts[0].worst_off
    assert audit(careful, label=None, model=lambda batch: batch[:, 0, 0, 0] * 8 - 4).metric("dp").value == 1

from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from pytest import approx

MARKUP = "<b>x|y</b>\x1b [a](b)"


def test_junit_has_a_test_for_each_limit_and_fails_those_that_did_not_pass(predictions, gate, tmp_path):
    data = predictions().rename(columns={"pred": MARKUP})
    gate(data, prediction=MARKUP, min="accuracy=0.6", out=tmp_path)
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    failed = {case.get("name"): case.find("failure") is not None for case in suite}
    assert failed == {"--max eo=0.1 by group": True, "--min accuracy=0.6": False} and suite.get("failures") == "1"
    gate(predictions(), max=None, out=tmp_path)
    assert ElementTree.parse(tmp_path / "junit.xml").find(".//skipped") is not None


def test_the_summary_is_short_and_keeps_users_text_as_text(predictions, gate, tmp_path):
    data = predictions(each=40, **{f"{MARKUP}{number}": (0.9, 0.1) for number in range(60)})
    gate(
        data.assign(other=data.label),
        prediction=["pred", "other"],
        max=[f"eo=0.{n}" for n in range(1, 30)],
        out=tmp_path,
    )
    text = (tmp_path / "audit.md").read_text(encoding="utf-8")
    html = MarkdownIt().enable("table").render(text)
    assert len(text) < 10_000 and html.count("<table>") == 6 and "<b>" not in html and "<a " not in html


def test_impact_ratios_are_by_selection_and_by_scoring_above_the_median(predictions, gate):
    data = predictions(A=(0.9, 0.1), B=(0.4, 0.1))
    result = gate(data.assign(score=data.pred + data.index / 1e4), score="score")
    assert [one.impact_ratio for one in result.groups] == approx([1, 0.5])
    # The 750 selected images score highest, and the next 250 are the last of B.
    assert [(one.scoring_rate, one.scoring_ratio) for one in result.groups] == [(0.5, 1), (0.5, 1)]


@pytest.mark.parametrize(("column", "words"), [("smiling", "'smiling'"), ("label", "'positive'")])
def test_the_worst_group_names_its_cell(predictions, gate, column, words):
    result = gate(predictions().rename(columns={"label": column}), label=column)
    assert result.metric("worst_group_accuracy").note == f"it is that of the images labelled {words} in 'C'"


@pytest.mark.parametrize(("declined", "ratio"), [(range(1250, 2000), 0.5), (range(1000, 2000), 0)])
def test_a_selection_rate_is_over_everyone_whether_answered_or_not(predictions, gate, declined, ratio):
    data = predictions(A=(1, 0), B=(1, 0))
    data["pred"] = data.pred.mask(data.index.isin(declined))
    limits = {"max": "decline_rate=1", "min": "selection_rate_ratio=0.8"}
    result = gate(data, label=None, may_decline=True, **limits)
    assert [one.impact_ratio for one in result.groups] == approx([1, ratio])
    assert result.metric("dp").value == approx(0.5 - ratio / 2) and result.limits[1].outcome == "broken"


def test_equal_selection_is_not_met_while_declined_images_could_undo_it(predictions, gate):
    data = predictions(A=(1, 0), B=(1, 0))
    (check,) = gate(data.assign(pred=data.pred.mask(data.index >= 1500)), may_decline=True, max="dp=0.1").limits
    assert check.value == 0 and not check.passed and "could take it to 53." in check.note


@pytest.mark.parametrize(("limit", "name"), [("eo=0.1", "cuvbench.score>0_5"), (None, "cuvbench.audit")])
def test_junit_has_times_and_a_models_name_in_one_piece(predictions, gate, tmp_path, limit, name):
    gate(predictions().rename(columns={"pred": "score"}), prediction="score>0.5", max=limit, out=tmp_path)
    root = ElementTree.parse(tmp_path / "junit.xml").getroot()
    case = root.find(".//testcase")
    assert case.get("classname") == name and [float(one.get("time")) for one in (root, root[0], case)] == [0, 0, 0]


def test_a_column_has_its_impact_ratios_whatever_its_name(predictions, gate, tmp_path):
    gate(predictions().rename(columns={"group": "land where born"}), sensitive="land where born", out=tmp_path)
    assert "Impact ratio" in (tmp_path / "audit.md").read_text(encoding="utf-8")

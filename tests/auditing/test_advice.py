"""How a gap is graded, and what the audit then says to do."""

import pytest

from cuvbench.core.results.names import short_names


@pytest.mark.parametrize(
    ("each", "found", "words", "advice"),
    [
        (20_000, 0.88, "a small gap", "set that as a limit"),
        (5000, 0.85, "a small to moderate gap", "set that as a limit"),
        (5000, 0.8, "a moderate gap", "Mend this before"),
        (5000, 0.75, "a moderate to large gap", "Mend this before"),
        (5000, 0.7, "a large gap", "Do not rely"),
        (300, 0.8, "a gap of uncertain size", "Audit more images"),
    ],
)
def test_a_gap_is_graded_by_both_ends_of_its_interval(predictions, gate, each, found, words, advice):
    data = predictions(each, A=(0.9, 0.1), B=(found, 0.1))
    (verdict,) = gate(data, max=None).verdicts
    assert f"with {words} by group" in verdict.headline and advice in verdict.advice


def test_a_rare_error_is_graded_by_its_ratio_and_leads_a_larger_gap_in_points(predictions, gate):
    (verdict,) = gate(predictions(20_000, A=(0.9, 0.001), B=(0.88, 0.009)), max=None).verdicts
    assert verdict.headline.endswith("a large gap by group: 9.0 times as many errors.")


def test_selection_without_labels_is_graded_by_its_ratio(predictions, gate):
    (verdict,) = gate(predictions(5000, A=(0.05, 0.05), B=(0.015, 0.015)), label=None, max=None).verdicts
    assert verdict.headline.endswith("a large gap by group: 3.3 times as many selections.")


def test_a_pass_that_leaves_a_large_gap_unchecked_says_so(predictions, gate):
    result = gate(predictions(A=(0.9, 0.1), B=(0.9, 0.5)))
    assert result.passed and result.verdicts[0].advice.startswith("The limits let this finding pass")


def test_no_group_is_called_worst_off_when_each_bears_another_error(predictions, gate):
    (verdict,) = gate(predictions(A=(0.95, 0.4), B=(0.6, 0.05))).verdicts
    assert "worst off" not in verdict.worst_off and "misses 'positive' most often in the group 'B'" in verdict.worst_off


def test_a_version_that_is_worse_in_most_ways_is_called_so(predictions, gate):
    old, new = predictions(A=(0.9, 0.1), B=(0.9, 0.1)), predictions(A=(0.9, 0.05), B=(0.5, 0.3))
    result = gate(old.assign(new=new.pred), prediction=["pred", "new"], against="pred", max=None)
    assert result.ranking[0].startswith("new is mostly worse than pred")
    assert result.verdicts[1].advice.startswith("Keep pred")


def test_a_group_that_could_not_be_compared_bars_a_bound_on_the_gap(predictions, gate):
    data = predictions(5000, A=(0.9, 0.1), B=(0.9, 0.1), C=(0.9, 0.1)).query("group != 'C' or label == 0")
    assert "not everyone could be compared" in gate(data).verdicts[0].headline


def test_files_of_one_name_stay_apart():
    paths = ["a/b/m.onnx", "/x/a/b/m.onnx", "C:\\runs\\c\\m.onnx"]
    assert list(short_names(paths).values()) == ["a/b/m.onnx", "x/a/b/m.onnx", "c/m.onnx"]


def test_a_difference_in_selection_alone_is_not_called_a_fault(predictions, gate):
    (verdict,) = gate(predictions(), label=None, max=None).verdicts
    assert verdict.finding == "differs" and verdict.advice.startswith("Find out whether this difference is justified")


def test_a_pass_does_not_hide_the_groups_that_were_excluded(predictions, gate):
    data = predictions(A=(0.9, 0.1), B=(0.9, 0.1), C=(0.1, 0.9))
    result = gate(data[(data.group != "C") | (data.index % 20 == 0)], min_group=100)
    assert result.passed and "left out of the gaps" in result.verdicts[0].advice

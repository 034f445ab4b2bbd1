import pandas as pd
import pytest

from cuvbench.reports.audit.summary import first_screen

FAIR = {"A": (0.9, 0.1), "B": (0.9, 0.1)}


def who_is_worst_off(result):
    return str(first_screen(result).words[0])


def test_a_detectors_misses_have_no_group_and_come_first(predictions, gate):
    data = predictions(**FAIR).query("label == 1")
    result = gate(data.assign(group=data.group.where(data.pred == 1)))
    assert "hold 100 of the 100 errors: their accuracy is 0.0%, against 100.0%" in who_is_worst_off(result)
    assert not result.passed and "left out" in result.verdicts[0].headline


@pytest.mark.parametrize(
    ("group", "answer", "options", "words"),
    [
        ("C", 0, {"min_group": 30}, "under --min-group take no part in the gaps, and they hold 20 of the 220 errors"),
        (None, 0, {"label": None, "max": None}, "their selection rate is 0.0%, against 50.0%"),
        (None, None, {"may_decline": True}, "their share declined is 100.0%, against 0.0%"),
    ],
)
def test_any_images_outside_the_gaps_that_fare_worse_are_named(predictions, gate, group, answer, options, words):
    others = pd.DataFrame({"group": group, "label": [1] * 20, "pred": answer})
    assert words in who_is_worst_off(gate(pd.concat([predictions(**FAIR), others]), **options))


def test_images_without_a_group_that_fare_like_the_rest_raise_no_alarm(predictions, gate):
    data = predictions(**FAIR)
    assert "take no part" not in who_is_worst_off(gate(data.assign(group=data.group.mask(data.index % 10 == 0))))

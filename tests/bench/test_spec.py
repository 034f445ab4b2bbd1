import pytest

from cuvbench.bench.spec import read_spec
from cuvbench.core.errors import InputError

SPEC = {"dataset": "faces", "classifiers": ["baseline", "pair+cuvgan"], "generators": ["msp"]}


def test_a_comparison_is_a_question_with_its_pairs_or_just_a_pair():
    [asked] = read_spec(SPEC | {"compare": {"Which?": "cuvgan vs msp"}})[0].questions
    assert (asked.text, asked.kind, asked.pairs) == ("Which?", "generator", [("cuvgan", "msp")])
    [asked] = read_spec(SPEC | {"compare": ["pair+cuvgan vs baseline"]})[0].questions
    assert (asked.text, asked.kind) == ("Is pair+cuvgan better than baseline?", "classifier")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"compare": ["pair+cuvgn vs baseline"]}, r"pair\+cuvgn.*pair\+cuvgan"),
        ({"compare": ["baseline"]}, "Name two methods"),
        ({"compare": {"Which?": []}}, "Name two methods"),
        ({"compare": ["baseline vs baseline"]}, "Name two methods"),
        ({"compare": ["baseline vs msp"]}, "mixes classifiers and generators"),
        ({"compare": ["cuvgan vs msp"], "judge": "none"}, "cuvgan"),
    ],
)
def test_a_comparison_that_the_run_could_not_make_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        read_spec(SPEC | change)

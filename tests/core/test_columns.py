import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cuvbench.core.attributes import Attribute
from cuvbench.core.columns import read_attributes, read_value, spell_attributes
from cuvbench.core.errors import InputError
from cuvbench.core.tables import read_table


def read(cells, name="a", schema=None):
    values, schema = read_attributes(read_table(pd.DataFrame({"a": cells, "other": 0})), [name], schema)
    return values["a"].tolist(), schema["a"]


@pytest.mark.parametrize(
    ("cells", "codes", "categories"),
    [
        ([1, -1, 1], [1, 0, 1], ("-1", "1")),
        (["1.0", "0", "1"], [1, 0, 1], ("0", "1")),
        (["Yes", "no", "Yes"], [1, 0, 1], ("no", "Yes")),
        ([True, False], [1, 0], ("False", "True")),
        ([10, 9, 10], [1, 0, 1], ("9", "10")),
        (["male", "female", "Male ", "male"], [1, 0, 1, 1], ("female", "male")),
        (["NA", "EU", "None"], [1, 0, 2], ("EU", "NA", "None")),
        (pd.Categorical([7, 3, 5]), [2, 0, 1], ("3", "5", "7")),
    ],
)
def test_two_values_and_words_are_categories(cells, codes, categories):
    assert read(cells) == (codes, Attribute(low=0, high=len(categories) - 1, categories=categories))


def test_other_numbers_keep_their_units_unless_each_is_a_category():
    assert read(["-40", "1e3", "2,5"], "A") == ([-40, 1000, 2.5], Attribute(low=-40, high=1000))
    assert read([30, 10, 20], "a:each")[0] == [2, 0, 1]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([1.5, None, 2, 3], "is empty in row 1 .* a number"),
        (["a", "b", ""], "is empty in row 2 .* one of a, b"),
        (["1", "0", "NA"], "holds 'NA' in row 2"),
        (["0", "1", "?"], r"mostly numbers, but '\?' in row 2"),
        ([1, 1], "holds only '1'"),
        ([None, None], "is empty"),
        ([f"id{n}" for n in range(60)], "60 categories"),
        ([*map(str, range(20)), "unknown"], "'unknown'"),
    ],
)
def test_columns_that_cannot_be_learned_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        read(cells)


def test_codes_follow_a_given_schema():
    schema = {"a": Attribute(low=0, high=2, categories=("red", "green", "blue"))}
    assert read(["Blue", "red"], schema=schema)[0] == [2, 0]
    with pytest.raises(InputError, match=r"'pink' in row 1 .* one of red, green, blue"):
        read(["red", "pink"], schema=schema)
    assert read(["yes", "no"], schema={"a": Attribute(low=0, high=1, categories=("-1", "1"))})[0] == [1, 0]


def test_typed_values_become_codes():
    schema = {
        "Smiling": Attribute(low=0, high=1, categories=("-1", "1")),
        "gender": Attribute(low=0, high=1, categories=("female", "male")),
        "age": Attribute(low=18, high=70),
    }
    typed = [("Smiling", "-1"), ("Smiling", "1.0"), ("Smiling", 0), ("gender", "Male"), ("age", "90")]
    assert [read_value(name, value, schema) for name, value in typed] == [0, 1, 0, 1, 90]
    for name, value, message in [("gender", "1", "female, male"), ("age", "inf", "a number"), ("aeg", "1", "'age'")]:
        with pytest.raises(InputError, match=message):
            read_value(name, value, schema)


@settings(max_examples=15)
@given(
    st.lists(st.sampled_from(["a", "b c", "NA", "0-2", "=x", "é"]), min_size=2).filter(
        lambda c: len(set(c) - {"NA"}) > 1
    )
)
def test_spelling_undoes_reading(cells):
    table = read_table(pd.DataFrame({"a": cells}))
    assert spell_attributes(*read_attributes(table, ["a"])).a.tolist() == cells

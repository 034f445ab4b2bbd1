import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from cuvbench.bench.datasets.splits import draw_splits, leak_notes

SHARES = {"train": 0.7, "validation": 0.1, "test": 0.2}


@given(st.lists(st.integers(0, 3), min_size=1, max_size=300), st.integers(0, 99))
def test_every_cell_gets_its_share_of_every_split(cells, seed):
    cells = np.array(cells)
    splits = draw_splits(SHARES, np.arange(len(cells)), [cells], seed)
    for cell in set(cells):
        for split, share in SHARES.items():
            assert abs((splits[cells == cell] == split).sum() - share * (cells == cell).sum()) < 2


@given(st.lists(st.tuples(st.sampled_from("abcdefghijkl"), st.integers(0, 1)), min_size=1, max_size=60))
def test_a_person_has_one_split_whatever_the_order_of_rows(rows):
    people, labels = map(np.array, zip(*rows, strict=True))
    splits = draw_splits(SHARES, people, [labels])
    assert pd.Series(splits).groupby(people).nunique().max() == 1
    assert draw_splits(SHARES, people[::-1], [labels[::-1]])[::-1].tolist() == splits.tolist()


def test_the_seed_chooses_the_split():
    first, second = (draw_splits(SHARES, np.arange(100), seed=seed) for seed in (0, 1))
    assert (first != second).sum() > 20


def test_leaks_are_named():
    splits, names = ["train", "train", "train", "test", "test"], list("abcde")
    assert leak_notes(splits, names, [1, 1, 2, 2, 3], ["ann", None, "bo", None, "ann"]) == [
        "Images in more than one split, which flatters the results (1): c = d.",
        "Images repeated within a split (1): a = b.",
        "People in more than one split, which flatters the results (1): ann.",
    ]
    assert leak_notes(splits, names, range(5)) == []

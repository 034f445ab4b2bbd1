"""What format 1 stored must open, whole, in every later version. Never write these fixtures again."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from pytest import approx

import cuvbench

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"


def test_a_stored_run_gives_its_results_again(tmp_path):
    leaderboard = cuvbench.report(FIXTURES / "run", out=tmp_path)
    stored = pd.read_csv(FIXTURES / "run/results.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "results.csv"), stored)
    accuracy = stored.query("method == 'baseline' and metric == 'accuracy'").value.mean()
    assert leaderboard.boards[0].classifiers["baseline"].metrics["accuracy"].mean == approx(accuracy)


def test_a_stored_generator_makes_the_edits_that_it_made(tmp_path):
    made = cuvbench.edit(FIXTURES / "generator", data=FIXTURES / "images", do={"length": 80}, out=tmp_path)
    expected = pd.read_csv(FIXTURES / "edits/metadata.csv")
    assert made.light.to_numpy() == approx(expected.light.to_numpy())
    for name in expected.file_name:
        now, then = (np.asarray(Image.open(folder / name), int) for folder in (tmp_path, FIXTURES / "edits"))
        assert np.abs(now - then).max() <= 1

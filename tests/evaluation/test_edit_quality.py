import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from cuvbench.core.attributes import Attribute
from cuvbench.core.images import resize
from cuvbench.evaluation.edit_log import EditLog
from cuvbench.evaluation.edit_quality import LEAST_DETAIL, WRECKED, detail_kept, fitness


@given(st.integers(0, 10**6), st.integers(1, 150), st.integers(1, 150), st.integers(-40, 40))
def test_a_change_of_brightness_keeps_all_detail(seed, height, width, shift):
    images = torch.randint(40, 215, (2, 1, height, width), generator=torch.Generator().manual_seed(seed))
    assert detail_kept(images.byte(), (images + shift).byte()) == approx(1, abs=0.01)


def test_a_smear_loses_detail_and_a_stamp_in_the_corner_does_not(portrait):
    smeared, stamped = resize(resize(portrait, (20, 16)), portrait.shape[1:]), portrait.clone()
    stamped[:, :30, :40] = 255
    kept = detail_kept(torch.stack([portrait] * 2), torch.stack([smeared, stamped]))
    assert kept[0] < LEAST_DETAIL < 0.95 < kept[1]


@pytest.mark.parametrize(
    ("count", "wrecks", "words"),
    [(400, 4, "It is fit for an audit"), (50, 3, "6% of its 50 edits destroy"), (50, 10, "It is not fit for an audit")],
)
def test_a_generator_that_the_probe_accepts_is_fit_only_if_it_surely_keeps_the_picture(count, wrecks, words):
    log = EditLog.empty("stamp", {"stamp": Attribute(low=0, high=1, categories=("no", "yes"))}, count)
    had, asked = {"stamp": np.arange(count) % 2}, {"stamp": 1 - np.arange(count) % 2}
    log.write(slice(None), factual=had, requested=asked, before=had, after=asked)
    log.reasons[:wrecks] = WRECKED
    _, (opening, sentence, _) = fitness([log], {})
    assert words in sentence and ("not shown to be fit" in opening) == (count == 50)

import numpy as np
import pandas as pd
import pytest
import torch
from pytest import approx
from torchvision.transforms.v2.functional import gaussian_blur

import cuvbench


def explore(table, failing, seed=0, **options):
    random = np.random.default_rng(seed)
    label = table.get("label", random.integers(2, size=len(table)))
    answer = label ^ (random.random(len(table)) < 0.05 + 0.5 * failing)
    table = table.assign(label=label, answer=answer, group=random.integers(2, size=len(table)))
    table["logit"] = (answer - 0.5) * random.uniform(0.1, 3, len(table))
    usual = {"label": "label", "prediction": "answer", "sensitive": "group"}
    return cuvbench.audit(table, explore=True, **usual | options), lambda where: cuvbench.audit(
        table, where=where, **usual
    )


def columns(seed=1, rows=4000):
    random = np.random.default_rng(seed)
    cameras = random.choice(["a", "a|b", "c, d", "e"], rows)
    return pd.DataFrame({"camera": cameras, "hour": random.uniform(0, 24, rows), "site": random.integers(6, size=rows)})


@pytest.mark.parametrize("camera", ["a", "c, d"])
def test_a_planted_slice_comes_first_and_its_selections_give_the_same_rows(camera):
    table = columns()
    result, again = explore(table, (table.camera == camera) & (table.hour > 19.2))
    first = result.slices[0]
    assert first.words.startswith(f"camera {camera} and hour 19") and first.p_value < 1e-6
    chosen = again(first.where)
    assert (chosen.data.audited, chosen.metric("accuracy").value) == (first.count, approx(first.accuracy))
    assert "not searched: logit" in result.notes[0]


def test_a_class_that_is_merely_harder_is_no_slice_and_a_shortcut_is():
    table = columns().assign(label=lambda table: (table.hour > 12).astype(int))
    assert explore(table, table.label == 1)[0].slices == []
    assert set(explore(table, (table.label == 1) & (table.site == 3))[0].slices[0].where) & {"site=3"}


def test_one_persons_many_images_confirm_nothing():
    table = columns().assign(person=np.arange(4000) // 80, hat=np.arange(4000) < 160)
    assert explore(table, table.hat)[0].slices == []
    assert explore(table.drop(columns="person"), table.hat)[0].slices[0].words == "hat"


@pytest.mark.parametrize(
    ("column", "spoil"),
    [("image_brightness", lambda images: images // 3), ("image_blur", lambda images: gaussian_blur(images, 7))],
)
def test_a_failure_on_dark_or_blurred_images_is_found_from_the_pixels(column, spoil, tmp_path):
    random = torch.Generator().manual_seed(0)
    levels = 0.2 + 0.6 * torch.rand(2, 600, 1, 1, 1, generator=random)
    images = (
        (255 * (0.7 * levels[0] + 0.2 + 0.4 * levels[1] ** 4 * torch.rand(600, 3, 24, 24, generator=random)))
        .clamp(0, 255)
        .byte()
    )
    spoilt = np.arange(600) % 5 == 0
    images[spoilt] = spoil(images[spoilt])
    (first, *_) = explore(pd.DataFrame(index=range(600)), spoilt, images=images, out=tmp_path)[0].slices
    assert first.where[0].startswith(column) and len(first.mistakes.captions) == 8
    assert len(pd.read_csv(tmp_path / "measured.csv")[column]) == 600


def test_files_that_are_not_at_hand_leave_the_table_to_be_searched():
    table = columns().assign(file_name=lambda table: table.index.map("{}.jpg".format))
    result, _ = explore(table, table.site == 2)
    assert result.slices[0].where == ["site=2"] and "Only the table was searched" in result.notes[0]


def test_a_quantity_with_a_word_in_it_is_named_as_not_searched():
    table = columns().astype({"hour": object})
    table.loc[7, "hour"] = "#DIV/0!"
    assert "'hour' was not searched: it holds '#DIV/0!'" in explore(table, table.site == 2)[0].notes[0]

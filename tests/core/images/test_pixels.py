import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from cuvbench.core.images import crop, paste, resize, with_channels, write_png
from cuvbench.core.images.decoding import decode

IMAGE = torch.randint(256, (3, 20, 30), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


@given(st.integers(-5, 29), st.integers(-5, 19), st.integers(6, 40), st.integers(6, 40))
def test_pasting_changes_the_box_and_nothing_else(left, top, width, height):
    box = (left, top, left + width, top + height)
    inside = torch.zeros(20, 30, dtype=torch.bool)
    inside[max(top, 0) : top + height, max(left, 0) : left + width] = True
    assert paste(IMAGE // 2, crop(IMAGE // 2, box) + 100, box).ne(IMAGE // 2).all(0).equal(inside)
    assert paste(IMAGE, crop(IMAGE, box), box).equal(IMAGE)


def test_a_pasted_box_fades_in_except_at_the_images_edge():
    pasted = paste(torch.zeros(1, 40, 100, dtype=torch.uint8), torch.full((1, 40, 40), 250).byte(), (60, 0, 100, 40))
    assert pasted[0].tolist() == [[0] * 60 + [50, 100, 150, 200] + [250] * 36] * 40


def test_a_small_colour_edit_fills_its_box_in_a_grey_original():
    red = torch.tensor([255, 0, 0], dtype=torch.uint8).view(3, 1, 1)
    pasted = paste(torch.zeros(1, 8, 8, dtype=torch.uint8), red, (2, 2, 6, 5))
    assert pasted.sum((1, 2)).tolist() == [12 * 255, 0, 0]


def test_tensors_are_resized_and_greyed_as_files_are(tmp_path):
    write_png(IMAGE, path := tmp_path / "a.png")
    for ours, theirs in [
        (resize(IMAGE, (7, 9)), decode(path, shape=(7, 9))),
        (with_channels(IMAGE, 1), decode(path, channels=1)),
    ]:
        assert np.abs(ours.numpy().astype(int) - theirs).max() <= 1

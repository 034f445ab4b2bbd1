import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cuvbench.core.samples import to_bytes, to_float
from cuvbench.generators.transfer import morph, overlay


def blob(column, width, size=48):
    """A bright spot, which G draws wide and a photograph shows narrow."""
    y, x = (torch.arange(size)[:, None] + 0.5) * 48 / size, (torch.arange(size) + 0.5) * 48 / size
    return 0.4 * (-((x - column) ** 2 + (y - 24) ** 2) / (2 * width**2)).exp()[None, None]


@settings(max_examples=20)
@given(st.sampled_from([overlay, morph]), st.sampled_from([1, 3]), st.integers(2, 90), st.integers(2, 90))
def test_no_change_in_the_drawing_is_no_change_in_the_image(transfer, channels, height, width):
    torch.manual_seed(height)
    images, drawn = to_bytes(torch.rand(2, channels, height, width)), torch.rand(2, 3, 33, 40)
    assert torch.equal(to_bytes(transfer(to_float(images), drawn, drawn)), images)


@pytest.mark.parametrize("size", [48, 144])
def test_detail_moves_with_its_outline(size):
    def photograph(column):
        return blob(column, 4, size) + blob(column, 0.8, size)

    edits = [transfer(photograph(22), blob(22, 4), blob(24, 4)) for transfer in (overlay, morph)]
    overlaid, morphed = ((edit - photograph(24)).square().sum() for edit in edits)
    assert morphed < overlaid / 2


def test_what_g_removes_leaves_no_ghost_and_distant_detail_stays():
    ground, freckle = torch.full((1, 1, 48, 48), 0.3), blob(42, 0.7)
    teeth = ground + 2 * blob(16, 1.4) + freckle
    overlaid, morphed = (transfer(teeth, ground + blob(16, 2), ground) - ground for transfer in (overlay, morph))
    assert morphed[..., :30].abs().max() < overlaid[..., :30].abs().max() / 2
    assert torch.allclose(morphed[..., 36:], freckle[..., 36:], atol=0.005)

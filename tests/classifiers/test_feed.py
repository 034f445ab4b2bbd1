from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cuvbench.classifiers.examples import Examples
from cuvbench.classifiers.feed import Feed
from cuvbench.classifiers.options import TrainingOptions
from cuvbench.core.runtime import Runtime, running


def draw(examples, terms, **options):
    with running(Runtime()):
        return Feed(examples, terms, **options)()


def test_balanced_batches_draw_the_non_empty_cells_equally(tinted):
    examples = replace(tinted(100), labels=torch.tensor([0] * 97 + [1] * 3), groups=torch.tensor([0] * 90 + [1] * 10))
    batch = draw(examples, TrainingOptions(batch_size=3000), balanced=True)
    shares = (2 * batch.labels + batch.groups).bincount() / 3000
    assert shares.tolist() == pytest.approx([1 / 3, 1 / 3, 0, 1 / 3], abs=0.03)


def test_each_image_comes_with_any_one_of_its_own_counterfactuals(tinted):
    batch = draw(tinted(50, groups=3, bias=1 / 3), TrainingOptions(batch_size=500), paired=True)
    assert torch.equal(batch.images[:, :2], batch.counterfactuals[:, :2])
    assert torch.equal((batch.counterfactuals[:, 2, 0, 0] * 255).round(), batch.counterfactual_groups * 100.0 + 28)
    assert set(((batch.counterfactual_groups - batch.groups) % 3).tolist()) == {1, 2}


@given(st.sampled_from([1, 3]), st.integers(1, 9), st.integers(1, 9), st.booleans(), st.floats(0, 0.5))
def test_an_image_and_its_counterfactual_are_augmented_alike(channels, height, width, flip, shift):
    images, codes = torch.randint(256, (5, channels, height, width), dtype=torch.uint8), torch.zeros(5).long()
    examples = Examples(images, codes, codes, 255 - images[:, None], codes[:, None], codes[:, None])
    batch = draw(examples, TrainingOptions(batch_size=8, flip=flip, shift=shift), paired=True)
    assert batch.images.shape == (8, channels, height, width)
    torch.testing.assert_close(batch.counterfactuals, 1 - batch.images)


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({"shift": 0}, {(1, 2, 3, 4)}),
        ({"shift": 0, "flip": True}, {(1, 2, 3, 4), (4, 3, 2, 1)}),
        ({"shift": 0.25}, {(1, 1, 2, 3), (1, 2, 3, 4), (2, 3, 4, 4)}),
    ],
)
def test_augmentation_mirrors_and_shifts(options, rows):
    image, codes = torch.tensor([[[[1, 2, 3, 4]]]], dtype=torch.uint8), torch.zeros(1).long()
    batch = draw(Examples(image, codes, codes), TrainingOptions(**options))
    assert {tuple(row) for row in (batch.images * 255).round().flatten(1).tolist()} == rows


def test_a_missing_group_is_not_taken_for_the_last_one(tinted):
    with pytest.raises(ValueError, match="one group"):
        replace(tinted(2), groups=torch.tensor([0, -1]))

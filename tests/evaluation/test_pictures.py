from io import BytesIO

import numpy as np
import pytest
import torch
from PIL import Image

from cuvbench.evaluation.pictures import draw_strip


@pytest.mark.parametrize("channels", [1, 3])
def test_a_strip_holds_its_images_side_by_side(channels):
    image = torch.arange(channels * 60, dtype=torch.uint8).view(channels, 6, 10)
    strip = np.asarray(Image.open(BytesIO(draw_strip("", [image, 255 - image], ["a", "b"]).png))).transpose(2, 0, 1)
    assert np.array_equal(strip[:channels], torch.cat([image, 255 - image], dim=2))

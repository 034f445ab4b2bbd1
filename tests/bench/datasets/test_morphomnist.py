import gzip
import struct

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from skimage.morphology import medial_axis
from skimage.transform import pyramid_expand

from cuvbench.bench.datasets.morphomnist import MorphoMnist
from cuvbench.core.columns import read_attributes
from cuvbench.core.errors import InputError
from cuvbench.core.tables import read_table


@pytest.fixture
def folder(tmp_path):
    for part, levels in {"train": range(100), "t10k": range(200, 210)}.items():
        images = struct.pack(">4i", 0x803, len(levels), 28, 28) + b"".join(bytes([n]) * 784 for n in levels)
        labels = struct.pack(">2i", 0x801, len(levels)) + bytes(n % 10 for n in levels)
        (tmp_path / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
        (tmp_path / f"{part}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
        rows = "".join(f"{row},{n / 50},{n}\n" for row, n in enumerate(levels))
        (tmp_path / f"{part}-morpho.csv").write_text("index,thickness,intensity\n" + rows)
    return tmp_path


def ring(thickness, intensity):
    image = Image.new("L", (280, 280))
    ImageDraw.Draw(image).ellipse((60, 30, 220, 250), outline=intensity, width=round(10 * thickness))
    return np.array(image.reduce(10))


def test_rows_keep_their_images_and_validation_has_every_digit(folder):
    data = MorphoMnist(path=folder).load(0)
    assert data.images.shape == (110, 1, 28, 28)
    assert data.table.split.tolist() == ["train"] * 90 + ["validation"] * 10 + ["test"] * 10
    assert data.images[:, 0, 0, 0].tolist() == data.table.intensity.tolist()
    assert (data.table.intensity % 10).tolist() == data.table.digit.tolist()
    assert set(data.table.digit[90:100]) == set(range(10))
    assert len(read_attributes(read_table(data.table), data.attributes)[1]["digit"].categories) == 10


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t10k-images-idx3-ubyte.gz", b"<html>", "not a whole gzipped IDX file"),
        ("t10k-morpho.csv", b"thickness,intensity\n1,2\n", "do not belong together"),
        ("t10k-morpho.csv", b"index,thickness\n1,2\n", "another version"),
    ],
)
def test_wrong_files_are_refused(folder, name, content, message):
    (folder / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        MorphoMnist(path=folder).load(0)


def test_missing_data_says_where_to_get_it():
    with pytest.raises(InputError, match=r"causal-gen.*MIT.*--data"):
        MorphoMnist().load(0)


def test_measures_find_what_was_drawn_and_agree_with_scikit_image():
    thickness, intensity = [2, 3, 4.5, 6], [90, 255, 140, 200]
    images = np.stack([*map(ring, thickness, intensity), np.zeros((28, 28), np.uint8)])
    measured = MorphoMnist().measure(torch.from_numpy(images)[:, None])
    assert measured["thickness"] == pytest.approx([*thickness, 0], abs=0.25)
    assert measured["intensity"] == pytest.approx([*intensity, 0], rel=0.12)

    for image, ours in zip(images[:4], measured["thickness"], strict=False):
        large = (255 * pyramid_expand(image, upscale=4, order=3)).astype(np.uint8)
        axis, distance = medial_axis(large >= large.max() / 2, return_distance=True, rng=0)
        assert ours == pytest.approx(distance[axis].mean() / 2, abs=0.03)

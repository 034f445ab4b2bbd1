import numpy as np
import pytest
from PIL import Image

from cuvbench.core.errors import InputError
from cuvbench.core.images import decoding
from cuvbench.core.images.decoding import decode, has_colour, read_shape


def palette(**info):
    image = Image.new("P", (6, 4), 1)
    image.putpalette([0, 0, 0, 200, 30, 60])
    image.info.update(info)
    return image


@pytest.mark.parametrize(
    ("image", "name", "pixel"),
    [
        (Image.new("L", (6, 4), 77), "grey.png", [77]),
        (Image.new("1", (6, 4), 1), "bits.png", [255]),
        (palette(), "palette.gif", [200, 30, 60]),
        (palette(transparency=1), "palette.png", [255, 255, 255]),
        (Image.new("RGBA", (6, 4), (0, 255, 0, 51)), "alpha.png", [204, 255, 204]),
        (Image.new("LA", (6, 4), (0, 51)), "alpha.png", [204]),
        (Image.new("CMYK", (6, 4), (0, 255, 255, 0)), "print.jpg", [255, 0, 0]),
        (Image.new("I;16", (6, 4), 100 * 257), "deep.png", [100]),
        (Image.new("I;16B", (6, 4), 100 * 257), "deep.tif", [100]),
        (Image.new("I;16", (6, 4), 100 * 257), "deep.pgm", [100]),
    ],
)
def test_every_mode_is_read_as_it_looks(tmp_path, image, name, pixel):
    image.save(tmp_path / name)
    pixels = decode(tmp_path / name)
    assert pixels.shape == (len(pixel), 4, 6)
    assert pixels[:, 2, 3].tolist() == pixel


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_a_photograph_taken_sideways_is_upright_and_its_box_with_it(tmp_path, suffix):
    stored = np.zeros((200, 400), np.uint8)
    stored[:, :100] = 255  # the left end, which a quarter turn clockwise brings to the top
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(stored).save(path := tmp_path / f"a.{suffix}", exif=exif)
    assert read_shape(path) == decode(path).shape[1:] == (400, 200)
    assert decode(path, (0, 0, 200, 80), (8, 8)).min() > 240
    assert decode(path, (0, 120, 200, 400), (8, 8)).max() < 15


def test_a_jpeg_decoded_small_is_the_picture_that_a_full_decode_gives(tmp_path):
    coarse = np.random.default_rng(0).integers(256, size=(9, 12, 3), dtype=np.uint8)
    Image.fromarray(coarse).resize((1203, 901), Image.BICUBIC).save(path := tmp_path / "a.jpg", quality=95)
    box = (301, 150, 1100, 860)
    with Image.open(path) as full:
        expected = np.array(full.crop(box).resize((32, 24), Image.BILINEAR), float).transpose(2, 0, 1)
    assert np.abs(decode(path, box, (24, 32)) - expected).mean() < 2


def test_shrinking_does_not_alias(tmp_path):
    Image.fromarray(np.tile(np.uint8([0, 255]), (90, 45))).save(path := tmp_path / "stripes.png")
    assert np.abs(decode(path, shape=(10, 10)).astype(int) - 128).max() < 8


def test_colour_is_judged_by_the_pixels(tmp_path):
    Image.new("RGB", (4, 4), (9, 9, 9)).save(tmp_path / "grey.png")
    Image.new("RGB", (4, 4), (9, 9, 10)).save(tmp_path / "blue.png")
    assert [has_colour(tmp_path / name) for name in ("grey.png", "blue.png")] == [False, True]


def test_an_image_past_the_limit_is_refused_from_its_header(tmp_path):
    (path := tmp_path / "huge.pgm").write_bytes(b"P5 30000 30000 255 ")
    with pytest.raises(InputError, match=f"limit of {decoding.MAX_PIXELS // 10**6} megapixels"):
        read_shape(path)


def test_float_pixels_are_refused_and_not_clipped(tmp_path):
    Image.new("F", (4, 4), 0.5).save(path := tmp_path / "a.tif")
    with pytest.raises(InputError, match="8 or 16 bits"):
        decode(path)


def test_a_12_bit_scan_in_a_16_bit_file_is_refused_and_not_shown_black(tmp_path):
    Image.fromarray(np.arange(4096, dtype=np.uint16).reshape(64, 64)).save(path := tmp_path / "scan.png")
    with pytest.raises(InputError, match="12-bit"):
        decode(path)

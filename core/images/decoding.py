"""From a file to the picture that a person sees in it: upright, opaque, 8 bits, grey or RGB."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from math import ceil, floor
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from cuvbench.core.errors import InputError

Box = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels of the upright image."""

Sides = tuple[int, int]
"""Height and width."""


@dataclass(frozen=True, eq=False)
class EmbeddedImage:
    """An image's file that lies inside a table, and is read like one on disk."""

    name: str
    content: bytes

    def __str__(self) -> str:
        return self.name

    def open(self, mode: str) -> BinaryIO:
        return BytesIO(self.content)

    def read_bytes(self) -> bytes:
        return self.content


ImageFile = Path | EmbeddedImage

MAX_PIXELS = 120_000_000

# Named one by one, since Pillow hands some other formats, such as EPS, to outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "JPEG2000", "AVIF")
_DARKEST_WHITE = 64  # 14 bits of 16, once they are brought to 8
_OVERSAMPLING = 2  # a JPEG decoded this much larger than it is needed still resizes without aliasing


def read_shape(path: ImageFile, box: Box | None = None) -> Sides:
    """The shape of the image, or of its box, from the file's header alone."""
    with _open(path) as image:
        shape = _upright_shape(image)
    left, top, right, bottom = clip(box, shape)
    return bottom - top, right - left


def has_colour(path: ImageFile) -> bool:
    """Whether any pixel is not grey, whichever way the file stores it."""
    with _open(path) as image:
        if Image.getmodebase(image.mode) == "L":
            return False
    pixels = decode(path)
    return bool((pixels != pixels[0]).any())


def decode(
    path: ImageFile, box: Box | None = None, shape: Sides | None = None, channels: int | None = None
) -> NDArray[np.uint8]:
    """Read an image as C×H×W, cut to `box` and resized to `shape` where those are given."""
    with _open(path) as file:
        scale = _draft(file, box, shape) if shape else 1.0
        deep = file.mode.startswith("I") or any(
            re.search(";16[BLN]", str(tile[3])) for tile in getattr(file, "tile", ())
        )
        ImageOps.exif_transpose(file, in_place=True)
        image = _flatten(file)
        if deep and np.asarray(image).max() <= _DARKEST_WHITE and np.asarray(file).any():
            raise InputError(
                "it has 16 bits but uses at most 14, as a 12-bit scan does, and would be nearly black; "
                "scale it so that white is 65,535, or save it with 8 bits"
            )
        full_shape = round(image.height / scale), round(image.width / scale)
        left, top, right, bottom = (edge * scale for edge in clip(box, full_shape))
        if box:
            image = image.crop((floor(left), floor(top), ceil(right), ceil(bottom)))
        if shape:  # in a JPEG that was decoded small, a box's edges fall between pixels
            exact = (left % 1, top % 1, right - floor(left), bottom - floor(top))
            image = image.resize(shape[::-1], Image.Resampling.BILINEAR, exact)
        if channels:
            image = image.convert("L" if channels == 1 else "RGB")
        return np.atleast_3d(np.array(image)).transpose(2, 0, 1)


def clip(box: Box | None, shape: Sides) -> Box:
    """The part of a box that lies inside an image. Face detectors often reach past the edge."""
    height, width = shape
    left, top, right, bottom = box or (0, 0, width, height)
    inside = max(left, 0), max(top, 0), min(right, width), min(bottom, height)
    if inside[0] >= inside[2] or inside[1] >= inside[3]:
        raise InputError(f"its box {box} lies outside its {width}×{height} pixels")
    return inside


@contextmanager
def _open(path: ImageFile) -> Iterator[Image.Image]:
    too_large = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels"
    with path.open("rb") as file:  # given the path, Pillow scrambles an uncompressed TIFF that is stored sideways
        try:
            image = Image.open(file, formats=_FORMATS)
        except Image.UnidentifiedImageError:
            raise InputError("not an image in a format that is read, such as JPEG, PNG, WebP or TIFF") from None
        except Image.DecompressionBombError:
            raise InputError(too_large) from None
        if image.width * image.height > MAX_PIXELS:
            raise InputError(too_large)
        yield image


def _upright_shape(image: Image.Image) -> Sides:
    # The base class's method, since a PNG's own decodes the whole file. Pillow turns a TIFF's size by itself.
    sideways = image.format != "TIFF" and Image.Image.getexif(image).get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return (image.width, image.height) if sideways else (image.height, image.width)


def _draft(image: Image.Image, box: Box | None, shape: Sides) -> float:
    """Have a JPEG decoded at a fraction of its size, where `shape` needs no more. Return that fraction."""
    left, top, right, bottom = clip(box, _upright_shape(image))
    spare = min((bottom - top) // shape[0], (right - left) // shape[1]) // _OVERSAMPLING
    width, height = image.size
    drafted = image.draft(None, (width // spare, height // spare)) if spare > 1 else None
    return 1 / round(width / drafted[1][2]) if drafted else 1.0


def _flatten(image: Image.Image) -> Image.Image:
    """Bring any mode to L or RGB. What is transparent is shown on white."""
    if image.mode.startswith(("I", "F")):
        levels = np.asarray(image)
        if image.mode == "F" or levels.min() < 0 or levels.max() > 65535:
            raise InputError("32-bit or signed pixels have no fixed white; save it with 8 or 16 bits")
        return Image.fromarray((levels / 257).round().astype(np.uint8))  # `convert` would clip at 255
    mode = "L" if Image.getmodebase(image.mode) == "L" else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)

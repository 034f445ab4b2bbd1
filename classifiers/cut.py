"""The part of each image that a classifier learned from, where that was the same box in all of them."""

from dataclasses import dataclass
from typing import Self

from cuvbench.core.images.decoding import Box, Sides, clip, read_shape
from cuvbench.core.images.files import ImageFiles


@dataclass(frozen=True)
class Cut:
    whole: Sides
    """The first image's height and width."""
    box: Box

    @classmethod
    def of(cls, files: ImageFiles | None) -> Self | None:
        if not (files and files.boxes) or len(set(files.boxes)) > 1:
            return None
        height, width = whole = read_shape(files.paths[0])
        left, top, right, bottom = map(int, clip(files.boxes[0], whole))
        return None if (bottom - top, right - left) == (height, width) else cls(whole, (left, top, right, bottom))

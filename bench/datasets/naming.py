"""The names that images have outside cuvbench: given on export, and recognised when edits of them come back."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath

from cuvbench.bench.datasets.base import Data
from cuvbench.core.images.cache import hash_pixels


def image_names(data: Data) -> list[str]:
    """Each image's file name. One that has no file is named by its pixels too, as another seed draws another image."""
    if "file_name" in data.table:
        return list(data.table.file_name)
    return [
        f"{split}/{row:06d}-{hash_pixels(image) >> 32:08x}.png"
        for row, (split, image) in enumerate(zip(data.table.split, data.images.numpy(), strict=True))
    ]


def find_names(wanted: Iterable[str], names: Iterable[str]) -> list[list[int]]:
    """For each wanted path, the positions of the `names` that it may stand for.

    An equal name wins. Failing that, one path may lack the other's leading folders, or be its export as PNG.
    """
    by_stem = defaultdict(list)
    for position, path in enumerate(map(PurePosixPath, names)):
        by_stem[path.stem].append((position, path))
    found = []
    for path in map(PurePosixPath, wanted):
        folders = path.parent.parts[::-1]
        close = [
            (position, other)
            for position, other in by_stem[path.stem]
            if path.suffix in (other.suffix, ".png")
            and all(mine == theirs for mine, theirs in zip(folders, other.parent.parts[::-1], strict=False))
        ]
        found.append([position for position, other in close if other == path] or [position for position, _ in close])
    return found

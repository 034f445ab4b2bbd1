"""A table's images at their own size, from files or from a tensor."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from cuvbench.core.images.cache import hash_images
from cuvbench.core.images.decoding import Box
from cuvbench.core.images.files import ImageFiles
from cuvbench.core.images.fingerprints import Fingerprints
from cuvbench.core.images.pixels import conform, crop
from cuvbench.core.runtime import current
from cuvbench.core.samples import Shape, to_bytes

_CHUNK_IMAGES, _CHUNK_BYTES = 256, 2**26


@dataclass(frozen=True)
class Images:
    source: ImageFiles | Tensor
    rows: NDArray[np.int64]
    """Positions in `source`, and in `boxes` and `names`."""
    names: Sequence[str] = ()
    boxes: Sequence[Box] | None = None
    cropped: bool = False
    """Whether a model is given the box alone."""
    _hashes: dict[Shape, NDArray[np.uint64]] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: NDArray[np.int64]) -> Self:
        return replace(self, rows=self.rows[positions])

    def name(self, position: int) -> str:
        return self.names[self.rows[position]]

    def wholes(self, task: str = "") -> Iterator[tuple[Tensor, Box | None]]:
        """Each uint8 image with its box. A named `task` reports its progress."""
        if isinstance(self.source, ImageFiles):
            images = self.source.take(self.rows).stream(whole=True)
        else:
            images = (_as_bytes(self.source[row]) for row in self.rows)
        for done, (row, image) in enumerate(zip(self.rows, images, strict=True), 1):
            if task and (done % 20 == 0 or done == len(self)):
                current().progress(task, done, len(self))
            yield image, self.boxes[row] if self.boxes else None

    def views(self, task: str = "") -> Iterator[Tensor]:
        """What a model is given of each image."""
        return (crop(image, box).clone() if self.cropped else image for image, box in self.wholes(task))

    def chunks(self) -> Iterator[list[Tensor]]:
        """The views, as many at a time as can be held while several models look at them."""
        chunk, size = [], 0
        for view in self.views():
            chunk.append(view)
            size += view.numel()
            if len(chunk) == _CHUNK_IMAGES or size >= _CHUNK_BYTES:
                yield chunk
                chunk, size = [], 0
        if chunk:
            yield chunk

    def among(self, known: Fingerprints) -> NDArray[np.bool_]:
        """Which images a network was trained on, whole or within their boxes."""
        found = np.isin(self.hashes(known.shape), known.hashes)
        if isinstance(self.source, ImageFiles) and self.source.boxes:
            found |= np.isin(self.source.take(self.rows).hashes(known.shape), known.hashes)
        return found

    def hashes(self, shape: Shape) -> NDArray[np.uint64]:
        """Of each whole image's pixels at this shape."""
        if shape in self._hashes:
            return self._hashes[shape]
        if isinstance(self.source, Tensor):
            hashes = hash_images(conform(image, shape).numpy() for image in self.views())
        else:
            hashes = ImageFiles(self.source.take(self.rows).paths).hashes(shape)
        return self._hashes.setdefault(shape, hashes)

    def digest(self) -> str:
        """Of the files' bytes, or the tensor's pixels, in order."""
        digest, source = sha256(), self.source
        for row in self.rows:
            if isinstance(source, ImageFiles):
                digest.update(source.paths[row].read_bytes())
            else:
                digest.update(_as_bytes(source[row]).numpy().tobytes())
        return digest.hexdigest()


def evenly_spaced(count: int, most: int) -> NDArray[np.int64]:
    """Up to `most` of so many positions, from the first to the last."""
    return np.unique(np.linspace(0, count - 1, most).astype(int))


def _as_bytes(image: Tensor) -> Tensor:
    return (image if image.dtype == torch.uint8 else to_bytes(image.detach().float())).cpu()

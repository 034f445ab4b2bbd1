"""Which images a network was trained on, so that an audit can leave them out. Only hashes of their pixels are kept."""

import json
from base64 import b64decode, b64encode
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from cuvbench.core.images.cache import hash_images
from cuvbench.core.samples import Shape

_FILE = "trained_on.npz"


@dataclass(frozen=True)
class Fingerprints:
    shape: Shape
    """That of the images as they were hashed."""
    hashes: NDArray[np.uint64]

    @classmethod
    def of(cls, *sets: Tensor) -> Self:
        _, channels, height, width = sets[0].shape
        return cls((channels, height, width), hash_images(image for images in sets for image in images.numpy()))

    def save(self, folder: Path) -> None:
        np.savez(folder / _FILE, shape=self.shape, hashes=np.unique(self.hashes))

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        if not (folder / _FILE).is_file():
            return None
        with np.load(folder / _FILE) as stored:
            return cls(tuple(stored["shape"].tolist()), stored["hashes"])

    def to_text(self) -> str:
        return json.dumps([self.shape, b64encode(self.hashes.astype("<u8").tobytes()).decode()])

    @classmethod
    def from_text(cls, text: str) -> Self:
        (channels, height, width), hashes = json.loads(text)
        return cls((channels, height, width), np.frombuffer(b64decode(hashes), "<u8"))

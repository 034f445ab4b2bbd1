"""Turning images into a frozen backbone's features."""

from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from cuvbench.classifiers.backbones import Backbone
from cuvbench.classifiers.network import Architecture
from cuvbench.core.errors import TrainingError
from cuvbench.core.folders import checksum
from cuvbench.core.images.features import FeatureCache, Features, Hashes
from cuvbench.core.runtime import current
from cuvbench.core.samples import to_float
from cuvbench.core.training import place
from cuvbench.core.training.optimizer import half_precision

_PIXELS = {"cpu": 4 * 224 * 224, "cuda": 64 * 224 * 224}  # in a batch: on a CPU, what stays in its cache
_MOST_IMAGES = 64


class Embedder:
    """Builds its network only when an image is not in the cache."""

    def __init__(self, architecture: Architecture, weights: Path) -> None:
        self.architecture, self.weights, self.device = architecture, weights, current().device
        self.half = half_precision(self.device) == torch.bfloat16  # float16 overflows in some published networks
        described = architecture.model_dump_json(exclude={"class_count"}, exclude_defaults=True)
        self.cache = FeatureCache(repr((checksum(weights), described, self.half, self.device.type)))

    def stored(self, images: Tensor, hashes: Hashes) -> Features:
        """The features of uint8 images, from the cache, to which those that it lacks are added."""

        def embed(positions: NDArray[np.intp]) -> Features:
            current().progress("embedding", int(positions[0]), len(images))
            return self.embed(images[positions])

        return self.cache.get(hashes, embed)

    @torch.no_grad()
    def embed(self, images: Tensor) -> Features:
        backbone, features = self.backbone, []
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.half):
            for batch in images.split(self.batch_size):
                prepared = self.architecture.prepare(to_float(batch.to(self.device)), backbone)
                features.append(backbone(prepared.contiguous(memory_format=torch.channels_last)).float())
        if not (joined := torch.cat(features).cpu()).isfinite().all():
            raise TrainingError(f"The backbone {self.architecture.backbone} gives features that are NaN or infinite.")
        return joined.numpy()

    @cached_property
    def backbone(self) -> Backbone:
        return place(self.architecture.load_backbone(self.weights))

    @property
    def batch_size(self) -> int:
        _, height, width = self.backbone.shape
        return min(max(1, _PIXELS.get(self.device.type, _PIXELS["cpu"]) // (height * width)), _MOST_IMAGES)

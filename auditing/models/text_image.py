"""A model such as CLIP or SigLIP, which gives images and texts vectors that lie close where they match."""

import json
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from cuvbench.auditing.models.cache import OutputCache, folder_digest
from cuvbench.auditing.models.options import ModelOptions
from cuvbench.auditing.models.precision import Precision
from cuvbench.core.errors import InputError, listing, require
from cuvbench.core.folders import checksum
from cuvbench.core.hub import CONFIG, load_processor, load_transformers, weight_files
from cuvbench.core.runtime import choose_device

_TEXTS_AT_A_TIME = 32


def is_zero_shot(folder: Path) -> bool:
    config = json.loads((folder / CONFIG).read_bytes())
    classifies = any(name.endswith("ForImageClassification") for name in config.get("architectures") or ())
    return config.keys() >= {"text_config", "vision_config"} and not classifies


def image_directions(module: Any, images: Tensor) -> Tensor:
    return _directions(module.get_image_features(pixel_values=images))


def _directions(features: Any) -> Tensor:
    return normalize(features.pooler_output.float(), dim=1)


class TextImageModel:
    def __init__(self, folder: Path, options: ModelOptions) -> None:
        self._folder, self._device = folder, choose_device(options.device)
        self.preprocess, self.stated = load_processor(folder)
        module, missing = load_transformers(folder, "AutoModelForZeroShotImageClassification")
        if missing:
            raise InputError(f"it is not a trained zero-shot model: it has no weights for {listing(missing, 3)}")
        self.module, self.precision = module.float().to(self._device).eval(), Precision.of(options.half, self._device)
        self.hash = "+".join(map(checksum, weight_files(folder)))
        identity = (self.hash, folder_digest(folder), self.precision)
        self._cache = OutputCache.open(options.cache, *identity) if options.cache else None

    @property
    def scale(self) -> float:
        """What it multiplies a cosine by, to make a logit."""
        module = self.module
        return float((module.logit_scale.exp() if hasattr(module, "logit_scale") else 1 / module.temperature).item())

    def images(self, prepared: Sequence[Tensor]) -> NDArray[np.float32]:
        """Unit vectors of images that have been through `preprocess`."""
        return self._recalled(prepared, self._embed_images)

    def texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        starts = range(0, len(texts), _TEXTS_AT_A_TIME)
        return np.concatenate([self._recalled(texts[at : at + _TEXTS_AT_A_TIME], self._embed_texts) for at in starts])

    def _recalled(self, inputs: Sequence[Any], embed: Callable[[list[Any]], Any]) -> NDArray[np.float32]:
        return np.array(self._cache.through(inputs, embed)) if self._cache else embed(list(inputs))

    def _embed_images(self, prepared: list[Tensor]) -> NDArray[np.float32]:
        with torch.no_grad(), self.precision.computing():
            return image_directions(self.module, torch.stack(prepared).to(self._device)).numpy(force=True)

    def _embed_texts(self, texts: list[str]) -> NDArray[np.float32]:
        """SigLIP reads a text's padding too, so each is padded as in its training."""
        length = self.module.config.text_config.max_position_embeddings
        padding = "max_length" if "siglip" in self.module.config.model_type else True
        tokens = self._tokenizer(texts, padding=padding, max_length=length, truncation=True, return_tensors="pt")
        with torch.no_grad(), self.precision.computing():
            features = self.module.get_text_features(**{name: own.to(self._device) for name, own in tokens.items()})
        return _directions(features).numpy(force=True)

    @cached_property
    def _tokenizer(self) -> Any:
        return require("transformers", extra="hub").AutoTokenizer.from_pretrained(self._folder, trust_remote_code=False)

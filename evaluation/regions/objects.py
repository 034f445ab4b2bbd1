"""Each image's main object, found with no labels and no training, from where DINOv2 looks (Oquab et al., 2024)."""

from collections.abc import Iterator
from itertools import batched, chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cuvbench.core import hub
from cuvbench.core.errors import InputError, listing, require
from cuvbench.core.folders import checksum
from cuvbench.core.images import conform
from cuvbench.core.runtime import current
from cuvbench.core.samples import to_float
from cuvbench.core.tables import Table
from cuvbench.evaluation.regions.base import Piece, Place
from cuvbench.evaluation.regions.covering import enlarging
from cuvbench.evaluation.regions.masks import MaskedRegion
from cuvbench.evaluation.tally import Integers

FINDER = "facebook/dinov2-small"
_SIDE, _BATCH = 224, 8
_FITTED_ON = 64
_SURELY_OBJECT, _SURELY_BACKGROUND = 0.08, 0.7  # the shares of patches with the most and with the least attention
_MEAN, _STD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
_EDGE, _DOUBT = 0.5, -0.7  # logits: the width over which the object fades out, and the least that may still be object
_PENALTY = 0.25  # for each patch. It is strong, so that the rule keeps to what the images' objects have in common


class ObjectRegion(MaskedRegion):
    """A hub name or a folder after the name stands in for DINOv2-small."""

    name, noun = "object", "object"
    needs_full_size = False
    margin = 0.02

    def open(self, table: Table, argument: str) -> None:
        self._finder = argument or FINDER
        self._network: Any = None
        self._weights: tuple[Tensor, float] | None = None

    def search(self, rows: Integers) -> Iterator[Place | str]:
        """The first images that it meets teach it what an object looks like here."""
        seen = self._look(rows)
        if self._weights is None:
            first = list(islice(seen, _FITTED_ON))
            self._weights = _fit(
                torch.stack([tokens for *_, tokens in first]), torch.stack([own for _, own, _ in first])
            )
            seen = chain(first, seen)
        weights, bias = self._weights
        for size, attention, tokens in seen:
            side = round(len(attention) ** 0.5)
            logits = (tokens @ weights + bias).view(side, side)
            yield "no object was found" if logits.max() <= 0 else self.place(Piece(torch.empty(0, *size), logits))

    def opacity(self, piece: Piece) -> Tensor:
        return (0.5 + _enlarged(piece) / _EDGE).clamp(0, 1)

    def extent(self, piece: Piece) -> Tensor:
        return _enlarged(piece) > _DOUBT

    def fingerprint(self) -> str:
        folder = Path(self._finder).expanduser()
        return "".join(map(checksum, hub.weight_files(folder))) if folder.is_dir() else self._finder

    def _look(self, rows: Integers) -> Iterator[tuple[torch.Size, Tensor, Tensor]]:
        """Each image's size, and for each patch the class token's attention to it and its own token."""
        device, network = current().device, self._load()
        small = (
            (view.shape[1:], conform(view, (3, _SIDE, _SIDE)))
            for view in self.images.take(rows).views("Finding objects")
        )
        for batch in batched(small, _BATCH):
            sizes, images = zip(*batch, strict=True)
            pixels = ((to_float(torch.stack(images)) - _MEAN) / _STD).to(device)
            with torch.no_grad():
                outputs = network(pixel_values=pixels, output_attentions=True)
            patches = (_SIDE // network.config.patch_size) ** 2
            attention, tokens = (
                outputs.attentions[-1][:, :, 0, -patches:].mean(1),
                outputs.last_hidden_state[:, -patches:],
            )
            yield from zip(sizes, attention.cpu(), tokens.cpu(), strict=True)

    def _load(self) -> Any:
        """It computes in 32 bits everywhere, so that the objects' outlines do not depend on the machine."""
        if self._network is None:
            require("transformers", extra="hub")
            try:
                folder = hub.download(self._finder) if hub.is_name(self._finder) else Path(self._finder).expanduser()
                if not folder.is_dir():
                    raise InputError("there is no such folder")
                hub.weight_files(folder)
                with torch.random.fork_rng([]):
                    network, missing = hub.load_transformers(folder, "AutoModel")
                if missing:
                    raise InputError(f"it has no weights for {listing(missing, 3)}")
            except (OSError, ValueError) as error:
                raise InputError(
                    f"The region 'object' needs the model {self._finder}, which could not be loaded "
                    f"({str(error).splitlines()[0]}). Without a network, give a folder that holds it: object=FOLDER."
                ) from error
            network.set_attn_implementation("eager")  # the others do not return the attention
            self._network = network.float().to(current().device).eval()
        return self._network


def _enlarged(piece: Piece) -> Tensor:
    """The patches' logits, at the size of the image."""
    down, across = (enlarging(len(piece.where), length, "bicubic") for length in piece.image.shape[1:])
    return down @ piece.where @ across.T


def _fit(tokens: Tensor, attention: Tensor) -> tuple[Tensor, float]:
    """Attention marks only the most telling parts of an object. A linear rule on the tokens finds the rest of it."""
    from sklearn.linear_model import LogisticRegression

    ranks = attention.argsort(1, descending=True).argsort(1) / attention.shape[1]
    sure = (ranks < _SURELY_OBJECT) | (ranks >= 1 - _SURELY_BACKGROUND)
    rule = LogisticRegression(alpha=_PENALTY * int(sure.sum()))
    rule.fit(tokens[sure].numpy(), (ranks < _SURELY_OBJECT)[sure].numpy())
    return torch.from_numpy(rule.coef_[0].astype(np.float32)), float(rule.intercept_[0])

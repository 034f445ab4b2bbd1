"""Counterfactual attention learning (Rao et al., 2021)."""

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import cross_entropy, grid_sample, interpolate

from cuvbench.classifiers.examples import Batch
from cuvbench.classifiers.method import Method
from cuvbench.classifiers.network import Architecture, AttentionClassifier, Classifier


class CounterfactualAttention(Method):
    """Reward learned attention maps for what they add over random ones. It needs no group and no generator.

    Unlike the authors' code, it has no centre loss and no second look at a crop at test, and its features have length
    10 where theirs have 100.
    """

    group_labels = "none"
    needs_images = True

    maps: PositiveInt = 32
    """The number of attention maps."""
    strength: NonNegativeFloat = 1.0
    """The weight of the loss on what the learned maps add."""

    signed_root: bool = True
    """Whether the pooled features go through a signed square root."""
    crops: bool = False
    """Whether it also trains on each image cut down to one attention map, and with another map's part erased."""

    def network(self, architecture: Architecture, pretrained: bool) -> Classifier:
        pooling = {"attention_maps": self.maps, "signed_root": self.signed_root}
        return AttentionClassifier(architecture.model_copy(update=pooling), pretrained=pretrained)

    def loss(self, model: Classifier, batch: Batch) -> Tensor:
        assert isinstance(model, AttentionClassifier)
        plain, effect, attention = _losses(model, batch.images, batch.labels)
        if not self.crops:
            return plain + self.strength * effect
        first, second = _two_maps(attention.detach().float(), batch.images)
        views = torch.cat([_cropped(batch.images, first), batch.images * (second < _threshold(second, 0.2, 0.5))])
        on_views, effect_on_views, _ = _losses(model, views, batch.labels.repeat(2))
        return (plain + 2 * on_views + self.strength * (effect + 2 * effect_on_views)) / 3


def _losses(model: AttentionClassifier, images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The loss of the logits, that of what the attention maps add to them, and those maps."""
    features, attention = model.maps(images)
    logits = model.head(model.pool(features, attention))
    at_random = model.head(model.pool(features, 2 * torch.rand_like(attention)))
    return cross_entropy(logits, labels), cross_entropy(logits - at_random, labels), attention


def _two_maps(attention: Tensor, images: Tensor) -> tuple[Tensor, ...]:
    """Of each image's maps, each N×1×H×W. The stronger a map, the likelier it is drawn."""
    odds = attention.sum((2, 3)).sqrt()[:, None].expand(-1, 2, -1)
    drawn = (odds / -torch.rand_like(odds).log()).argmax(2)
    maps = attention.take_along_dim(drawn[..., None, None], 1)
    return interpolate(maps, images.shape[2:], mode="bilinear").chunk(2, 1)


def _threshold(maps: Tensor, least: float, most: float) -> Tensor:
    peaks = maps.amax((2, 3), keepdim=True)
    return peaks * torch.empty_like(peaks).uniform_(least, most)


def _cropped(images: Tensor, maps: Tensor) -> Tensor:
    """The box around where each map is strong, with a tenth of the image as a margin, at the image's size."""
    strong, lines = maps[:, 0] >= _threshold(maps, 0.4, 0.6)[:, 0], []
    for inside in (strong.any(1), strong.any(2)):  # along the width, then along the height
        places = torch.linspace(-1, 1, inside.shape[1], device=images.device)
        start, stop = torch.where(inside, places, 1).amin(1) - 0.2, torch.where(inside, places, -1).amax(1) + 0.2
        lines.append(start.clamp(min=-1)[:, None].lerp(stop.clamp(max=1)[:, None], (places + 1) / 2))
    grid = torch.stack(torch.broadcast_tensors(lines[0][:, None], lines[1][:, :, None]), -1)
    return grid_sample(images, grid, align_corners=True)

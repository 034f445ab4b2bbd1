"""Where the edges of an image lie, and how far an edit stirs them."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d


def squared_slopes(images: Tensor) -> Tensor:
    """The squared gradient at every pixel but the last row and column."""
    return images.diff(dim=2).square()[..., :-1] + images.diff(dim=3).square()[..., :-1, :]


def stir(images: Tensor, edits: Tensor) -> Tensor:
    """How far edits move outlines and pixels. A wide change, such as of colour, could hide a move: it counts most."""
    change = edits - images
    sizes = change.detach().square().mean((1, 2, 3)) + 1e-8
    moves = torch.sub(*_outlines(torch.cat([edits, images])).chunk(2)).abs().mean((1, 2, 3))
    return (moves + change.abs().mean((1, 2, 3))) @ sizes / sizes.sum()


def _outlines(images: Tensor) -> Tensor:
    """Edges, whatever their contrast."""
    slopes = squared_slopes(images.contiguous()).sum(1, keepdim=True)
    return (slopes + 1e-4).sqrt() * (avg_pool2d(slopes, 3, 1, 1) + 2e-3).rsqrt()

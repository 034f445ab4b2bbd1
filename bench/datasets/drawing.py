"""The drawing of a face, anti-aliased and vectorised. The image spans −1…1, with y downwards."""

import torch
from torch import Tensor

from cuvbench.core.samples import to_bytes

_DARK_SKIN, _LIGHT_SKIN = torch.tensor([0.36, 0.22, 0.14]), torch.tensor([0.99, 0.87, 0.76])
_WHITE, _PUPIL, _LIPS = torch.tensor([1.0, 1.0, 1.0]), torch.tensor([0.05, 0.05, 0.1]), torch.tensor([0.45, 0.0, 0.06])
_HALF_MOUTH = 0.42


def draw_faces(mouth: Tensor, color: Tensor, eyes: Tensor, shift: Tensor, background: Tensor, size: int) -> Tensor:
    """Draw N uint8 faces. The three attributes are N values near [0, 1], `shift` is N×2 and `background` N×3."""
    mouth, color, eyes = (values[:, None, None] for values in (mouth, color, eyes))
    centres = (torch.arange(size) + 0.5) * 2 / size - 1
    x, y = (centres[None, None, :] - shift[:, :1, None]).abs(), centres[None, :, None] - shift[:, 1:, None]
    image = background[:, :, None, None].expand(-1, -1, size, size).contiguous()

    def paint(distance: Tensor, colour: Tensor) -> None:
        """Cover each pixel by how far inside a shape it lies. `distance` is negative inside."""
        image.lerp_(colour.reshape(-1, 3, 1, 1), (0.5 - distance * size / 2).clamp_(0, 1)[:, None])

    paint(_length(x, y) - 0.86, torch.lerp(_DARK_SKIN, _LIGHT_SKIN, color[:, 0]))
    from_eye, radius = _length(x - 0.33, y + 0.24), 0.09 + 0.16 * eyes
    paint(from_eye - radius, _WHITE)
    paint(from_eye - 0.55 * radius, _PUPIL)

    bend, along = 0.6 * (mouth - 0.5), x.clamp(max=_HALF_MOUTH) / _HALF_MOUTH
    slope = 2 * bend * along / _HALF_MOUTH
    across = (y - 0.4 - bend * (0.5 - along**2)) * (1 + slope**2).rsqrt()
    paint(_length(x - along * _HALF_MOUTH, across) - 0.06, _LIPS)
    return to_bytes(image)


def _length(x: Tensor, y: Tensor) -> Tensor:
    return (x * x + y * y).sqrt_()

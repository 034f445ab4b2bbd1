"""Finding the one face in a photograph, with MTCNN (Zhang et al., 2016), or saying why there is none to edit."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cuvbench.core.faces.alignment import TIGHT, Face, Window
from cuvbench.core.images import Box, crop, resize, with_channels

NO_FACE, SEVERAL = "no face was found", "there are several faces"
TINY, PROFILE = "the face is too small", "the face is in profile"
SMALLEST = 40
"""Pixels from the forehead to the chin."""

_CONFIDENCE, _RIVAL_CONFIDENCE = 0.9, 0.95
_RIVAL_SIZE = 0.5  # a face under this share of the largest one's height is background
_MOST_TURN = 0.42  # how far the nose may lie to one side, as a share of the distance between the eyes
# The longer side, and how many of the smallest faces would span the shorter one. Most photographs need one look.
_LOOKS = ((256, 6), (768, 40))


def find_face(photo: Tensor, window: Window = TIGHT, within: Box | None = None) -> Face | str:
    """The face of a uint8 photograph, or the reason why it cannot be edited. `within` says where to look."""
    part = with_channels(crop(photo, within), 3)
    for side, share in _LOOKS:
        shrink = side / max(part.shape[1:]) if share == _LOOKS[0][1] else min(1, side / max(part.shape[1:]))
        small = resize(part, [max(1, round(length * shrink)) for length in part.shape[1:]])
        if found := _detect(small, max(12, min(small.shape[1:]) // share)):
            break
    else:
        return NO_FACE
    (height, _, landmarks), *others = found
    if any(size > _RIVAL_SIZE * height and confidence > _RIVAL_CONFIDENCE for size, confidence, _ in others):
        return SEVERAL
    landmarks = landmarks / shrink + (np.maximum(within[:2], 0) if within else 0)
    if (face := Face.of(landmarks, window)).side < SMALLEST:
        return TINY
    left, right, nose = landmarks[:3] @ np.array([1, 1j])
    return PROFILE if abs(((nose - (left + right) / 2) / (right - left)).real) > _MOST_TURN else face


def _detect(photo: Tensor, smallest: int) -> list[tuple[float, float, Any]]:
    """Each face's height, confidence and landmarks, the largest first."""
    finder = _finder()
    finder.min_face_size = smallest
    if min(photo.shape[1:]) < smallest:
        return []
    boxes, confidences, landmarks = finder.detect(photo.permute(1, 2, 0), landmarks=True)
    faces = [] if boxes is None else zip(boxes[:, 3] - boxes[:, 1], confidences, landmarks.astype(float), strict=True)
    return sorted((face for face in faces if face[1] > _CONFIDENCE), key=lambda face: -face[0])


@cache
def _finder() -> Any:
    from facenet_pytorch import MTCNN

    with torch.random.fork_rng([]):  # the weights drawn here are overwritten, and should cost no random numbers
        return MTCNN().eval()

"""The part of an image that a generator works on: its face, its box, or all of it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from cuvbench.core.errors import listing
from cuvbench.core.faces.alignment import Face
from cuvbench.core.images import Box, conform, crop, paste


@dataclass(frozen=True)
class BoxFrame:
    """A box is cut out at its own size. Without one, that is the whole image."""

    edges: Box | None = None

    def crop(self, photo: Tensor, size: tuple[int, int]) -> Tensor:
        return crop(photo, self.edges)

    def paste(self, photo: Tensor, before: Tensor, after: Tensor) -> Tensor:
        if (own := crop(photo, self.edges)).shape != before.shape:  # it was resized to share a batch
            after = (own + conform(after.float() - before, own.shape)).round().clamp(0, 255).byte()
        return paste(photo, after, self.edges)


Frame = Face | BoxFrame


def count_reasons(
    reasons: Sequence[str] | NDArray[np.object_], groups: Mapping[str, NDArray[np.bool_]]
) -> dict[str, dict[str, int]]:
    """By group, how many images were not edited for each reason. An empty reason stands for an edited image."""
    every = np.array(reasons, object)
    of_groups = {group: every[rows].tolist() for group, rows in groups.items()}
    return {group: dict(Counter(filter(None, own))) for group, own in of_groups.items()}


def describe_reasons(
    reasons: Sequence[str] | NDArray[np.object_], groups: Mapping[str, NDArray[np.bool_]]
) -> list[str]:
    """A sentence for each reason, with its count in each group."""
    counts, sentences = count_reasons(reasons, groups), []
    for reason, total in Counter(filter(None, reasons)).most_common():
        each = [
            f"{own[reason]:,} of {groups[group].sum():,} in '{group}'" for group, own in counts.items() if reason in own
        ]
        sentence = f"{total:,} of {len(reasons):,} images were passed over because {reason}"
        sentences.append(f"{sentence} ({listing(each, 8)})." if each else f"{sentence}.")
    return sentences

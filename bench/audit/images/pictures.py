"""The few images that an audit's page shows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from io import BytesIO

import numpy as np
import torch
from torch import Tensor

from cuvbench.bench.audit.cases import Grouping
from cuvbench.bench.audit.evidence import Twins
from cuvbench.bench.audit.images.source import Images
from cuvbench.bench.audit.subjects import Subject
from cuvbench.bench.statistics.tally import Integers
from cuvbench.core.audit import Strip
from cuvbench.core.images import resize, to_picture, with_channels

Redraw = Callable[[Integers], Iterable[Tensor]]
"""Returns the counterfactuals at these positions again, since none is kept."""

_SIDE = 160
_FLIPS = 8


def draw_strip(title: str, images: Sequence[Tensor], captions: list[str]) -> Strip:
    """Images of any sizes, each scaled to fit a frame of the first one's shape."""
    frame = _fit(images[0], (_SIDE, _SIDE)).shape[1:]
    strip = torch.full((3, frame[0], frame[1] * len(images)), 255, dtype=torch.uint8)
    for place, image in enumerate(_fit(image, frame) for image in images):
        strip[:, : image.shape[1], place * frame[1] :][..., : image.shape[2]] = with_channels(image, 3)
    buffer = BytesIO()
    to_picture(strip).save(buffer, format="PNG")
    return Strip(title=title, png=buffer.getvalue(), captions=captions)


def worst_flips(subject: Subject, grouping: Grouping, twins: Twins, images: Images, redraw: Redraw) -> Iterator[Strip]:
    """The flipped answers whose scores moved most, each of another image."""
    before, after = twins.before[subject.name], twins.after[subject.name]
    flipped = np.flatnonzero(before.classes != after.classes)
    flipped = flipped[np.argsort(-np.abs(after.scores - before.scores)[flipped], kind="stable")]
    worst = flipped[np.sort(np.unique(twins.sources[flipped], return_index=True)[1])[:_FLIPS]]
    if not len(worst) or grouping.selection is None:
        return
    for pair, *pictures in zip(worst, images.take(twins.sources[worst]).views(), redraw(worst), strict=True):
        source = twins.sources[pair]
        groups = grouping.groups.names[grouping.groups.codes[source]], grouping.selection.names[twins.targets[pair]]
        captions = [
            f"{grouping.spell(group)} → {subject.predictions.names[answers.classes[pair]]} ({answers.scores[pair]:.2f})"
            for group, answers in zip(groups, (before, after), strict=True)
        ]
        yield draw_strip(images.name(source), pictures, captions)


def _fit(image: Tensor, frame: Sequence[int]) -> Tensor:
    scale = min(frame[0] / image.shape[1], frame[1] / image.shape[2])
    return resize(image, [max(1, round(side * scale)) for side in image.shape[1:]])

"""What an audit's page shows of the swaps. It never shows a composite, which may join two real people."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

from cuvbench.auditing.evidence import Subject
from cuvbench.auditing.groupings import Grouping
from cuvbench.auditing.inference.edit_pictures import spread
from cuvbench.auditing.rows import AuditedRows
from cuvbench.core.images import conform, resize, with_channels
from cuvbench.core.images.originals import Images
from cuvbench.core.results.pictures import Strip
from cuvbench.evaluation.pictures import draw_strip, thumbnail
from cuvbench.evaluation.regions.base import Cutout, Piece
from cuvbench.evaluation.swap_plan import SwapPlan
from cuvbench.evaluation.tally import Integers, Mask

_OUTLINE = torch.tensor([255, 214, 0], dtype=torch.uint8)[:, None, None]
_LEAST_SIDE = 128  # smaller images are enlarged, so that an outline hides little of them


def examples(
    region: Cutout,
    plan: SwapPlan,
    turned: Mask,
    given: Integers,
    subject: Subject,
    audited: AuditedRows,
    grouping: Grouping | None,
) -> list[Strip]:
    """For a few of the composites that `turned` the answer: their two originals, and what the model said of each."""
    if not turned.any():
        return []
    chosen, strips, predictions = spread(np.flatnonzero(turned)), [], subject.predictions

    def words(answer: int) -> str:
        return audited.label.spell(predictions.name_of(answer))

    for at in chosen:
        rows = np.array([plan.insides[at], plan.outsides[at]])
        captions = []
        for row in rows:
            group = f": {grouping.spelled.names[grouping.groups.codes[row]]}" if grouping else ""
            captions.append(f"original{group}\nanswer: {words(predictions.classes[row])}")
        title = f"With the left {region.noun} set into the right image, the answer is '{words(given[at])}'."
        strips.append(draw_strip(title, [_outlined(region, piece) for piece in region.pieces(rows)], captions))
    return strips


def mean_image(images: Images) -> Strip:
    shape = (3, *thumbnail(next(images.take(np.arange(1)).views())).shape[1:])
    total = sum((conform(image, shape).float() for image in images.views()), torch.zeros(shape))
    return draw_strip("The mean of the swapped images", [(total / len(images)).round().byte()], [""])


def _outlined(region: Cutout, piece: Piece) -> Tensor:
    small = with_channels(thumbnail(piece.image), 3)
    size = [side * max(1, _LEAST_SIDE // max(small.shape[1:])) for side in small.shape[1:]]
    inside = 1.0 * (resize(region.opacity(piece)[None], size) > 0.5)
    return torch.where(max_pool2d(inside, 5, 1, 2) > inside, _OUTLINE, resize(small, size))

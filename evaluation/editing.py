"""The one way in which edits are made: to train a classifier, to test one, to test a generator, or for a user."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from cuvbench.core.attributes import Intervention, Schema, Values
from cuvbench.core.images import Box, crop
from cuvbench.core.images.originals import Images
from cuvbench.core.runtime import current
from cuvbench.evaluation.edit_log import EditLog
from cuvbench.evaluation.edit_quality import is_copy
from cuvbench.evaluation.interventions import EditPlan
from cuvbench.evaluation.sources.base import Edits, EditSource, Request

_MOST_VALUES = 2**24
type Photo = tuple[Tensor, Box | None]


@dataclass(frozen=True)
class EditedBatch:
    """Images as a model is given them. Where no edit or placebo was drawn, the original stands in."""

    part: slice
    """Its place in the plan."""
    originals: list[Tensor]
    images: list[Tensor]
    placebos: list[Tensor]
    heads: list[Box | None]
    """What a page shows of each."""


@dataclass
class Editing:
    """A source at work on a plan, a batch at a time. Its `log` is whole once every batch has been taken."""

    source: EditSource
    images: Images
    schema: Schema
    known: Values
    plan: EditPlan
    also: Intervention = field(default_factory=dict)
    hold: Collection[str] = ()
    spared: str | None = None
    checked: bool = False
    placebos: bool = False
    """These five are as in a `Request`."""

    def __post_init__(self) -> None:
        self.log = EditLog.empty(self.plan.attribute, self.schema, len(self.plan))

    def batches(self, task: str = "") -> Iterator[EditedBatch]:
        done = 0
        for batch in self._batched(self.images.take(self.plan.rows).wholes()):
            part = slice(done, done + len(batch))
            yield self._edit(part, self._request(self.plan[part], batch))
            done = part.stop
            if task:
                current().progress(task, done, len(self.plan))

    def _batched(self, photos: Iterable[Photo]) -> Iterator[list[Photo]]:
        """Edits that are kept come in batches of one size, so that none is resized to share a batch.

        Photographs that lend each other their surroundings are never stacked, and need each other's company.
        """
        most, mixed = self.source.at_a_time, self.checked or self.source.needs_donors
        for _, alike in groupby(photos, lambda photo: None if mixed else crop(*photo).shape):
            batch, values = [], 0
            for photo in alike:
                batch.append(photo)
                values += photo[0].numel()
                # At least two at a time, since a placebo may move one image towards another.
                if len(batch) == most or (values > _MOST_VALUES and len(batch) > 1):
                    yield batch
                    batch, values = [], 0
            if batch:
                yield batch

    def _request(self, plan: EditPlan, batch: list[Photo]) -> Request:
        return Request(
            plan,
            photos=[photo for photo, _ in batch],
            boxes=[box for _, box in batch],
            known={name: values[plan.rows] for name, values in self.known.items()},
            also=self.also,
            hold=self.hold,
            spared=self.spared,
            cropped=self.images.cropped,
            checked=self.checked,
            placebos=self.placebos,
        )

    def _edit(self, part: slice, request: Request) -> EditedBatch:
        log = self.log[part]
        log.reasons[:] = self.source.obstacles(request)
        log.write(slice(None), factual=request.known, requested={**request.known, **request.do})
        originals = request.views
        batch = EditedBatch(part, originals, list(originals), list(originals), [None] * len(originals))
        if not (tried := log.made).any():
            return batch

        edits, places = self.source.edit(request.take(tried)), np.flatnonzero(tried).tolist()
        for views, images in ((batch.images, edits.images), (batch.placebos, edits.placebos)):
            for at, image in zip(places, images, strict=False):
                views[at] = self._view(image, request.photos[at], request.boxes[at])
        if not self.images.cropped:
            for at, head in zip(places, edits.heads, strict=False):
                batch.heads[at] = head
        if edits.failures:
            log.reasons[tried] = edits.failures
        log.placebos[tried] = len(edits.placebos) > 0
        self._measure(log, tried, edits, batch)
        return batch

    def _view(self, image: Tensor, photo: Tensor, box: Box | None) -> Tensor:
        return crop(image, box) if box and self.images.cropped and image.shape[1:] == photo.shape[1:] else image

    def _measure(self, log: EditLog, tried: NDArray[np.bool_], edits: Edits, batch: EditedBatch) -> None:
        if edits.parts:
            before, after = edits.parts
            log.write(tried, factual=before.attributes, requested=after.attributes)
        if edits.values is not None:
            log.readings.requested[self.plan.attribute][tried] = edits.values
        if not self.checked:
            return
        if edits.parts and (probe := self.source.probe):
            log.write(tried, before=probe.read(before.images), after=probe.read(after.images))
        else:
            log.copies[:] = list(map(is_copy, batch.images, batch.originals))

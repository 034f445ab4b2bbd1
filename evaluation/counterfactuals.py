"""The one way in which counterfactuals are drawn, to train a classifier, to test one, or to test the generator."""

from collections.abc import Iterator

import numpy as np

from cuvbench.core.attributes import Schema
from cuvbench.core.samples import Samples
from cuvbench.evaluation.interventions import EditPlan
from cuvbench.evaluation.metrics.edits import Readings
from cuvbench.evaluation.probe import FaceProbe, Probe
from cuvbench.evaluation.tally import Floats
from cuvbench.generators.base import Generator

_PIXELS_AT_A_TIME = 2000 * 32 * 32


class Drawing:
    """A generator at work on a plan, a batch at a time. A probe, if there is one, reads each image and its edit."""

    def __init__(
        self, generator: Generator, plan: EditPlan, held: str | None, probe: Probe | FaceProbe | None = None
    ) -> None:
        self.generator, self.plan, self.probe = generator, plan, probe
        # An edit leaves `held`, such as the label, alone, unless the user's own graph says that it follows.
        self._hold = () if held in (None, plan.attribute) or generator.graph_is_given else (str(held),)
        self._schema: Schema = {}
        self._read: list[dict[str, Floats]] = []

    def draw(self, part: slice, factual: Samples) -> Samples:
        """Make this part of the plan's edits. `factual` holds the images of its rows."""
        edited = self.generator.intervene(factual, {self.plan.attribute: self.plan.values[part]}, self._hold)
        if self.probe:
            found = (factual.attributes, edited.attributes, *map(self.probe.read, (factual.images, edited.images)))
            # Made once: small arrays that are kept between large images fragment the heap.
            self._schema = factual.schema
            self._read = self._read or [{name: np.empty(len(self.plan)) for name in self._schema} for _ in found]
            for columns, values in zip(self._read, found, strict=True):
                for name, column in columns.items():
                    column[part] = values[name]
        return edited

    def batches(self, samples: Samples) -> Iterator[tuple[slice, Samples]]:
        """Make all the edits, of images that are at hand."""
        size = 16 if self.generator.slow else max(16, _PIXELS_AT_A_TIME // samples.images[0, 0].numel())
        for start in range(0, len(self.plan), size):
            part = slice(start, start + size)
            yield part, self.draw(part, samples[self.plan.rows[part]])

    @property
    def readings(self) -> Readings:
        """What the probe read, once every edit has been drawn."""
        return Readings(self.plan.attribute, self._schema, *self._read)


def read_edit(probe: Probe, name: str, factual: Samples, edited: Samples) -> Readings:
    """What a probe reads off edits that were made elsewhere. An attribute that `edited` lacks was to stay."""
    requested = {**factual.attributes, **edited.attributes}
    return Readings(
        name, factual.schema, factual.attributes, requested, *map(probe.read, (factual.images, edited.images))
    )

"""The pictures that a report shows: sweeps of attributes, flipped pairs and attention maps."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from cuvbench.core.attributes import LATENT
from cuvbench.core.images import resize, to_picture, with_channels
from cuvbench.core.results.pictures import StoredStrip, Strip
from cuvbench.core.samples import Samples, to_bytes
from cuvbench.core.selection import Selection
from cuvbench.evaluation.interventions import sweep
from cuvbench.evaluation.metrics.consistency import Consistency
from cuvbench.evaluation.predictions import DECLINED
from cuvbench.evaluation.tally import Integers
from cuvbench.generators.base import Generator

_MOST_STEPS = 10
_SIDE = 192


def thumbnail(image: Tensor) -> Tensor:
    return _fit(image, [min(side, _SIDE) for side in image.shape[1:]]).clone()


def draw_strip(title: str, images: Sequence[Tensor] | Tensor, captions: Sequence[str]) -> Strip:
    """Images of any sizes, each scaled to fit a frame of the first one's shape."""
    frame = thumbnail(images[0]).shape[1:]
    strip = torch.full((3, frame[0], frame[1] * len(images)), 255, dtype=torch.uint8)
    for place, image in enumerate(_fit(image, frame) for image in images):
        strip[:, : image.shape[1], place * frame[1] :][..., : image.shape[2]] = with_channels(image, 3)
    to_picture(strip).save(png := BytesIO(), format="PNG")
    return Strip(title=title, png=png.getvalue(), captions=list(captions))


def worst_flips(
    consistency: Consistency,
    count: int,
    label: Selection,
    sensitive: Selection,
    fetch: Callable[[Integers], Iterable[tuple[str, Tensor, Tensor]]],
) -> Iterator[Strip]:
    """The flipped answers whose scores moved most, each of another image.

    `fetch` gives, for these positions among the pairs, a title, the original and the counterfactual.
    """
    pairs, before, classes = consistency.pairs, consistency.before, (*consistency.predictions.names, DECLINED)
    flipped = np.flatnonzero(before.classes != pairs.after.classes)
    if pairs.withheld or not len(flipped):
        return
    flipped = flipped[np.argsort(-np.abs(consistency.score_changes[flipped]), kind="stable")]
    worst = flipped[np.sort(np.unique(pairs.sources[flipped], return_index=True)[1])[:count]]
    for pair, (title, *images) in zip(worst, fetch(worst), strict=True):
        captions = []
        for kind, groups, answers in (("original", pairs.origins, before), ("edited", pairs.targets, pairs.after)):
            group, answer = sensitive.spell(pairs.groups[groups[pair]]), label.spell(classes[answers.classes[pair]])
            caption = f"{kind}: {group}\nanswer: {answer}"
            if consistency.predictions.scored and answers.classes[pair] >= 0:
                caption += f" ({answers.scores[pair]:.2f})"
            captions.append(caption)
        yield draw_strip(title, images, captions)


def write_sweeps(
    generator: Generator, samples: Samples, image: int, latents: Mapping[str, str], folder: Path
) -> list[StoredStrip]:
    """One image, and then with each attribute from one end of its range to the other. `latents` are by title."""
    rows = []
    for position, (title, name) in enumerate(({name: name for name in samples.schema} | dict(latents)).items()):
        attribute = samples.schema.get(name, LATENT)
        values = np.array(sweep(attribute)[:_MOST_STEPS])
        edited = generator.intervene(samples[np.full(len(values), image)], {name: values})
        captions = [
            attribute.show(value) if attribute.continuous else attribute.words(title, value) for value in values
        ]
        strip = draw_strip(title, [samples.images[image], *edited.images], ["original", *captions])
        rows.append(strip.save(folder, f"sweep-{image}-{position}"))
    return rows


def highlight(images: Tensor, attention: Tensor) -> Tensor:
    """Dim each image where the network does not look. `attention` is N×H×W in [0, 1]."""
    return to_bytes(
        with_channels(images, 3) / 255 * torch.lerp(torch.tensor(0.15), torch.tensor(1.0), attention[:, None])
    )


def _fit(image: Tensor, frame: Sequence[int]) -> Tensor:
    scale = min(frame[0] / image.shape[1], frame[1] / image.shape[2])
    return resize(image, [max(1, round(side * scale)) for side in image.shape[1:]])

"""The pictures that a report shows: sweeps of attributes, flipped pairs and attention maps."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from cuvbench.bench.evaluation.oracle import LATENT
from cuvbench.core.images import with_channels, write_strip
from cuvbench.core.interventions import sweep
from cuvbench.core.results import PictureRow
from cuvbench.core.samples import Samples, to_bytes
from cuvbench.generators.base import Generator

_MOST_STEPS = 10


def write_row(folder: Path, name: str, title: str, images: Tensor, captions: Sequence[str]) -> PictureRow:
    (folder / "pictures").mkdir(exist_ok=True)
    write_strip(images, folder / "pictures" / f"{name}.png")
    return PictureRow(title=title, file=f"pictures/{name}.png", captions=list(captions))


def write_sweeps(
    generator: Generator, samples: Samples, image: int, latents: Mapping[str, str], folder: Path
) -> list[PictureRow]:
    """One image, with each attribute from one end of its range to the other. `latents` maps titles to names."""
    rows = []
    for position, (title, name) in enumerate(({name: name for name in samples.schema} | dict(latents)).items()):
        attribute = samples.schema.get(name, LATENT)
        values = np.array(sweep(attribute)[:_MOST_STEPS])
        edited = generator.intervene(samples[np.full(len(values), image)], {name: values})
        rows.append(
            write_row(folder, f"sweep-{image}-{position}", title, edited.images, [*map(attribute.show, values)])
        )
    return rows


def highlight(images: Tensor, attention: Tensor) -> Tensor:
    """Dim each image where the network does not look. `attention` is N×H×W in [0, 1]."""
    return to_bytes(
        with_channels(images, 3) / 255 * torch.lerp(torch.tensor(0.15), torch.tensor(1.0), attention[:, None])
    )

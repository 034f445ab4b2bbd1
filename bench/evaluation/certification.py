"""A fitted generator's folder, completed with its probe, its scores on held-out images and its sweeps."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

import numpy as np

from cuvbench.bench.evaluation.appraisal import Appraisal
from cuvbench.bench.evaluation.pictures import write_sweeps
from cuvbench.bench.evaluation.probe import Probe
from cuvbench.core.results import GeneratorCard
from cuvbench.core.runtime import current
from cuvbench.core.samples import Samples
from cuvbench.generators.base import Generator
from cuvbench.generators.stored import GRAPH, save_generator

_SWEPT_IMAGES = 3


def held_out(samples: Samples, most: int) -> Samples:
    """A fixed random choice of the samples, in random order."""
    return samples[np.random.default_rng(0).permutation(len(samples))[:most]]


def certify(
    generator: Generator,
    probe: Probe,
    samples: Samples,
    appraisal: Appraisal,
    folder: Path,
    *,
    method: str,
    sizes: Mapping[str, int],
    seconds: float,
    latents: Mapping[str, str] | None = None,
) -> GeneratorCard:
    """Fill an empty folder, all but the card, which is returned. A generator that failed leaves no weights."""
    digest = "" if appraisal.failure else save_generator(generator, folder)
    probe.save(folder)
    if (graph := generator.causal_model) and not appraisal.failure:
        (folder / GRAPH).write_text(graph.model_dump_json(indent=2), encoding="utf-8")
    latents = {name: name for name in (graph.latents if graph else ())} if latents is None else latents
    shown = range(min(_SWEPT_IMAGES, len(samples)))
    return GeneratorCard(
        version=version("cuvbench"),
        method=method,
        options=generator.model_dump(mode="json"),
        seed=current().seed,
        digest=digest,
        attributes=dict(samples.schema),
        shape=samples.shape,
        sizes=dict(sizes),
        seconds=seconds,
        metrics={name: value for name, value in appraisal.metrics.items() if np.isfinite(value)},
        verdict=appraisal.verdict,
        failure=appraisal.failure,
        graph=graph,
        sweeps=[write_sweeps(generator, samples, image, latents, folder) for image in shown],
    )

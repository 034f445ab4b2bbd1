"""A generator's quality on images that it did not train on, measured without any ground truth."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from cuvbench.core.attributes import Values
from cuvbench.core.errors import listing
from cuvbench.core.images.originals import Images
from cuvbench.core.results.measure import Measure
from cuvbench.core.results.run import GeneratorCard
from cuvbench.core.runtime import current
from cuvbench.core.samples import Samples
from cuvbench.core.training import infer
from cuvbench.evaluation.edit_log import EditLog
from cuvbench.evaluation.edit_quality import fitness
from cuvbench.evaluation.editing import Editing
from cuvbench.evaluation.interventions import EditPlan, opposites, stratified_sample
from cuvbench.evaluation.metrics.edits import Readings, frechet_distance
from cuvbench.evaluation.pictures import write_sweeps
from cuvbench.evaluation.probe import Probe
from cuvbench.evaluation.sources.generator import Fitted, GeneratorSource
from cuvbench.generators.base import Generator
from cuvbench.generators.stored import GRAPH, save_generator

_COSTLY_SAMPLES, _COSTLY_IF_SLOW = 500, 24  # for the measures that take a second edit
_COLLAPSED = 0.9
_NO_EFFECT = 0.25  # a fit whose edits make less of the change than this has failed, and is not kept


@dataclass
class GeneratorScores:
    metrics: dict[Measure, float] = field(default_factory=dict)
    verdict: list[str] = field(default_factory=list)
    fitness: list[str] = field(default_factory=list)
    fit_for: list[str] = field(default_factory=list)
    failure: str | None = None

    @property
    def shortfall(self) -> float:
        """One number to choose between generators by: what the edits miss, and what else they move."""
        parts = [(measure.metric, value) for measure, value in self.metrics.items() if measure.is_compared]
        misses = [abs(1 - value) for metric, value in parts if metric == "success"]
        return float(np.nansum([*misses, *(value for metric, value in parts if metric == "side_effects")]))


def score_generator(
    generator: Generator,
    probe: Probe,
    samples: Samples,
    groups: Mapping[str, NDArray[np.bool_]] | None = None,
    measure: Callable[[Tensor], Values] | None = None,
    essential: str | None = None,
) -> GeneratorScores:
    """Edit each attribute in turn: a category to another one, and a number to another image's value.

    The measures are those of Monteiro et al. (2023) and Melistas et al. (2024). `measure` is a data set's own way
    to read attributes off images, which is reported beside the probe's. The samples should be in random order.
    A generator fails if no edit has an effect, or if that of the `essential` attribute has none.
    """
    result, rng = GeneratorScores(), np.random.default_rng(0)
    few = samples[: _COSTLY_IF_SLOW if generator.slow else _COSTLY_SAMPLES]
    real, effects, distances, edits = probe.features(samples.images), {}, [], []
    for done, (name, attribute) in enumerate(samples.schema.items()):
        current().progress("scoring edits", done, len(samples.schema))
        factual = samples.attributes[name]
        others = [np.roll(factual, 1)] if attribute.continuous else opposites(factual, attribute, ())
        values = np.array(others)[rng.integers(len(others), size=len(samples)), np.arange(len(samples))]
        edited, log = _edit(generator, probe, samples, EditPlan.of(name, np.arange(len(samples)), [values]))
        edit = log.readings
        result.metrics |= edit.metrics() | edit.breakdown(groups or {})
        result.metrics |= _there_and_back(generator, probe, few, edited[: len(few)], edit)
        for measured, found in (measure(edited.images) if measure else {}).items():
            error = np.nanmean(np.abs(found - edited.attributes[measured]))
            result.metrics[Measure("measured_mae", edited=name, read=measured)] = float(error)
        distances.append(frechet_distance(real, probe.features(edited.images)))
        result.verdict.append(_sentence(edit))
        edits.append(log)
        if edit.readable:
            effects[name] = edit.effect()
    result.fit_for, result.fitness = fitness(edits, groups or {})
    result.metrics[Measure("realism")] = float(np.mean(distances))
    result.metrics[Measure("composition")] = pixel_mse(generator.intervene(few, {}).images, few.images)
    if copies := generator.reconstruct(few):
        result.metrics[Measure("reconstruction")] = pixel_mse(copies.images, few.images)
    effects = {essential: effects[essential]} if essential in effects else effects
    result.failure = _failure(effects, result.metrics.get(Measure("reconstruction"), 0), few)
    return result


def _edit(generator: Generator, probe: Probe, samples: Samples, plan: EditPlan) -> tuple[Samples, EditLog]:
    source = GeneratorSource.of(Fitted(generator, samples.schema, samples.shape, probe, rows=samples.rows))
    images = Images(samples.images, np.arange(len(samples)))
    editing = Editing(source, images, samples.schema, samples.attributes, plan, checked=True)
    edited = torch.stack([image for batch in editing.batches() for image in batch.images])
    return replace(samples, images=edited, attributes=editing.log.readings.requested), editing.log


def _there_and_back(
    generator: Generator, probe: Probe, samples: Samples, edited: Samples, edit: Readings
) -> dict[Measure, float]:
    back = generator.intervene(edited, {edit.name: samples.attributes[edit.name]})
    metrics = {Measure("reversibility", edited=edit.name): pixel_mse(back.images, samples.images)}
    if placebo := generator.placebo(samples, edited):
        factual, schema = samples.attributes, samples.schema
        readings = Readings(edit.name, schema, factual, factual, probe.read(samples.images), probe.read(placebo.images))
        metrics[Measure("placebo", edited=edit.name)] = float(np.mean(list(readings.moved(schema).values())))
    return metrics


def _sentence(edit: Readings) -> str:
    if not edit.readable:
        return f"The probe cannot tell {edit.name} from the images, so its edits could not be checked."
    if edit.schema[edit.name].continuous:
        miss = edit.miss(edit.name)
        effect = f"make {edit.effect():.0%} of the requested change, and miss the requested value by {miss:.2g}"
    else:
        effect = f"succeed on {edit.effect():.1%} of images"
    sentences = [f"Edits of {edit.name} {effect}."]
    if moves := edit.side_effects():
        worst = max(moves, key=moves.__getitem__)
        side = "moves by {:.1%} of its range" if edit.schema[worst].continuous else "flips on {:.1%} of images"
        sentences.append(f"The largest side effect: {worst} {side.format(moves[worst])}.")
    return " ".join(sentences)


def _failure(effects: Mapping[str, float], reconstruction: float, samples: Samples) -> str | None:
    if current().rehearsal:
        return None
    if reconstruction > _COLLAPSED * float(samples.images.float().var(0).mean()) / 255**2:
        return "It collapsed: it draws an image no better than the average image would."
    if not effects:
        return "The probe can tell none of the attributes from the images, so no edit can be shown to work."
    if not any(effect >= _NO_EFFECT for effect in effects.values()):
        return f"Its edits of {listing(effects)} have no effect: they make under {_NO_EFFECT:.0%} of the change."
    return None


_SWEPT_IMAGES, _SCORED_IF_SLOW = 6, 200


def held_out(samples: Samples, most: int, generator: Generator | None = None) -> Samples:
    """A fixed random choice of the samples, in random order. A slow generator gets fewer."""
    most = min(most, _SCORED_IF_SLOW) if generator and generator.slow else most
    return samples[np.random.default_rng(0).permutation(len(samples))[:most]]


def of_each_group(samples: Samples) -> list[int]:
    """A few images to show, from each combination of categories in turn."""
    categories = [values for name, values in samples.attributes.items() if not samples.schema[name].continuous]
    cells = np.unique(np.column_stack([np.zeros(len(samples)), *categories]), axis=0, return_inverse=True)[1].ravel()
    return np.flatnonzero(stratified_sample(cells, max(_SWEPT_IMAGES, min(2 * (int(cells.max()) + 1), 16)), 0)).tolist()


def store_generator(
    generator: Generator,
    probe: Probe,
    samples: Samples,
    scores: GeneratorScores,
    folder: Path,
    *,
    method: str,
    sizes: Mapping[str, int],
    seconds: float,
    latents: Mapping[str, str] | None = None,
    shown: Sequence[int] = (0,),
) -> GeneratorCard:
    """Fill an empty folder, all but the card, which is returned. A generator that failed leaves no weights."""
    digest = "" if scores.failure else save_generator(generator, folder)
    probe.save(folder)
    if (graph := generator.causal_model) and not scores.failure:
        (folder / GRAPH).write_text(graph.model_dump_json(indent=2), encoding="utf-8")
    latents = {name: name for name in (graph.latents if graph else ())} if latents is None else latents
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
        metrics={measure.name: value for measure, value in scores.metrics.items() if np.isfinite(value)},
        measures=[measure for measure, value in scores.metrics.items() if np.isfinite(value)],
        verdict=scores.verdict,
        fitness=scores.fitness,
        fit_for=scores.fit_for,
        failure=scores.failure,
        graph=graph,
        sweeps=[write_sweeps(generator, samples, image, latents, folder) for image in shown],
    )


def pixel_mse(first: Tensor, second: Tensor) -> float:
    """Between two sets of uint8 images, with pixels in [0, 1]."""
    return float(infer(lambda one, other: (one - other).square().mean((1, 2, 3)), first, second).mean())

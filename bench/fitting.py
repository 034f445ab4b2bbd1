"""Fitting one generator to a user's images, with a probe of its own to check it by."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cuvbench.bench.data import SplitData
from cuvbench.core.errors import InputError
from cuvbench.core.results.run import GeneratorCard
from cuvbench.core.selection import Coded
from cuvbench.evaluation.generator_scores import held_out, of_each_group, score_generator, store_generator
from cuvbench.evaluation.probe import Probe, ProbeOptions
from cuvbench.generators.base import Generator

_SCORED_IMAGES = 2000
_FEWEST_HELD_OUT = 10


def fit_and_score(
    generator: Generator, method: str, data: SplitData, balance: Sequence[Coded], probing: ProbeOptions, folder: Path
) -> GeneratorCard:
    """Train on the train split, and score on the validation split. A test split is left for the audit."""
    codes = tuple(coded.codes for coded in balance)
    train, validation = data.samples("train", codes), data.samples("validation", codes)
    if len(validation) < _FEWEST_HELD_OUT:
        raise InputError(
            f"Only {len(validation)} images are held out to check the generator by. It needs {_FEWEST_HELD_OUT}, so "
            f"give at least {10 * _FEWEST_HELD_OUT} images; good edits take thousands."
        )
    started = time.perf_counter()
    generator.fit(train, validation)
    seconds = time.perf_counter() - started
    probe = Probe.fit(train, validation, probing)
    samples = held_out(replace(validation, weights=None), _SCORED_IMAGES, generator)
    groups = {name: rows[samples.rows] for coded in balance for name, rows in coded.masks().items()}
    sizes = {"train": len(train), "validation": len(validation)}
    scores = score_generator(generator, probe, samples, groups)
    card = store_generator(
        generator,
        probe,
        samples,
        scores,
        folder,
        method=method,
        sizes=sizes,
        seconds=seconds,
        shown=of_each_group(samples),
    )
    card.notes = list(data.loaded.notes)
    return card

"""Fitting one generator to a user's images, with a probe of its own to check it by."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cuvbench.bench.evaluation.appraisal import appraise
from cuvbench.bench.evaluation.certification import certify, held_out
from cuvbench.bench.evaluation.probe import Probe, ProbeOptions
from cuvbench.bench.task import Observations
from cuvbench.core.errors import InputError
from cuvbench.core.results import GeneratorCard
from cuvbench.core.selection import Coded
from cuvbench.generators.base import Generator

_APPRAISED_IMAGES = 2000
_FEWEST_HELD_OUT = 10


def fit_and_certify(
    generator: Generator, method: str, data: Observations, balance: Sequence[Coded], probing: ProbeOptions, folder: Path
) -> GeneratorCard:
    """Train on the train split, and appraise on the validation split. A test split is left for the audit."""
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
    samples = held_out(replace(validation, weights=None), _APPRAISED_IMAGES)
    groups = {name: coded.codes[samples.rows] == code for coded in balance for code, name in enumerate(coded.names)}
    sizes = {"train": len(train), "validation": len(validation)}
    appraisal = appraise(generator, probe, samples, groups)
    card = certify(generator, probe, samples, appraisal, folder, method=method, sizes=sizes, seconds=seconds)
    card.notes = list(data.data.notes)
    return card

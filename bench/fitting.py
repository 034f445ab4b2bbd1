"""Fitting one generator to a user's images, with a probe of its own to check it by."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

import torch

from cuvbench.bench.data import SplitData
from cuvbench.core.errors import InputError, TrainingError
from cuvbench.core.results.run import GeneratorCard
from cuvbench.core.runtime import current
from cuvbench.core.samples import Samples
from cuvbench.core.selection import Coded
from cuvbench.engine import Folders, Step, execute
from cuvbench.engine.machine import cores
from cuvbench.evaluation.generator_scores import held_out, of_each_group, score_generator, store_generator
from cuvbench.evaluation.probe import Probe, ProbeOptions
from cuvbench.generators.base import Generator

_SCORED_IMAGES = 2000
_FEWEST_HELD_OUT = 10
_WORTH_A_WORKER = 2000 * 32 * 32  # updates × pixels, which take about twice as long as starting one
_MOST_BYTES_SENT = 2**29


def fit_and_score(
    generator: Generator,
    method: str,
    data: SplitData,
    balance: Sequence[Coded],
    probing: ProbeOptions,
    folder: Path,
    *,
    pictures: bool,
) -> GeneratorCard:
    """Train on the train split, and score on the validation split. A test split is left for the audit."""
    codes = tuple(coded.codes for coded in balance)
    train, validation = data.samples("train", codes), data.samples("validation", codes)
    if len(validation) < _FEWEST_HELD_OUT:
        raise InputError(
            f"Only {len(validation)} images are held out to check the generator by. It needs {_FEWEST_HELD_OUT}, so "
            f"give at least {10 * _FEWEST_HELD_OUT} images; good edits take thousands."
        )
    with _probe_meanwhile(train, validation, probing) as finished_probe:
        started = time.perf_counter()
        generator.fit(train, validation)
        seconds = time.perf_counter() - started
        probe = finished_probe()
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
        shown=of_each_group(samples) if pictures else (),
    )
    card.notes = list(data.loaded.notes)
    return card


@contextmanager
def leaving_a_core() -> Iterator[None]:
    """Torch's threads wait for each other at every layer, so one that shares its core halves the speed of all."""
    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, min(threads, cores() - 1)))
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@dataclass(frozen=True, eq=False, kw_only=True)
class FitOwnProbe(Step):
    splits: tuple[Samples, Samples] = field(compare=False)
    options: ProbeOptions

    def run(self, out: Path, folders: Folders) -> None:
        Probe.fit(*self.splits, self.options).save(out)


@contextmanager
def _probe_meanwhile(train: Samples, validation: Samples, options: ProbeOptions) -> Iterator[Callable[[], Probe]]:
    """Yield a function that returns the probe. Where that pays, a worker trains it on the core that is left."""
    worthwhile = options.updates * prod(train.shape[1:]) >= _WORTH_A_WORKER and train.images.nbytes <= _MOST_BYTES_SENT
    if not worthwhile or current().device.type != "cpu" or cores() < 2:
        yield lambda: Probe.fit(train, validation, options)
        return
    # Copied, because a view would send the whole tensor that it looks into.
    copies = [replace(split, images=split.images.clone()) for split in (train, validation)]
    step = FitOwnProbe(title="probe", seed=current().seed + 1, splits=(copies[0], copies[1]), options=options)
    cancel = Event()
    with TemporaryDirectory(prefix="cuvbench-", ignore_cleanup_errors=True) as folder, ThreadPoolExecutor(1) as thread:
        pending = thread.submit(execute, [step], Path(folder), device="cpu", progress=False, cancel=cancel)

        def finished() -> Probe:
            if (result := pending.result()[step]).folder is None:
                raise TrainingError(f"The probe could not be trained. {result.reason}")
            return Probe.load(result.folder)

        try:
            yield finished
        finally:
            cancel.set()  # the generator may have failed or been interrupted

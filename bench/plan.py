"""From a spec to the steps that measure it. All bad input is found here, before anything is trained."""

import hashlib
import random
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, Literal

from cuvbench.bench.choices import Choices, Sweep
from cuvbench.bench.datasets.base import Dataset, Simulation
from cuvbench.bench.datasets.folder import Folder
from cuvbench.bench.engine import Step
from cuvbench.bench.evaluation.oracle import Oracle
from cuvbench.bench.spec import Spec
from cuvbench.bench.steps.classifier import FitClassifier
from cuvbench.bench.steps.classifier_score import ScoreClassifier
from cuvbench.bench.steps.counterfactuals import Counterfactuals, DrawCounterfactuals
from cuvbench.bench.steps.generator import FitGenerator
from cuvbench.bench.steps.generator_score import ScoreGenerator
from cuvbench.bench.steps.imported import ImportCounterfactuals, Imported
from cuvbench.bench.steps.probe import FitProbe
from cuvbench.bench.task import Source, read_task
from cuvbench.core.causal import parse_graph
from cuvbench.core.errors import InputError
from cuvbench.core.results import Benchmark, Kind

_PROBE_SEED, _JUDGE_SEED, _RESTARTS_FROM = 1_000_001, 1_000_002, 2_000_000  # far from any seed of a user's


@dataclass(frozen=True)
class Entry:
    """One row of a leaderboard, for one seed."""

    kind: Kind
    method: str
    seed: int
    score: Step
    trainings: tuple[Step, ...]
    swept: list[dict[str, Any]] = field(default_factory=list)
    """What sets each training apart."""
    options: dict[str, Any] = field(default_factory=dict)
    generator: str | None = None


class Plan:
    """The steps for one data set."""

    def __init__(self, choices: Choices, dataset: Dataset, family: str, swept: dict[str, Any]) -> None:
        self.choices, self.spec, self.dataset = choices, choices.spec, dataset
        spec = self.spec
        label, sensitive = spec.label or dataset.label, spec.sensitive or dataset.sensitive
        if not label or not sensitive:
            raise InputError(
                'The spec needs a label and a sensitive attribute, as in label = "Smiling", sensitive = "Male".'
            )
        self.question = (label, sensitive, tuple(spec.attributes))
        self.graph = spec.graph if spec.graph is not None else getattr(dataset, "graph", None)
        self.simulated = isinstance(dataset, Simulation)
        self.judge = spec.judge or ("oracle" if self.simulated else "cvae")
        self.source, self.counterfactuals = cache(self._source), cache(self._counterfactuals)
        self.generator = cache(self._generator)
        self.task = read_task(dataset, 0, *self.question)
        self.probe = FitProbe(
            title="probe",
            seed=_PROBE_SEED,
            source=self.source(_PROBE_SEED if self.simulated else 0),
            options=choices.probe(),
        )
        self.methods = {name: choices.method(name) for name in spec.classifiers}
        self.terms = choices.terms()
        largest = max((len(sweep.points) for sweep, _ in self.methods.values()), default=1)
        self.trials = spec.trials or largest * len(self.terms.points)
        self.entries = list(self._entries())
        self.benchmark = self._benchmark(family, swept)

    def _entries(self) -> Iterator[Entry]:
        teachers = [generator for _, generator in self.methods.values() if generator]
        if self.judge != "oracle" and self._recipe(self.judge) in map(self._recipe, teachers):
            raise InputError(f"'{self.judge}' cannot be the judge: a classifier trains on that recipe. Name another.")
        names = [name for name in (*self.spec.generators, *teachers) if not self._is_imported(name)]
        bounds = ["oracle"] * self.simulated + ["identity"] if names else []
        for seed, name in product(self.spec.seed_list, dict.fromkeys([*names, *bounds])):
            yield self.generator(name, seed)
        if self.methods and self.judge != "oracle" and not self._is_imported(self.judge):
            yield replace(self.generator(self.judge, _JUDGE_SEED), method="judge", seed=0)
            names.append(self.judge)
        if names:
            yield Entry("probe", "probe", 0, self.probe, (self.probe,))
        for seed, name in product(self.spec.seed_list, self.methods):
            yield self.classifier(name, seed, self.judge)

    def _source(self, seed: int) -> Source:
        # A simulation is a function of its options and seed, so one draw stands for all. Other data is read each time.
        task = self.task if self.simulated or seed == 0 else read_task(self.dataset, seed, *self.question)
        options = self.dataset.model_dump_json() if self.simulated else ""
        return Source(
            self.dataset, seed, *self.question, _hash(task.digest(), task.pixels, options), task.data.images.nbytes
        )

    def _is_imported(self, name: str) -> bool:
        return isinstance(self.choices.generator(name).first, Imported)

    def _recipe(self, name: str) -> str | Path:
        sweep = self.choices.generator(name)
        return sweep.first.path.resolve() if isinstance(sweep.first, Imported) else sweep.base

    def _generator(self, name: str, seed: int) -> Entry:
        sweep: Sweep[Any] = self.choices.generator(name, self.graph)
        if isinstance(sweep.first, Oracle) and not self.simulated:
            raise InputError("The oracle draws true counterfactuals, which only a simulation such as faces has.")
        for generator, _ in sweep.points:
            parse_graph(getattr(generator, "graph", None) or "", list(self.task.schema))
        judging = seed == _JUDGE_SEED
        source, title = self.source(0 if judging else seed), "judge" if judging else f"{name}, seed {seed}"
        fits = tuple(FitGenerator(title=title, seed=seed, source=source, generator=point) for point, _ in sweep.points)
        score = ScoreGenerator(
            title=f"scoring {title}", seed=seed, method=sweep.base, candidates=fits, probe=self.probe
        )
        return Entry("generator", name, seed, score, fits, [swept for _, swept in sweep.points], sweep.options)

    def _counterfactuals(
        self, name: str, seed: int, split: str, towards: Literal["opposites", "extremes"] = "opposites"
    ) -> Counterfactuals | None:
        source, title = self.source(seed), f"{name}'s {towards} of the {split} set, seed {seed}"
        if isinstance(table := self.choices.generator(name).first, Imported):
            if towards == "extremes":
                return None
            digest = table.digest(source.open(), split)
            return ImportCounterfactuals(title=title, seed=seed, source=source, split=split, table=table, digest=digest)
        # One judge serves every seed. The oracle is the exception, since it must know the seed's own draw.
        entry = self.generator(name, seed if split == "train" or name == "oracle" else _JUDGE_SEED)
        generator = entry.trainings[0] if name == "oracle" else entry.score
        assert isinstance(generator, ScoreGenerator | FitGenerator)
        return DrawCounterfactuals(
            title=title, seed=seed, source=source, split=split, generator=generator, towards=towards
        )

    def classifier(self, name: str, seed: int, judge: str) -> Entry:
        """Every method gets the same number of trainings: a larger sweep is sampled, and a smaller one restarted."""
        sweep, teacher = self.methods[name]
        grid = list(product(sweep.points, self.terms.points))
        grid = grid if len(grid) <= self.trials else random.Random(0).sample(grid, self.trials)
        fits, swept = [], []
        for trial in range(self.trials):
            restart, position = divmod(trial, len(grid))
            (method, own), (terms, shared) = grid[position]
            swept.append(own | shared | ({"restart": restart} if restart else {}))
            fits.append(
                FitClassifier(
                    title=f"{name}, seed {seed}" + "".join(f", {key} {value}" for key, value in swept[-1].items()),
                    seed=seed + _RESTARTS_FROM * restart,
                    source=self.source(seed),
                    method=method,
                    terms=terms,
                    counterfactuals=self.counterfactuals(teacher, seed, "train") if teacher else None,
                )
            )
        validation, test = self.counterfactuals(judge, seed, "validation"), self.counterfactuals(judge, 0, "test")
        assert validation and test
        score = ScoreClassifier(
            title=f"scoring {name}, seed {seed}",
            seed=seed,
            candidates=tuple(fits),
            validation_twins=validation,
            test_twins=test,
            extremes=self.counterfactuals(judge, 0, "test", "extremes"),
        )
        taught = self.choices.generator(teacher, self.graph).options if teacher else {}
        options = sweep.options | {f"generator.{key}": value for key, value in taught.items()}
        return Entry("classifier", name, seed, score, tuple(fits), swept, options, teacher)

    def _benchmark(self, family: str, swept: dict[str, Any]) -> Benchmark:
        task, dataset = self.task, self.dataset
        # A simulation's last bits differ between processors, so it is known by its options and its test set's table.
        data = (
            (type(dataset).__name__, dataset.model_dump_json(), task.digest(("test",)))
            if self.simulated
            else (self.source(0).digest,)
        )
        judge = self.choices.generator(self.judge, self.graph)
        edits = judge.first.digest(task, "test") if isinstance(judge.first, Imported) else ""
        updates = self.terms.first.updates_for(len(task.rows["train"]))
        return Benchmark(
            dataset=family + (f"[{', '.join(f'{key}={value}' for key, value in swept.items())}]" if swept else ""),
            family=family,
            swept=swept,
            fingerprint=_hash(*data, judge.base, repr(judge.options), edits),
            label=task.label.text,
            sensitive=task.sensitive.text,
            groups=list(task.groups.names),
            sizes={split: len(rows) for split, rows in task.rows.items()},
            terms=self.terms.options | {"updates": updates, "trials": self.trials},
            judge=self.judge,
            judge_error=self.spec.judge_error or 0,
            true_graph=dataset.causal_model if isinstance(dataset, Simulation) else None,
            notes=list(task.data.notes),
        )


def plan_run(spec: Spec, folder: Path, data: Path | None) -> list[Plan]:
    """One plan for each data set: there are several where a data set's option is swept."""
    choices = Choices(spec, folder)
    datasets = choices.datasets(data)
    choices.check()  # first, since reading the images may take minutes
    family = spec.dataset
    if type(datasets.first) is Folder:
        path = datasets.first.path.resolve()
        family = (path.parent if path.stem == "metadata" else path).stem
    return [Plan(choices, dataset, family, swept) for dataset, swept in datasets.points]


def _hash(*parts: str) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()

"""From a spec to the steps that measure it. All bad input is found here, before anything is trained."""

import hashlib
import random
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, Literal

from cuvbench.bench.components import Components, Sweep
from cuvbench.bench.data import DataSource, read_data
from cuvbench.bench.datasets.base import Dataset, Simulation
from cuvbench.bench.datasets.folder import Folder
from cuvbench.bench.oracle import Oracle
from cuvbench.bench.spec import Spec
from cuvbench.bench.steps.classifiers import FitClassifier, ScoreClassifier
from cuvbench.bench.steps.counterfactuals import Counterfactuals, DrawCounterfactuals
from cuvbench.bench.steps.generators import FitGenerator, ScoreGenerator
from cuvbench.bench.steps.imported import ImportCounterfactuals, Imported
from cuvbench.bench.steps.probe import FitProbe
from cuvbench.core.causal import parse_graph
from cuvbench.core.errors import InputError
from cuvbench.core.results.run import Benchmark
from cuvbench.engine import Step

_PROBE_SEED, _JUDGE_SEED, _RESTARTS_FROM = 1_000_001, 1_000_002, 2_000_000  # far from any seed of a user's


@dataclass(frozen=True)
class PlannedRow:
    """One row of a leaderboard, for one seed."""

    kind: str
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

    def __init__(self, components: Components, dataset: Dataset, family: str, swept: dict[str, Any]) -> None:
        self.components, self.spec, self.dataset = components, components.spec, dataset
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
        self.data = read_data(dataset, 0, *self.question)
        self.probe = FitProbe(
            title="probe",
            seed=_PROBE_SEED,
            source=self.source(_PROBE_SEED if self.simulated else 0),
            options=components.probe(),
        )
        self.methods = {name: components.method(name) for name in spec.classifiers}
        self.terms = components.terms()
        largest = max((len(sweep.points) for sweep, _ in self.methods.values()), default=1)
        self.trials = spec.trials or largest * len(self.terms.points)
        self.entries = list(self._entries())
        self.benchmark = self._benchmark(family, swept)

    def _entries(self) -> Iterator[PlannedRow]:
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
            yield PlannedRow("probe", "probe", 0, self.probe, (self.probe,))
        for seed, name in product(self.spec.seed_list, self.methods):
            yield self.classifier(name, seed, self.judge)

    def _source(self, seed: int) -> DataSource:
        # A simulation is a function of its options and seed, so one draw stands for all. Other data is read each time.
        data = self.data if self.simulated or seed == 0 else read_data(self.dataset, seed, *self.question)
        options = self.dataset.model_dump_json() if self.simulated else ""
        return DataSource(
            self.dataset, seed, *self.question, _hash(data.digest(), data.pixels, options), data.loaded.images.nbytes
        )

    def _is_imported(self, name: str) -> bool:
        return isinstance(self.components.generator(name).first, Imported)

    def _recipe(self, name: str) -> str | Path:
        sweep = self.components.generator(name)
        return sweep.first.path.resolve() if isinstance(sweep.first, Imported) else sweep.base

    def _generator(self, name: str, seed: int) -> PlannedRow:
        sweep: Sweep[Any] = self.components.generator(name, self.graph)
        if isinstance(sweep.first, Oracle) and not self.simulated:
            raise InputError("The oracle draws true counterfactuals, which only a simulation such as faces has.")
        for generator, _ in sweep.points:
            parse_graph(getattr(generator, "graph", None) or "", list(self.data.schema))
        judging = seed == _JUDGE_SEED
        source, title = self.source(0 if judging else seed), "judge" if judging else f"{name}, seed {seed}"
        fits = tuple(FitGenerator(title=title, seed=seed, source=source, generator=point) for point, _ in sweep.points)
        score = ScoreGenerator(
            title=f"scoring {title}", seed=seed, method=sweep.base, candidates=fits, probe=self.probe
        )
        return PlannedRow("generator", name, seed, score, fits, [swept for _, swept in sweep.points], sweep.options)

    def _counterfactuals(
        self, name: str, seed: int, split: str, towards: Literal["opposites", "extremes"] = "opposites"
    ) -> Counterfactuals | None:
        source, title = self.source(seed), f"{name}'s {towards} of the {split} set, seed {seed}"
        if isinstance(table := self.components.generator(name).first, Imported):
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

    def classifier(self, name: str, seed: int, judge: str) -> PlannedRow:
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
            validation_edits=validation,
            test_edits=test,
            extremes=self.counterfactuals(judge, 0, "test", "extremes"),
        )
        taught = self.components.generator(teacher, self.graph).options if teacher else {}
        options = sweep.options | {f"generator.{key}": value for key, value in taught.items()}
        return PlannedRow("classifier", name, seed, score, tuple(fits), swept, options, teacher)

    def _benchmark(self, family: str, swept: dict[str, Any]) -> Benchmark:
        data, dataset = self.data, self.dataset
        # A simulation's last bits differ between processors, so it is known by its options and its test set's table.
        contents = (
            (type(dataset).__name__, dataset.model_dump_json(), data.digest(("test",)))
            if self.simulated
            else (self.source(0).digest,)
        )
        judge = self.components.generator(self.judge, self.graph)
        edits = judge.first.digest(data, "test") if isinstance(judge.first, Imported) else ""
        updates = self.terms.first.updates_for(len(data.rows["train"]))
        return Benchmark(
            dataset=family + (f"[{', '.join(f'{key}={value}' for key, value in swept.items())}]" if swept else ""),
            family=family,
            swept=swept,
            fingerprint=_hash(*contents, judge.base, repr(judge.options), edits),
            label=data.label.text,
            sensitive=data.sensitive.text,
            groups=list(data.groups.names),
            sizes={split: len(rows) for split, rows in data.rows.items()},
            terms=self.terms.options | {"updates": updates, "trials": self.trials},
            judge=self.judge,
            judge_error=self.spec.judge_error or 0,
            true_graph=dataset.causal_model if isinstance(dataset, Simulation) else None,
            notes=list(data.loaded.notes),
        )


def plan_run(spec: Spec, folder: Path, data: Path | None) -> list[Plan]:
    """One plan for each data set: there are several where a data set's option is swept."""
    components = Components(spec, folder)
    datasets = components.datasets(data)
    components.check()  # first, since reading the images may take minutes
    family = spec.dataset
    if type(datasets.first) is Folder:
        path = datasets.first.path.resolve()
        family = (path.parent if path.stem == "metadata" else path).stem
    return [Plan(components, dataset, family, swept) for dataset, swept in datasets.points]


def _hash(*parts: str) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()

"""The steps that train and measure generators and classifiers on one data set of images."""

import random
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import Any

from cuvbench.bench.components import Components, Sweep
from cuvbench.bench.data import DataSource, read_data
from cuvbench.bench.datasets.base import Dataset, Simulation
from cuvbench.bench.datasets.folder import Folder
from cuvbench.bench.oracle import Oracle
from cuvbench.bench.planned import Plan, PlannedRow, dataset_name, fingerprint
from cuvbench.bench.steps.classifiers import FitClassifier, ScoreClassifier
from cuvbench.bench.steps.counterfactuals import Counterfactuals, Towards, plan_opposites
from cuvbench.bench.steps.drawn import DrawCounterfactuals
from cuvbench.bench.steps.edits import ScoreEdits
from cuvbench.bench.steps.generators import FitGenerator, ScoreGenerator
from cuvbench.bench.steps.imported import ImportCounterfactuals, Imported
from cuvbench.bench.steps.probe import FitProbe
from cuvbench.bench.steps.ready_made import ReadyMadeCounterfactuals, plan_parts
from cuvbench.classifiers.method import Method
from cuvbench.core.causal import parse_graph
from cuvbench.core.errors import InputError
from cuvbench.core.results.leaderboard import ORACLE
from cuvbench.core.results.run import NO_JUDGE, Benchmark
from cuvbench.engine import Execution
from cuvbench.evaluation.interventions import SLOW_SAMPLE
from cuvbench.generators.base import Generator
from cuvbench.generators.fairface.photographs import FairFace

_PROBE_SEED, _JUDGE_SEED, _RESTARTS_FROM = 1_000_001, 1_000_002, 2_000_000  # far from any seed of a user's
_OTHER_DATA = (
    "{} has seen other data: it was trained beforehand on 40,000 photographs of FairFace. Any other generator here "
    "saw only this run's training images."
)


class ImagePlan(Plan):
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
        self.methods = {name: components.method(name) for name in spec.classifiers}
        self.teachers = [generator for _, generator in self.methods.values() if generator]
        self.scored = [*spec.generators, *(self.teachers if self.judge != NO_JUDGE else ())]
        """The generators that get a row of their own."""
        self.terms = components.terms()
        largest = max((len(sweep.points) for sweep, _ in self.methods.values()), default=1)
        self.trials = spec.trials or largest * len(self.terms.points)
        self.entries = list(self._entries())
        self.benchmark = self._benchmark(family, swept)
        self.path = dataset.path if type(dataset) is Folder else None
        names = {*spec.generators, *self.teachers, self.judge} - {NO_JUDGE}
        imported = any(isinstance(components.generator(name).first, Imported) for name in names)
        self.self_contained = self.simulated and not imported and not any(one.saved for one, _ in self.terms.points)

    def resolved(self) -> dict[str, Any]:
        return {"label": self.question[0], "sensitive": self.question[1], "judge": self.judge}

    def complete(self, benchmark: Benchmark, execution: Execution) -> None:
        edits = self.verdict_edits
        if edits and self.judge != ORACLE and self.spec.judge_error is None and (folder := execution[edits].folder):
            error = edits.open(lambda _: folder).error if execution[edits].status == "done" else 0
            benchmark.judge_error = 1.0 if error is None else error
            unknown = "The judge's error could not be measured, so nothing is ranked on its edits. Set judge_error."
            benchmark.notes += [unknown] * (error is None)

    @cached_property
    def probe(self) -> FitProbe:
        source = self._source(_PROBE_SEED if self.simulated else 0, self.dataset.unbiased)
        return FitProbe(title="probe", seed=_PROBE_SEED, source=source, options=self.components.probe())

    @property
    def verdict_edits(self) -> Counterfactuals | None:
        """The judge's edits of the test set."""
        return self.counterfactuals(self.judge, 0, "test") if self.methods and self.judge != NO_JUDGE else None

    def _entries(self) -> Iterator[PlannedRow]:
        judged = bool(self.methods) and self.judge not in (ORACLE, NO_JUDGE)
        if judged and self._recipe(self.judge) in map(self._recipe, self.teachers):
            raise InputError(f"'{self.judge}' cannot be the judge: a classifier trains on that recipe. Name another.")
        bounds = [ORACLE] * self.simulated + ["identity"] if self.scored else []
        for seed, name in product(self.spec.seed_list, dict.fromkeys([*self.scored, *bounds])):
            if self._is_fitted(name):
                yield self.generator(name, seed)
            elif seed == self.spec.seed_list[0]:  # every seed has the same edits
                yield self._scored_edits(name, seed)
        if judged:
            judge = (
                self.generator(self.judge, _JUDGE_SEED)
                if self._is_fitted(self.judge)
                else self._scored_edits(self.judge, 0)
            )
            yield replace(judge, method="judge", seed=0)
        if self.scored or judged:
            yield PlannedRow("probe", "probe", 0, self.probe, (self.probe,))
        for seed, name in product(self.spec.seed_list, self.methods):
            yield self._classifier(name, seed)

    def _source(self, seed: int, dataset: Dataset | None = None) -> DataSource:
        # A simulation is a function of its options and seed, so one draw stands for all. Other data is read each time.
        dataset = dataset or self.dataset
        known = dataset is self.dataset and (self.simulated or seed == 0)
        data = self.data if known else read_data(dataset, seed, *self.question)
        options = dataset.model_dump_json() if self.simulated else ""
        digest = fingerprint(data.digest(), data.pixels, options)
        return DataSource(dataset, seed, *self.question, digest, data.loaded.images.nbytes)

    def _is_fitted(self, name: str) -> bool:
        return isinstance(self.components.generator(name).first, Generator)

    def _recipe(self, name: str) -> str | Path:
        sweep = self.components.generator(name)
        if isinstance(sweep.first, FairFace):
            return "flowedit"  # it is that generator, trained beforehand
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

    def _scored_edits(self, name: str, seed: int) -> PlannedRow:
        """Edits that came ready are scored where the run uses them."""
        pupils = [sweep.first for sweep, teacher in self.methods.values() if teacher == name]
        edits = (
            self.counterfactuals(name, seed, "train", self._towards(*pupils))
            if pupils
            else self.counterfactuals(name, 0, "test")
        )
        score = ScoreEdits(title=f"scoring {name}", seed=seed, edits=edits, probe=self.probe)
        parts = getattr(edits, "parts", ())
        return PlannedRow("generator", name, seed, score, parts, options=self.components.generator(name).options)

    def _counterfactuals(self, name: str, seed: int, split: str, towards: Towards = "opposites") -> Counterfactuals:
        source, generator, testing = self.source(seed), self.components.generator(name).first, split != "train"
        title = f"{name}'s {towards} of the {split} set, seed {seed}"
        common: dict[str, Any] = {"title": title, "seed": seed, "source": source, "split": split, "towards": towards}
        sample = self.spec.judge_sample if testing else None
        if isinstance(generator, Imported):
            columns = [plan.attribute for plan in plan_opposites(source.open(), split, towards, None)]
            digests = {column: generator.digest(source.open(), split, column) for column in columns}
            probe = self.probe if split == "test" else None
            return ImportCounterfactuals(table=generator, digests=digests, probe=probe, **common)
        if isinstance(generator, FairFace):
            if testing:  # validation data only breaks ties, so it never gets the larger sample
                sample = sample or SLOW_SAMPLE if split == "test" else min(sample or SLOW_SAMPLE, SLOW_SAMPLE)
            parts = tuple(plan_parts(generator, source, split, plan_opposites(source.open(), split, towards, sample)))
            reads_label = self.data.label.column in generator.editor(self.data.schema).names
            probe = self.probe if testing and not reads_label else None
            return ReadyMadeCounterfactuals(parts=parts, sample=sample, probe=probe, **common)
        # One judge serves every seed. The oracle is the exception, since it must know the seed's own draw.
        entry = self.generator(name, _JUDGE_SEED if testing and name != ORACLE else seed)
        direct = name == ORACLE or (not testing and len(entry.trainings) == 1)
        step = entry.trainings[0] if direct else entry.score
        assert isinstance(step, ScoreGenerator | FitGenerator)
        return DrawCounterfactuals(generator=step, sample=sample, **common)

    @staticmethod
    def _towards(*methods: Method) -> Towards:
        return "opposites and labels" if any(method.uses_label_edits for method in methods) else "opposites"

    def _classifier(self, name: str, seed: int) -> PlannedRow:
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
                    start=terms.saved.digest if terms.saved else None,
                    counterfactuals=self.counterfactuals(teacher, seed, "train", self._towards(method))
                    if teacher
                    else None,
                )
            )
        score = unjudged = ScoreClassifier(title=f"scoring {name}, seed {seed}", seed=seed, candidates=tuple(fits))
        if self.verdict_edits:
            score = replace(
                unjudged,
                validation_edits=self.counterfactuals(self.judge, seed, "validation"),
                test_edits=self.verdict_edits,
                extremes=self.counterfactuals(self.judge, 0, "test", "extremes")
                if self._is_fitted(self.judge)
                else None,
            )
        taught = self.components.generator(teacher, self.graph).options if teacher else {}
        options = sweep.options | {f"generator.{key}": value for key, value in taught.items()}
        return PlannedRow("classifier", name, seed, score, tuple(fits), swept, options, teacher, unjudged)

    def _benchmark(self, family: str, swept: dict[str, Any]) -> Benchmark:
        data, dataset = self.data, self.dataset
        # A simulation's last bits differ between processors, so it is known by its options and its test set's table.
        contents = (
            (type(dataset).__name__, dataset.model_dump_json(), data.digest(("test",)))
            if self.simulated
            else (self.source(0).digest,)
        )
        judge = self.components.generator("identity" if self.judge == NO_JUDGE else self.judge, self.graph)
        edits = judge.first.digest(data, "test", data.sensitive.column) if isinstance(judge.first, Imported) else ""
        edits += str(self.spec.judge_sample or "")
        saved = self.terms.first.saved
        own = {"backbone": f"{Path(self.terms.first.backbone).name} ({saved.digest[:8]})"} if saved else {}
        used = [*self.spec.generators, *self.teachers]
        foreign = [name for name in dict.fromkeys(used) if isinstance(self.components.generator(name).first, FairFace)]
        updates = self.terms.first.updates_for(len(data.rows["train"]))
        return Benchmark(
            dataset=dataset_name(family, swept),
            family=family,
            swept=swept,
            fingerprint=fingerprint(*contents, judge.base, repr(judge.options), edits),
            label=data.label.text,
            sensitive=data.sensitive.text,
            groups=list(data.groups.names),
            sizes={split: len(rows) for split, rows in data.rows.items()},
            terms=self.terms.options | own | {"updates": updates, "trials": self.trials},
            judge=self.judge,
            judge_error=self.spec.judge_error or 0,
            true_graph=dataset.causal_model if isinstance(dataset, Simulation) else None,
            notes=[*data.loaded.notes, *(_OTHER_DATA.format(name) for name in foreign)],
        )

"""What a run measured: the types behind `results.csv` and `run.json`."""

from math import isfinite
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, field_serializer, field_validator

from cuvbench.core.attributes import Attribute
from cuvbench.core.causal import CausalModel
from cuvbench.core.results.measure import Measure
from cuvbench.core.results.pictures import ForecastPaths, StoredStrip

RUN_FORMAT = 2
GENERATOR_FORMAT = 1
JUDGE, NO_JUDGE = "judge", "none"
"""The name of the judge's own row among the generators, and what a spec calls having no judge."""
COLUMNS = ("dataset", "kind", "method", "seed", "metric", "value")
_YES_OR_NO = (["-1", "1"], ["0", "1"])

Status = Literal["done", "failed", "not applicable"]
Role = Literal["truth", "no edit", "reference"]
"""What a generator may say that it is: one of the two bounds of a table, or the usual one to test others against."""
GroupLabels = Literal["none", "validation", "training"]
"""Where a method sees which group an image is in, from least to most. "training" includes validation."""


class Trial(BaseModel):
    """One setting of a classifier's swept options, on the test set. It is drawn, and never chosen by."""

    options: dict[str, Any]
    metrics: dict[str, float]
    chosen: bool
    """By validation data."""


class SpecQuestion(BaseModel):
    """A comparison that a run was made for."""

    text: str
    kind: str
    """Of the methods that it compares."""
    pairs: list[tuple[str, str]]
    """Each is a method and the one that it is tested against."""


class Outcome(BaseModel):
    """One method on one data set with one seed."""

    kind: Literal["classifier", "generator", "probe", "forecaster"]
    method: str = ""
    """Left to the run to fill in, since one step may serve under several names."""
    base: str | None = None
    """The method that it adds a generator or an intervention to: the `pair` of `pair+cuvgan`."""
    seed: int
    status: Status = "done"
    reason: str | None = None
    """Why it failed or is not applicable, or why a generator that is done was found poor."""
    metrics: dict[Measure, float] = {}
    undefined: dict[Measure, str] = {}
    """Metrics that have no value, each with the reason."""
    flags: list[str] = []
    """Why it is shown but not ranked, such as being a constant classifier."""
    notes: list[str] = []
    """What else a reader of its metrics should know."""
    seconds: float | None = None
    """Time spent training it, sweeps included, on one core or one GPU."""
    options: dict[str, Any] = {}
    """As resolved. Runs are pooled only where these agree."""
    chosen: dict[str, Any] = {}
    """The swept options that validation chose."""
    generator: str | None = None
    """The generator whose images a classifier trained on."""
    needs_group: bool = False
    """Whether a classifier must be told the group at test."""
    group_labels: GroupLabels | None = None
    """The most that any of a classifier's trainings saw. Runs of version 0.2 did not record it, nor the next three."""
    fitted_to_validation: bool = False
    training: dict[str, Any] = {}
    """The chosen training's optimiser settings, and its updates as they were counted."""
    trials: list[Trial] = []
    graph: CausalModel | None = None
    pictures: dict[str, list[StoredStrip]] = {}
    """On a run's first seed, by kind. `sweeps` has a row for each attribute, titled with its name."""
    paths: list[ForecastPaths] | None = None
    """A few of a forecaster's forecasts, on a run's first seed."""

    def model_post_init(self, context: Any) -> None:
        broken = {measure: f"it came out as {value}" for measure, value in self.metrics.items() if not isfinite(value)}
        self.metrics = {measure: value for measure, value in self.metrics.items() if measure not in broken}
        self.undefined = broken | self.undefined

    @field_serializer("metrics", "undefined")
    def _to_rows(self, found: dict[Measure, Any]) -> list[tuple[Measure, Any]]:
        return list(found.items())

    @field_validator("metrics", "undefined", mode="before")
    @classmethod
    def _from_rows(cls, rows: Any) -> Any:
        return {Measure(**measure): value for measure, value in rows} if isinstance(rows, list) else rows

    def save(self, folder: Path) -> None:
        (folder / "outcome.json").write_text(self.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / "outcome.json").read_bytes())


class Benchmark(BaseModel):
    """Everything that was measured on one data set."""

    dataset: str
    """Its name, with the values of any swept options: `faces-biased[bias=0.9]`."""
    family: str
    """Its name without them."""
    swept: dict[str, Any] = {}
    fingerprint: str
    """Equal for two benchmarks only if their data, label, sensitive attribute and judge are the same."""
    label: str = ""
    sensitive: str = ""
    groups: list[str] = []
    words: dict[str, dict[str, str]] = {}
    """For the label and then for each sensitive attribute, its values in plain words."""
    sizes: dict[str, int]
    """Images in each split."""
    protocol: dict[str, Any] = {}
    """What every method was given alike. For classifiers: backbone, updates, selection rule, trials."""
    roles: dict[str, Role] = {}
    """Of the generators that have one, by name."""
    glossary: dict[str, str] = {}
    """A sentence on the data set, its swept options, and each part of the methods' names: `pair` and `cuvgan`."""
    judge: str = ""
    """What drew the counterfactuals behind `cf_consistency`."""
    judge_error: float = 0.0
    """Differences in consistency and in net effect below this are not ranked."""
    true_graph: CausalModel | None = None
    notes: list[str] = []
    outcomes: list[Outcome] = []

    @property
    def attributes(self) -> list[str]:
        """The sensitive ones."""
        return [text for text in self.words if text != self.label] or list(filter(None, [self.sensitive]))

    def spell(self, selection: str, name: str) -> str:
        if not self.words and selection == self.sensitive and self.groups in _YES_OR_NO and name in self.groups:
            return selection if name == "1" else f"not {selection}"  # runs of version 0.2 stored no words
        return self.words.get(selection, {}).get(name, name)

    @property
    def judged_by_truth(self) -> bool:
        return self.roles.get(self.judge) == "truth"


class RunRecord(BaseModel):
    """`run.json`."""

    format: int = RUN_FORMAT
    name: str
    references: dict[str, str] = {}
    """By kind, the method that the others are tested against."""
    candidate: str | None = None
    """The classifier that was named beforehand, in the place of the one that validation data would choose."""
    questions: list[SpecQuestion] = []
    quote: list[str] = []
    """Published results to set beside ours, by name: `cuv-gan`, `celeba`, `morphomnist`."""
    benchmarks: list[Benchmark]
    measures: dict[str, list[Measure]] = {}
    """By kind, what the names in `results.csv` stand for."""


class GeneratorCard(BaseModel):
    """`generator.json`: what a fitted generator is, and how good it is on images that it did not train on."""

    format: int = GENERATOR_FORMAT
    version: str
    method: str
    options: dict[str, Any]
    seed: int
    digest: str
    """A hash of its weights, by which a classifier that trained on its images is known."""
    attributes: dict[str, Attribute]
    shape: tuple[int, int, int]
    """The channels, height and width that it works at."""
    faces: bool = False
    """Whether it is given faces that were found and aligned, in place of whole images."""
    sizes: dict[str, int]
    """Images in each split."""
    seconds: float
    metrics: dict[str, float]
    measures: list[Measure] = []
    """What the metrics' names stand for."""
    verdict: list[str]
    """The metrics in sentences."""
    fitness: list[str] = []
    """Sentences on whether its edits are good enough for an audit."""
    fit_for: list[str] | None = None
    """The attributes that it is fit to audit. None where that was not stored."""
    failure: str | None = None
    """Why it must not be used."""
    notes: list[str] = []
    graph: CausalModel | None = None
    sweeps: list[list[StoredStrip]] = []
    """For each of a few held-out images, a row for each attribute."""

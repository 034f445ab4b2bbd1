"""What a run measured: the types behind `results.csv` and `run.json`."""

from typing import Any, Literal

from pydantic import BaseModel

from cuvbench.core.attributes import Attribute
from cuvbench.core.causal import CausalModel

RUN_FORMAT = 1
GENERATOR_FORMAT = 1
COLUMNS = ("dataset", "kind", "method", "seed", "metric", "value")

Kind = Literal["generator", "classifier", "probe"]
Status = Literal["done", "failed", "not applicable"]


class PictureRow(BaseModel):
    """A strip of images side by side, all of one size."""

    title: str
    file: str
    """A PNG, relative to the folder of the run or the generator."""
    captions: list[str]
    """One for each image of the strip."""


class Outcome(BaseModel):
    """One method on one data set with one seed."""

    kind: Kind
    method: str
    seed: int
    status: Status = "done"
    reason: str | None = None
    """Why it failed or is not applicable."""
    metrics: dict[str, float] = {}
    undefined: dict[str, str] = {}
    """Metrics that have no value, each with the reason."""
    flags: list[str] = []
    """Why it is shown but not ranked, such as being a constant classifier."""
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
    graph: CausalModel | None = None
    pictures: dict[Literal["sweeps", "flips", "attention"], list[PictureRow]] = {}
    """On a run's first seed. `sweeps` has a row for each attribute, titled with its name."""


class Benchmark(BaseModel):
    """Everything that was measured on one data set."""

    dataset: str
    """Its name, with the values of any swept options: `faces-biased[bias=0.9]`."""
    family: str
    """Its name without them."""
    swept: dict[str, Any] = {}
    fingerprint: str
    """Equal for two benchmarks only if their data, label, sensitive attribute and judge are the same."""
    label: str
    sensitive: str
    groups: list[str]
    sizes: dict[str, int]
    """Images in each split."""
    terms: dict[str, Any] = {}
    """What every classifier was given alike: backbone, updates, selection rule, trials."""
    judge: str
    """What drew the counterfactuals behind `cf_consistency`: `oracle` where they are the true ones."""
    judge_error: float = 0.0
    """Differences in consistency below this are not ranked."""
    true_graph: CausalModel | None = None
    notes: list[str] = []
    outcomes: list[Outcome] = []


class RunRecord(BaseModel):
    """`run.json`."""

    format: int = RUN_FORMAT
    name: str
    reference: str = "baseline"
    """The classifier that the others are tested against."""
    generator_reference: str | None = None
    quote: list[str] = []
    """Published results to set beside ours, by name: `cuv-gan`, `celeba`, `morphomnist`."""
    benchmarks: list[Benchmark]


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
    sizes: dict[str, int]
    """Images in each split."""
    seconds: float
    metrics: dict[str, float]
    verdict: list[str]
    """The metrics in sentences."""
    failure: str | None = None
    """Why it must not be used."""
    notes: list[str] = []
    graph: CausalModel | None = None
    sweeps: list[list[PictureRow]] = []
    """For each of a few held-out images, a row for each attribute."""

"""A run's spec, from a preset, a TOML file or a dictionary."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from cuvbench.bench.datasets import DATASETS
from cuvbench.core.errors import InputError, unknown
from cuvbench.core.options import Options
from cuvbench.core.results.run import NO_JUDGE, SpecQuestion
from cuvbench.trajectories import TRACK_SETS

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.toml"))}
MAX_SEEDS = 1000
_OF_TRAINING = ("backbone", "frozen", "optimizer")
_OF_IMAGES = ("classifiers", "generators", "label", "sensitive", "attributes", "cluster", "graph", "judge")


class Spec(Options):
    name: str = "run"
    dataset: str
    """A built-in name, `my_module:MyClass`, or a path."""
    sheet: str | None = None
    """The one to read, where that path is a spreadsheet with several."""
    label: str | None = None
    sensitive: str | tuple[str, ...] | None = None
    """Classifiers are scored on each. Methods train with the first, and counterfactuals change it."""
    attributes: list[str] = Field(default_factory=list)
    """The columns that generators see. The label's and the sensitive one are always among them."""
    cluster: str | None = None
    """The column that names the person, whose images are kept in one split."""
    graph: str | None = None
    """The causal graph, for every generator that would search for one."""
    seeds: PositiveInt | list[NonNegativeInt] = 3
    generators: list[str] = Field(default_factory=list)
    classifiers: list[str] = Field(default_factory=list)
    forecasters: list[str] = Field(default_factory=list)
    backbone: str | None = None
    frozen: bool | None = None
    optimizer: str | None = None
    """These three are short for the same keys under `[options.classifiers]`."""
    reference: str | None = None
    """The classifier or forecaster that the others are tested against: `baseline`, or else the first."""
    candidate: str | None = None
    """The classifier to put to the test, where validation data is too biased to choose one."""
    generator_reference: str | None = None
    compare: dict[str, str | list[str]] = Field(default_factory=dict)
    """The questions that the run is made for, each with the pairs that answer it, as in `"mlp+zero vs mlp"`."""
    judge: str | None = None
    """What draws the counterfactuals behind `cf_consistency`: `oracle` where there is one, else `cvae`, or `none`."""
    judge_sample: PositiveInt | None = None
    """How many test images the judge edits. By default all, or 400 for a slow judge."""
    judge_error: float | None = Field(None, ge=0, le=1)
    """By default it is measured, on the run's own test images."""
    trials: PositiveInt | None = None
    """The trainings that each classifier gets. By default as many as the largest sweep has."""
    quote: list[str] = Field(default_factory=list)
    options: dict[str, dict[str, Any]] = Field(default_factory=dict)
    slurm: dict[str, Any] = Field(default_factory=dict)

    @property
    def seed_list(self) -> list[int]:
        return list(range(self.seeds)) if isinstance(self.seeds, int) else self.seeds

    @property
    def selections(self) -> list[str]:
        """The label and each sensitive attribute, as far as the spec names them."""
        sensitive = self.sensitive if isinstance(self.sensitive, tuple) else (self.sensitive,)
        return [text for text in (self.label, *sensitive) if text]

    @property
    def questions(self) -> list[SpecQuestion]:
        return [self._question(text, [own] if isinstance(own, str) else own) for text, own in self.compare.items()]

    def _question(self, text: str, written: list[str]) -> SpecQuestion:
        trained_on = [name.partition("+")[2] for name in self.classifiers if self.judge != NO_JUDGE]
        kinds = {
            **dict.fromkeys(filter(None, [*self.generators, *trained_on]), "generator"),
            **dict.fromkeys([*self.forecasters, *(name.partition("+")[0] for name in self.forecasters)], "forecaster"),
            **dict.fromkeys(self.classifiers, "classifier"),
        }
        pairs = []
        for pair in written or [""]:
            first, _, second = (part.strip() for part in pair.partition(" vs "))
            if not second or first == second:
                raise ValueError(
                    f"Under [compare], '{text}' has '{pair}'. Name two methods, as in \"mine vs baseline\"."
                )
            for name in (first, second):
                if name not in kinds:
                    raise ValueError(f"Under [compare]: {unknown('method', name, kinds)}")
            pairs.append((first, second))
        if len(found := {kinds[name] for pair in pairs for name in pair}) > 1:
            raise ValueError(f"Under [compare], '{text}' mixes classifiers and generators. Ask a question about each.")
        return SpecQuestion(text=text, kind=found.pop(), pairs=list(dict.fromkeys(pairs)))

    @field_validator("compare", mode="before")
    @classmethod
    def _ask_which_is_better(cls, written: Any) -> Any:
        """A pair may be given without a question."""
        pairs = [written] if isinstance(written, str) else written
        if isinstance(pairs, list):
            return {f"Is {str(pair).replace(' vs ', ' better than ')}?": pair for pair in pairs}
        return written

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not 0 < (self.seeds if isinstance(self.seeds, int) else len(self.seeds)) <= MAX_SEEDS:
            raise ValueError(f"Give from 1 to {MAX_SEEDS:,} seeds.")
        if self.forecasters and (others := [key for key in (*_OF_IMAGES, *_OF_TRAINING) if getattr(self, key)]):
            raise ValueError(f"forecasters take tracks, and {others[0]} goes with images. Give each a spec of its own.")
        if not (self.generators or self.classifiers or self.forecasters):
            raise ValueError('Name something to run, as in classifiers = ["baseline"].')
        for key, names in (
            ("seeds", self.seed_list),
            ("generators", self.generators),
            ("classifiers", self.classifiers),
            ("forecasters", self.forecasters),
        ):
            if repeated := [name for name in names if names.count(name) > 1]:  # type: ignore[arg-type]
                raise ValueError(f"{key} names '{repeated[0]}' twice.")
        for key, name in (("reference", self.reference), ("candidate", self.candidate)):
            if name and name not in (compared := self.classifiers or self.forecasters):
                raise unknown(key, name, compared)
        if self.generator_reference and self.generator_reference not in self.generators:
            raise unknown("generator_reference", self.generator_reference, self.generators)
        _ = self.questions  # so that a wrong name is found before any training
        return self

    @model_validator(mode="after")
    def _hand_on_sheet(self) -> Self:
        if self.sheet is not None:
            if self.dataset in DATASETS or self.dataset in TRACK_SETS:
                raise ValueError(f"The dataset '{self.dataset}' is no spreadsheet, so it takes no sheet. Leave it out.")
            self.options.setdefault("tracks" if self.forecasters else "folder", {})["sheet"] = self.sheet
        return self

    @model_validator(mode="after")
    def _hand_on_training(self) -> Self:
        """Each is then kept in one place, which is where a run writes it back."""
        for key in _OF_TRAINING:
            if (value := getattr(self, key)) is not None:
                if self.options.setdefault("classifiers", {}).setdefault(key, value) != value:
                    raise ValueError(f"{key} has another value under [options.classifiers]. Give it in one place.")
                setattr(self, key, None)
        return self


def read_spec(source: str | Path | Mapping[str, Any], **overrides: Any) -> tuple[Spec, Path]:
    """Return the spec, and the folder that its paths are relative to."""
    overrides = {key: value for key, value in overrides.items() if value is not None}
    if isinstance(source, Mapping):
        return Spec.parse({**source, **overrides}, owner="the spec"), Path.cwd()
    preset = isinstance(source, str) and source in PRESETS
    path = PRESETS[str(source)] if preset else Path(source).expanduser()
    if not path.is_file():
        if path.suffix or len(path.parts) > 1:
            raise InputError(f"There is no spec file {path}.")
        raise unknown("preset", str(source), PRESETS)
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}.") from None
    spec = Spec.parse({"name": path.stem, **written, **overrides}, owner=path.name)
    return spec, Path.cwd() if preset else path.absolute().parent

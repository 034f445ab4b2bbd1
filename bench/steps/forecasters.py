"""Training a forecaster with one scene left out, and scoring it over all the scenes."""

from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from pydantic import TypeAdapter

from cuvbench.classifiers.predictor import WEIGHTS
from cuvbench.core.results.measure import Measure
from cuvbench.core.results.pictures import ForecastPaths
from cuvbench.core.results.run import Outcome
from cuvbench.core.training import infer
from cuvbench.core.weights import load_weights, save_tensors
from cuvbench.engine.reads import unwatched
from cuvbench.engine.step import Folders, Step
from cuvbench.trajectories.datasets import Fold, TrackSet
from cuvbench.trajectories.forecaster import Forecaster, measure
from cuvbench.trajectories.metrics import ERRORS
from cuvbench.trajectories.network import PathModel
from cuvbench.trajectories.windows import Crowd, Windows

_VALIDATION, _FIGURES = "validation.json", TypeAdapter(dict[str, float])
_SCENES_SHOWN, _PEOPLE_SHOWN = 6, 2


@dataclass(frozen=True)
class TrackSource:
    """How a step gets its tracks. `digest` stands for them and for the protocol, wherever the files lie."""

    dataset: TrackSet = field(compare=False)
    seed: int
    digest: str


@lru_cache(maxsize=2)
def _folds(source: TrackSource) -> dict[str, Fold]:
    with unwatched():
        return source.dataset.folds(source.seed)


@lru_cache(maxsize=16)
def _windows(source: TrackSource, scene: str, split: str) -> Windows:
    return Windows.cut(getattr(_folds(source)[scene], split), source.dataset)


@dataclass(frozen=True, eq=False, kw_only=True)
class FitForecaster(Step):
    source: TrackSource
    scene: str
    """The one that it will be tested on, and never sees here."""
    forecaster: Forecaster
    intervention: str | None = None
    base: "FitForecaster | None" = None
    swept: dict[str, Any] = field(default_factory=dict, compare=False)

    interchangeable = (*Step.interchangeable, "scene")

    @property
    def cost(self) -> float:
        return self.forecaster.updates / 100 if self.forecaster.learns else 0

    def run(self, out: Path, folders: Folders) -> None:
        model = self.forecaster.build(self.source.dataset, self.intervention)  # from the same weights as its base
        validation = _windows(self.source, self.scene, "validation")
        if self.forecaster.learns:
            training = _windows(self.source, self.scene, "train")
            self.forecaster.fit(model, training, validation, self.base.open(folders) if self.base else None)
        save_tensors(model.state_dict(), out / WEIGHTS)
        (out / _VALIDATION).write_bytes(_FIGURES.dump_json(measure(model, validation)))

    def open(self, folders: Folders) -> PathModel:
        load_weights(model := self.forecaster.build(self.source.dataset, self.intervention), folders(self) / WEIGHTS)
        return model

    def validation(self, folders: Folders) -> dict[str, float]:
        return _FIGURES.validate_json((folders(self) / _VALIDATION).read_bytes())


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoreForecaster(Step):
    candidates: tuple[FitForecaster, ...]
    """Scene by scene. Each scene chooses among its own, since the other folds' validation data is part of it."""

    cost = 3

    def run(self, out: Path, folders: Folders) -> None:
        tested, validated, paths, notes = {}, [], list[ForecastPaths](), []
        for scene, fits in groupby(self.candidates, lambda fit: fit.scene):
            fit = max(fits, key=lambda fit: fit.forecaster.score(fit.validation(folders)))
            model, test = fit.open(folders), _windows(fit.source, scene, "test")
            tested[scene] = measure(model, test)
            validated.append(fit.validation(folders))
            if len(tested) <= _SCENES_SHOWN:
                paths += _example(model, test, scene)
            notes += [
                f"For {scene}, validation data chose {key} = {value} on some seed" for key, value in fit.swept.items()
            ]
        metrics = {Measure(name): fmean(own[name] for own in tested.values()) for name in ERRORS}
        if len(tested) > 1:
            metrics |= {Measure(name, scene=scene): own[name] for name in ERRORS for scene, own in tested.items()}
        validation = {Measure(name, "validation"): fmean(own[name] for own in validated) for name in ERRORS}
        metrics |= validation | {Measure("score", "validation"): -fmean(validation.values())}
        Outcome(kind="forecaster", seed=self.seed, metrics=metrics, notes=notes, paths=paths).save(out)


def _example(model: PathModel, test: Windows, scene: str) -> list[ForecastPaths]:
    """A few people of one window, around the track whose length is at the upper quartile."""
    crowd, truth = test.crowd, test.truth
    lengths = (truth.future[:, :, -1] - crowd.history[:, :, -1]).norm(dim=2)[truth.scored]
    row, slot = truth.scored.nonzero()[lengths.argsort(stable=True)[3 * len(lengths) // 4]].tolist()
    forecasts = infer(lambda *batch: model(Crowd(*batch)), *(part[row : row + 1] for part in crowd))[0]
    apart = (crowd.history[row, :, -1] - crowd.history[row, slot, -1]).norm(dim=1)
    near = apart <= (truth.future[row, slot, -1] - crowd.history[row, slot, 0]).norm() / 2  # or the paths would be tiny
    others = (near & truth.scored[row] & (crowd.window[row] == crowd.window[row, slot])).nonzero()[:, 0]
    nearest = others[apart[others].argsort(stable=True)]

    def points(positions: torch.Tensor) -> Any:
        return (positions - crowd.history[row, slot, -1]).double().round(decimals=2).tolist()

    return [
        ForecastPaths(
            scene=scene,
            observed=points(crowd.history[row, at]),
            future=points(truth.future[row, at]),
            samples=points(forecasts[at]),
        )
        for at in nearest[:_PEOPLE_SHOWN]
    ]

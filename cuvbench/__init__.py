"""Counterfactual fairness benchmarks and audits for image classifiers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cuvbench.api.audit import audit as audit
    from cuvbench.api.edit import edit as edit
    from cuvbench.api.export import export as export
    from cuvbench.api.fit import fit as fit
    from cuvbench.api.repair import repair as repair
    from cuvbench.api.report import report as report
    from cuvbench.api.run import run as run
    from cuvbench.auditing.models.black_box import BlackBox as BlackBox
    from cuvbench.bench.datasets.base import Data as Data
    from cuvbench.bench.datasets.base import Dataset as Dataset
    from cuvbench.bench.datasets.base import Simulation as Simulation
    from cuvbench.classifiers.examples import Batch as Batch
    from cuvbench.classifiers.examples import Examples as Examples
    from cuvbench.classifiers.method import Method as Method
    from cuvbench.classifiers.methods.baseline import Baseline as Baseline
    from cuvbench.classifiers.methods.baseline import PartialBaseline as PartialBaseline
    from cuvbench.classifiers.network import Classifier as Classifier
    from cuvbench.classifiers.predictor import Predictor as Predictor
    from cuvbench.classifiers.predictor import load_classifier as load_classifier
    from cuvbench.core.attributes import Intervention as Intervention
    from cuvbench.core.causal import CausalModel as CausalModel
    from cuvbench.core.causal import Edge as Edge
    from cuvbench.core.errors import InputError as InputError
    from cuvbench.core.errors import TrainingError as TrainingError
    from cuvbench.core.results.leaderboard import Leaderboard as Leaderboard
    from cuvbench.core.samples import Samples as Samples
    from cuvbench.generators.base import Generator as Generator
    from cuvbench.trajectories.forecaster import Forecaster as Forecaster
    from cuvbench.trajectories.network import PathNetwork as PathNetwork
    from cuvbench.trajectories.windows import Crowd as Crowd
    from cuvbench.trajectories.windows import TrackProtocol as TrackProtocol

# Loaded on first use, so that `--help` and an audit of predictions never wait for torch.
_HOMES = {
    **{name: f"api.{name}" for name in ("audit", "edit", "export", "fit", "repair", "report", "run")},
    **dict.fromkeys(("Data", "Dataset", "Simulation"), "bench.datasets.base"),
    **dict.fromkeys(("CausalModel", "Edge"), "core.causal"),
    **dict.fromkeys(("InputError", "TrainingError"), "core.errors"),
    **dict.fromkeys(("Crowd", "TrackProtocol"), "trajectories.windows"),
    **dict.fromkeys(("Batch", "Examples"), "classifiers.examples"),
    **dict.fromkeys(("Baseline", "PartialBaseline"), "classifiers.methods.baseline"),
    "BlackBox": "auditing.models.black_box",
    "Classifier": "classifiers.network",
    "Forecaster": "trajectories.forecaster",
    "Generator": "generators.base",
    "Intervention": "core.attributes",
    "Leaderboard": "core.results.leaderboard",
    "Method": "classifiers.method",
    "PathNetwork": "trajectories.network",
    "Predictor": "classifiers.predictor",
    "Samples": "core.samples",
    "load_classifier": "classifiers.predictor",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("cuvbench")
    if name not in _HOMES:
        raise AttributeError(f"module 'cuvbench' has no attribute {name!r}")
    return getattr(import_module(f"cuvbench.{_HOMES[name]}"), name)

"""From finished steps to a run's record and the files beside it."""

import json
import platform
import shutil
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
import torch

from cuvbench.bench.components import Sweep
from cuvbench.bench.datasets import DATASETS
from cuvbench.bench.planned import Plan, PlannedRow
from cuvbench.bench.spec import Spec
from cuvbench.bench.steps.classifiers import FitClassifier
from cuvbench.bench.steps.generators import ScoreGenerator
from cuvbench.bench.steps.scoring import ScoreClassifier
from cuvbench.bench.stored import PICTURES
from cuvbench.core.folders import path_from
from cuvbench.core.hub import CONFIG
from cuvbench.core.metric_registry import CONSISTENCY, EFFECT
from cuvbench.core.results.leaderboard import join
from cuvbench.core.results.measure import Measure
from cuvbench.core.results.run import JUDGE, NO_JUDGE, Benchmark, Outcome, Role, RunRecord
from cuvbench.engine import Execution
from cuvbench.engine.step import Step
from cuvbench.engine.store import StepResult
from cuvbench.trajectories import TRACK_SETS

_UNSAID = ("like", "path", "image_root")


def fallbacks(plans: Sequence[Plan], execution: Execution) -> list[Step]:
    """The steps that score, without a judge, the classifiers that were trained and could not be judged."""
    return [
        entry.unjudged for plan in plans for entry in plan.entries if entry.unjudged and _lacks_judge(entry, execution)
    ]


def failures(record: RunRecord, plans: Sequence[Plan], execution: Execution) -> list[str]:
    outcomes = [outcome for benchmark in record.benchmarks for outcome in benchmark.outcomes]
    unjudged = (entry for plan in plans for entry in plan.entries if _lacks_judge(entry, execution))
    return [
        *(f"{one.method}, seed {one.seed}: {one.reason}" for one in outcomes if one.status == "failed"),
        *dict.fromkeys(f"the judge's edits: {execution[entry.score].reason}" for entry in unjudged),
    ]


def record_of(spec: Spec, plans: Sequence[Plan], execution: Execution, out: Path | None) -> RunRecord:
    methods = spec.forecasters or spec.classifiers
    usual = "baseline" if "baseline" in methods else next(iter(methods), None)
    references = {
        "forecaster" if spec.forecasters else "classifier": spec.reference or usual,
        "generator": spec.generator_reference,
    }
    return RunRecord(
        name=spec.name,
        references={kind: method for kind, method in references.items() if method},
        candidate=spec.candidate,
        questions=spec.questions,
        quote=spec.quote,
        benchmarks=[_collect(plan, execution, out) for plan in plans],
    )


def resolved_spec(plan: Plan, home: Path, out: Path) -> dict[str, Any]:
    """The spec with its defaults spelled out, and its paths relative to `out`, where it is written."""

    def moved(path: str | Path) -> str:
        return path_from(out.resolve(), (home / Path(path).expanduser()).resolve())

    resolved = plan.spec.model_dump(exclude_defaults=True) | plan.resolved()
    resolved["seeds"] = plan.spec.seed_list
    if plan.path:
        resolved["dataset"] = moved(plan.path)
    for table in resolved.get("options", {}).values():
        table |= {key: moved(table[key]) for key in ("path", "image_root") if key in table}
        if isinstance(table.get("backbone"), str) and (home / Path(table["backbone"]).expanduser() / CONFIG).is_file():
            table["backbone"] = moved(table["backbone"])
    return resolved


def _collect(plan: Plan, execution: Execution, out: Path | None) -> Benchmark:
    """The plan's benchmark with its outcomes. The first seed's pictures are copied to `out`, if it is given."""
    benchmark = plan.benchmark.model_copy(deep=True)
    benchmark.roles, benchmark.glossary = _roles(plan), _glossary(plan)
    benchmark.outcomes = [_outcome(entry, execution) for entry in plan.entries]
    for entry, outcome in zip(plan.entries, benchmark.outcomes, strict=True):
        shown = entry.seed == plan.spec.seed_list[0] or entry.method == JUDGE
        outcome.pictures = {kind: rows for kind, rows in outcome.pictures.items() if rows and shown and out}
        outcome.paths = outcome.paths if shown else None
        for row in (row for rows in outcome.pictures.values() for row in rows):
            folder = _scored(entry, execution).folder
            assert folder and out
            source, row.file = folder / row.file, f"{PICTURES}/{folder.name}-{Path(row.file).name}"
            (out / PICTURES).mkdir(exist_ok=True)
            shutil.copyfile(source, out / row.file)
    benchmark.notes += dict.fromkeys(f"{note}." for outcome in benchmark.outcomes for note in outcome.notes)
    plan.complete(benchmark, execution)
    return benchmark


def _roles(plan: Plan) -> dict[str, Role]:
    """What the plan's generators say that they are. A subclass is another generator, so it inherits no role."""
    names = [entry.method if entry.kind == "generator" else entry.generator for entry in plan.entries]
    sweeps = [
        plan.components.generator(name)
        for name in dict.fromkeys([*names, plan.benchmark.judge])
        if name and name not in (JUDGE, NO_JUDGE)
    ]
    return {sweep.base: sweep.first.role for sweep in sweeps if "role" in vars(type(sweep.first))}


def _glossary(plan: Plan) -> dict[str, str]:
    """The first line of each class's docstring. A variant says how it differs."""
    sweeps, components = dict[str, Sweep[Any]](), plan.components
    for entry in plan.entries:
        own = entry.base or entry.method
        if entry.kind == "classifier":
            sweeps[own] = components.method(entry.method)[0]
        elif entry.kind == "forecaster":
            sweeps[own] = components.forecaster(own)[0]
        if (source := entry.method if entry.kind == "generator" else entry.generator) and source != JUDGE:
            sweeps[source] = components.generator(source)
    glossary = _about_data(plan)
    for name, sweep in sweeps.items():
        table = plan.spec.options.get(name, {})
        if like := table.get("like"):
            changes = [f"{key} = {json.dumps(value)}" for key, value in table.items() if key not in _UNSAID]
            glossary[name] = f"A variant of {like}{f', with {join(changes)}' if changes else ''}."
        else:
            glossary[name] = _first_line(type(sweep.first).__doc__)
    return {name: text for name, text in glossary.items() if text}


def _about_data(plan: Plan) -> dict[str, str]:
    """A built-in data set, and each of its options that is swept."""
    name = plan.spec.dataset
    if name not in DATASETS and name not in TRACK_SETS:
        return {}
    kind = DATASETS[name] if name in DATASETS else TRACK_SETS[name]
    about = {name: kind.__doc__} | {key: kind.model_fields[key].description for key in plan.benchmark.swept}
    return {key: _first_line(text).removesuffix(" It needs --data.") for key, text in about.items()}


def _first_line(docstring: str | None) -> str:
    return (docstring or "").strip().partition("\n")[0].replace("`", "")


def model_folders(plans: Sequence[Plan], execution: Execution, out: Path) -> pd.DataFrame:
    """Where each trained classifier and generator lies, for `cuvbench audit` and `cuvbench edit`."""
    rows = []
    for plan in plans:
        bounds = [name for name, role in _roles(plan).items() if role != "reference"]
        for entry in plan.entries:
            if entry.method not in bounds and (folder := _model_folder(entry, execution)):
                path = folder.relative_to(out.absolute()).as_posix()
                rows.append((plan.benchmark.dataset, entry.kind, entry.method, entry.seed, path))
    return pd.DataFrame(rows, columns=["dataset", "kind", "method", "seed", "folder"])


def environment(execution: Execution, seconds: float) -> dict[str, Any]:
    device, results = execution.graph.device, execution.results.values()
    return {
        **{package: version(package) for package in ("cuvbench", "torch", "numpy", "pandas", "scipy")},
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.machine()}",
        "device": torch.cuda.get_device_name() if device == "cuda" and torch.cuda.is_available() else device,
        "cpu_capability": torch.backends.cpu.get_cpu_capability(),
        "cores": psutil.cpu_count(),
        "wall_seconds": round(seconds),
        "step_seconds": round(sum(result.seconds or 0 for result in results)),
        "steps": len(results),
        "steps_reused": sum(result.reused for result in results),
    }


def _lacks_judge(entry: PlannedRow, execution: Execution) -> bool:
    score = entry.score
    if not isinstance(score, ScoreClassifier) or any(execution[fit].status != "done" for fit in entry.trainings):
        return False
    edits = (score.validation_edits, score.test_edits, score.extremes)
    return any(execution[step].status != "done" for step in edits if step)


def _scored(entry: PlannedRow, execution: Execution) -> StepResult:
    return execution[entry.unjudged if entry.unjudged and _lacks_judge(entry, execution) else entry.score]


def _outcome(entry: PlannedRow, execution: Execution) -> Outcome:
    result = _scored(entry, execution)
    known = {name: getattr(entry, name) for name in ("kind", "method", "base", "seed", "options", "generator")}
    if result.status != "done" or result.folder is None:
        return Outcome.model_validate({"status": result.status, "reason": result.reason, **known})
    outcome = Outcome.load(result.folder)
    if _lacks_judge(entry, execution):
        why = f"the judge failed: {execution[entry.score].reason}"
        outcome.undefined |= {Measure(CONSISTENCY): why, Measure(EFFECT): why}
    chosen = entry.swept[outcome.chosen["position"]] if entry.swept else {}
    needed = [fit.first for fit in entry.trainings if isinstance(fit, FitClassifier) and fit.first]
    firsts = {execution.graph.name(first): first for first in needed}
    seconds = sum(execution[training].seconds or 0 for training in (*entry.trainings, *firsts.values()))
    return outcome.model_copy(update={**known, "chosen": chosen, "seconds": seconds})


def _model_folder(entry: PlannedRow, execution: Execution) -> Path | None:
    result = _scored(entry, execution)
    if not isinstance(entry.score, ScoreClassifier | ScoreGenerator) or result.status != "done" or not result.folder:
        return None
    outcome = Outcome.load(result.folder)
    if entry.kind == "classifier":
        return execution[entry.trainings[outcome.chosen["position"]]].folder
    return None if outcome.reason else result.folder

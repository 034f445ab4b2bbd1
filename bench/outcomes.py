"""From finished steps to a run's record and the files beside it."""

import platform
import shutil
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
import torch

from cuvbench.bench.calibration import Calibration
from cuvbench.bench.plan import Plan, PlannedRow
from cuvbench.core.results.run import Benchmark, Outcome
from cuvbench.engine import Execution

PICTURES = "pictures"


def collect(plan: Plan, calibration: Calibration, execution: Execution, out: Path | None) -> Benchmark:
    """The plan's benchmark with its outcomes. The first seed's pictures are copied to `out`, if it is given."""
    benchmark = plan.benchmark.model_copy(deep=True)
    benchmark.outcomes = [_outcome(entry, execution) for entry in plan.entries]
    for entry, outcome in zip(plan.entries, benchmark.outcomes, strict=True):
        shown = entry.seed == plan.spec.seed_list[0] or entry.method == "judge"
        outcome.pictures = {kind: rows for kind, rows in outcome.pictures.items() if rows and shown and out}
        for row in (row for rows in outcome.pictures.values() for row in rows):
            folder = execution[entry.score].folder
            assert folder and out
            source, row.file = folder / row.file, f"{PICTURES}/{folder.name}-{Path(row.file).name}"
            (out / PICTURES).mkdir(exist_ok=True)
            shutil.copyfile(source, out / row.file)
    benchmark.notes += dict.fromkeys(f"{note}." for outcome in benchmark.outcomes for note in outcome.notes)
    if (error := calibration.error(execution)) is not None:
        benchmark.judge_error = error
    elif plan.methods and plan.judge != "oracle" and plan.spec.judge_error is None:
        benchmark.judge_error = 1.0
        benchmark.notes.append("The judge's error is not known, so nothing is ranked on consistency. Set judge_error.")
    return benchmark


def model_folders(plans: list[Plan], execution: Execution, out: Path) -> pd.DataFrame:
    """Where each trained classifier and generator lies, for `cuvbench audit` and `cuvbench edit`."""
    rows = [(plan.benchmark.dataset, *row) for plan in plans for row in _model_folders(plan, execution, out)]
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


def _outcome(entry: PlannedRow, execution: Execution) -> Outcome:
    result = execution[entry.score]
    known = {"method": entry.method, "seed": entry.seed, "options": entry.options, "generator": entry.generator}
    if result.status != "done" or result.folder is None:
        return Outcome.model_validate({"kind": entry.kind, "status": result.status, "reason": result.reason, **known})
    outcome = Outcome.load(result.folder)
    chosen = entry.swept[outcome.chosen["position"]] if entry.swept else {}
    seconds = sum(execution[training].seconds or 0 for training in entry.trainings)
    return outcome.model_copy(update={**known, "chosen": chosen, "seconds": seconds})


def _model_folders(plan: Plan, execution: Execution, out: Path) -> Iterator[tuple[str, str, int, str]]:
    for entry in plan.entries:
        folder = execution[entry.score].folder
        if entry.kind == "probe" or entry.method in ("oracle", "identity") or execution[entry.score].status != "done":
            continue
        assert folder
        outcome = Outcome.load(folder)
        if entry.kind == "classifier":
            folder = execution[entry.trainings[outcome.chosen["position"]]].folder
        if folder and outcome.status == "done":
            yield entry.kind, entry.method, entry.seed, folder.relative_to(out.absolute()).as_posix()

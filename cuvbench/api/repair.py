"""`cuvbench.repair`: the same model without the gap."""

from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from cuvbench.api.audit import asks_for_skin_tone, examine
from cuvbench.auditing import output
from cuvbench.auditing.advice import conclude
from cuvbench.auditing.gate import Gate
from cuvbench.auditing.inference import Location, with_measured_skin_tone
from cuvbench.auditing.options import with_keywords_of
from cuvbench.auditing.recoding import recode
from cuvbench.core.errors import InputError, require
from cuvbench.core.folders import check_out, mark_outdated, rebuilding
from cuvbench.core.progress import progress_bars
from cuvbench.core.results.audit import AUDIT_FORMAT, Audit
from cuvbench.core.runtime import Runtime, choose_device, running
from cuvbench.core.tables.files import Source, read_table
from cuvbench.repairing.command import needs_edits
from cuvbench.repairing.outcome import record_of
from cuvbench.repairing.refit import refit
from cuvbench.repairing.spec import KIND, MODEL, RepairSpec
from cuvbench.repairing.splits import Splits


@with_keywords_of(RepairSpec)
def repair(data: Source, **options: Any) -> Audit:
    """Train a model's last layer again, and audit the result against the first model, on images that took no part.

    The keywords are the options of `cuvbench repair`. `out` gets the audit's files, and `model.onnx` if the new model
    is shown to be better. The audit's field `repair` says whether it is.

    >>> table = pd.DataFrame({"smiling": [1, 1, 0, 0] * 100, "gender": ["female", "male"] * 200})
    >>> images = torch.rand(400, 3, 2, 2) / 2  # red shows the smile, and green the gender
    >>> images[:, :2] += torch.tensor([table.smiling, table.gender == "female"]).T[..., None, None] / 2
    >>> network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(12, 1)).eval()
    >>> _ = network.load_state_dict({"1.weight": torch.eye(12)[None, 4:8].sum(1), "1.bias": torch.tensor([-2.0])})
    >>> _ = torch.onnx.export(network, (images[:1],), "by-gender.onnx", verbose=False)
    >>> question = {"label": "smiling", "sensitive": "gender", "images": images, "mean": 0}
    >>> result = cuvbench.repair(table, model="by-gender.onnx", out="repaired", **question)
    >>> result.repair.outcome, result.repair.worst.before, result.repair.worst.after
    ('better', 0.0, 1.0)
    """
    options["data"] = data
    inputs = _files_in([data, options.get("model")])
    if isinstance(out := options.get("out"), str | PathLike):  # first, lest a refused option leave a model standing
        mark_outdated(Path(out).expanduser(), KIND, inputs)
    spec = RepairSpec.parse(options)
    folder, gate = Path(spec.out or "").expanduser(), Gate.parse(spec.max, spec.min)
    check_out(folder, KIND, writes=[MODEL, *output.FILES, output.PREDICTIONS], inputs=inputs)
    if limit := next(filter(needs_edits, (*spec.max, *spec.min)), None):
        raise InputError(
            f"A repair cannot check {limit}, since no edits may judge a model that learned from them. Leave that limit "
            "out, and afterwards audit model.onnx with other edits."
        )
    require("onnx", extra="onnx")

    notes = list[str]()
    (table,) = recode([read_table(data, sheet=spec.sheet)], spec.missing, spec.blank, notes)
    if asks_for_skin_tone(list(spec.sensitive), [table]):
        table, readings = with_measured_skin_tone(table, np.arange(len(table)), Location(len(table), spec))
        notes += readings
    with TemporaryDirectory() as scratch:
        file, device = Path(scratch, MODEL), choose_device(spec.device)
        with progress_bars(True) as progress, running(Runtime(device, spec.seed, progress, notify=notes.append)):
            splits = Splits.draw(table, spec)
            for own in gate.limits:
                own.groupings(splits.test.rows)  # a mistyped column is refused before any model runs
            refitted = refit(spec, splits, gate, file)
        examined = examine(spec.of_audit("test", file, data=splits.table, sheet=None, missing=None, blank=None))
        result = examined.result
        result.notes = list(dict.fromkeys([*notes, *splits.notes, *refitted.notes, *result.notes]))
        result.repair = record_of(result, spec, splits, refitted)
        conclude(result)
        result.passed = result.passed and result.repair.outcome == "better"
        earlier = [] if result.repair.outcome == "better" else folder.glob(f"{MODEL}.outdated*")
        with rebuilding(folder, KIND, AUDIT_FORMAT, inputs=[*inputs, *earlier]) as draft:
            examined.write(draft)
            if result.repair.outcome == "better":
                (draft / MODEL).write_bytes(file.read_bytes())
    return result


def _files_in(given: Any) -> list[Path]:
    """The paths among options that have not been checked yet."""
    if isinstance(given, str | PathLike):
        return [Path(given)]
    parts = given.values() if isinstance(given, dict) else given if isinstance(given, list | tuple) else ()
    return [path for part in parts for path in _files_in(part)]

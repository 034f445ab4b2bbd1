"""The command that would repair an audited model, for its report to show."""

import shlex
from pathlib import Path

from cuvbench.auditing.models.model import Model
from cuvbench.auditing.options import as_list, flag
from cuvbench.auditing.spec import AuditSpec
from cuvbench.core.metric_registry import METRICS
from cuvbench.repairing.spec import SHARED_WITH_AUDITS

_OUT = "repaired"
_OF_EDITS = ("generator", "attribute", "swap")  # left out, so that they can still judge the repaired model
_NAMING_FILES = {"data", "image_root", "where", "cache"}
_OF_THE_AUDIT_ALONE = ("model", "out", "sample", "half", *_OF_EDITS)


def needs_edits(limit: str) -> bool:
    """Whether a limit such as `gender:cf_effect=0.05` is measured on edited images."""
    name = limit.rpartition("=")[0].rpartition(":")[2].strip().lower()
    return name in ("f_avg", "f_max") or (name in METRICS and METRICS[name].scope in ("pairs", "swaps"))


def repair_command(spec: AuditSpec, model: Model, source: object) -> str | None:
    """None if it cannot be repaired, or if it or its data were given in a way that no command line can repeat."""
    typed = all(isinstance(own, str | Path) for own in (spec.data, source)) and spec.images is None
    if not (typed and spec.label and model.has_graph) or spec.join is not None or spec.preprocess:
        return None
    from cuvbench.repairing.first_model import why_not_repairable

    if why_not_repairable(model):
        return None
    given = {name: spec.given[name] for name in SHARED_WITH_AUDITS if name in spec.given}
    options = {name: value for name, value in given.items() if name not in _OF_THE_AUDIT_ALONE}
    options |= {
        bound: [one for one in options[bound] if not needs_edits(one)] for bound in options.keys() & {"max", "min"}
    }
    if spec.swap and not spec.sensitive:
        options["swap"] = spec.swap
    elif not spec.crop:
        options.pop("box_columns", None)
    if spec.no_images:  # which keeps the names of files and folders off the page
        options |= {name: name.upper() for name in options.keys() & _NAMING_FILES}
    words = ["cuvbench", "repair", "--model", str(source)]
    for name, value in options.items():
        words += _typed(name, value)
    was_repaired = Path(str(source)).resolve().is_relative_to(Path(_OUT).resolve())
    return shlex.join([*words, "--out", f"{_OUT}-again" if was_repaired else _OUT])


def _typed(name: str, value: object) -> list[str]:
    if value is True:
        return [flag(name)]
    texts = ["=".join(one) if isinstance(one, tuple) else str(one) for one in as_list(value)]
    if not AuditSpec.__dataclass_fields__[name].metadata.get("repeated"):
        texts = [",".join(texts)]
    return [word for text in texts for word in (flag(name), text)]

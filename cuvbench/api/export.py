"""Write a data set out as image files and a table."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cuvbench.bench.datasets import DATASETS
from cuvbench.bench.datasets.base import Dataset, Simulation, export_names
from cuvbench.core.errors import InputError
from cuvbench.core.folders import check_out, rebuilding
from cuvbench.core.images import write_png
from cuvbench.core.tables import write_table

_KIND = "export"


def export(
    dataset: str | Dataset,
    *,
    out: str | Path,
    seed: int = 0,
    data: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
) -> Path:
    """Write a data set's images as PNG, as a run with this seed sees them, and return the path of `metadata.csv`.

    `dataset` is a built-in name, `my_module:MyClass` or a `Dataset`, and `data` the folder of one that is not included.
    """
    out = Path(out).expanduser()
    if seed < 0:
        raise InputError(f"--seed must be 0 or more, not {seed}.")
    source = _configure(dataset, dict(options or {}, **({"path": data} if data else {})))
    check_out(out, _KIND, reading=getattr(source, "path", None))
    loaded = source.load(seed)
    names = export_names(loaded)
    # A simulation's other columns hold its latent causes and noise, which no generator may see.
    observed = loaded.attributes if isinstance(source, Simulation) else loaded.table.columns
    table = loaded.table.assign(file_name=names)[list(dict.fromkeys(["file_name", "split", *observed]))]

    with rebuilding(out, _KIND) as draft:
        for name, image in zip(names, loaded.images, strict=True):
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            write_png(image, draft / name)
        write_table(table, draft / "metadata.csv")
    return out / "metadata.csv"


def _configure(dataset: str | Dataset, options: Mapping[str, Any]) -> Dataset:
    if isinstance(dataset, Dataset):
        return dataset.parse({**dict(dataset), **options}, owner="the options") if options else dataset
    if "path" in options and "path" not in DATASETS[dataset].model_fields:
        raise InputError(f"The dataset '{dataset}' reads no files. Leave out --data.")
    return DATASETS[dataset].parse(options, owner=f"the options of {dataset}")

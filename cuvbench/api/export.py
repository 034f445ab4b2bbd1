"""Write a data set out as image files and a table."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cuvbench.bench.datasets import DATASETS
from cuvbench.bench.datasets.base import Dataset, Simulation
from cuvbench.bench.datasets.naming import export_names
from cuvbench.core.errors import InputError
from cuvbench.core.folders import check_out, claim_out
from cuvbench.core.images import write_png
from cuvbench.core.tables import write_table

_KIND = "export"
_WRITTEN = ".images"  # lists the images written, so that the next export removes those and no others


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
    check_out(out, _KIND)
    source = _configure(dataset, dict(options or {}, **({"path": data} if data else {})))
    if (path := getattr(source, "path", None)) and Path(path).resolve().is_relative_to(out.resolve()):
        raise InputError(f"{out} holds the data that is to be exported. Give --out another folder.")
    loaded = source.load(seed)
    names = export_names(loaded)
    # A simulation's other columns hold its latent causes and noise, which no generator may see.
    observed = loaded.attributes if isinstance(source, Simulation) else loaded.table.columns
    table = loaded.table.assign(file_name=names)[list(dict.fromkeys(["file_name", "split", *observed]))]

    claim_out(out, _KIND)
    _remove_earlier(out)
    (out / _WRITTEN).write_text("\n".join(names), encoding="utf-8")
    for name, image in zip(names, loaded.images, strict=True):
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        write_png(image, out / name)
    write_table(table, out / "metadata.csv")  # last, so that a folder with a table is whole
    return out / "metadata.csv"


def _configure(dataset: str | Dataset, options: Mapping[str, Any]) -> Dataset:
    if isinstance(dataset, Dataset):
        return dataset.parse({**dict(dataset), **options}, owner="the options") if options else dataset
    if "path" in options and "path" not in DATASETS[dataset].model_fields:
        raise InputError(f"The dataset '{dataset}' reads no files. Leave out --data.")
    return DATASETS[dataset].parse(options, owner=f"the options of {dataset}")


def _remove_earlier(out: Path) -> None:
    written = (out / _WRITTEN).read_text(encoding="utf-8").split("\n") if (out / _WRITTEN).is_file() else []
    for path in (out / name for name in ("metadata.csv", *written)):
        if path.is_file() and path.parent.resolve().is_relative_to(out.resolve()):
            path.unlink()

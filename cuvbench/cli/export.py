from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import cuvbench


def command(
    dataset: Annotated[str, Argument(help="A name from `cuvbench list`, or my_module:MyClass.")],
    out: Annotated[Path, Option(help="A new or empty folder, or one that holds an earlier export.")],
    seed: Annotated[int, Option(help="Draws the training images of a synthetic data set.")] = 0,
    data: Annotated[Path | None, Option(help="The folder of a data set that is not included, such as celeba.")] = None,
) -> None:
    """Write a data set as PNG files and a metadata.csv."""
    print(f"Wrote {cuvbench.export(dataset, out=out, seed=seed, data=data)}")

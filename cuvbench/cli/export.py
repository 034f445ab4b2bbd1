from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import cuvbench


def command(
    source: Annotated[str, Argument(help="A data set from `cuvbench list`, or the folder of a run or a classifier.")],
    out: Annotated[Path, Option(help="For a data set, a new or empty folder. For a classifier, a file NAME.onnx.")],
    seed: Annotated[int | None, Option(help="Draws a synthetic data set, or chooses among a run's seeds.")] = None,
    data: Annotated[Path | None, Option(help="The folder of a data set that is not included, such as celeba.")] = None,
    method: Annotated[str | None, Option(help="Which of a run's classifiers to write.")] = None,
    trust: Annotated[bool, Option("--trust", help="Load a classifier whose network is a class of your own.")] = False,
) -> None:
    """Write a data set as PNG files and a metadata.csv, or a trained classifier as ONNX."""
    print(f"Wrote {cuvbench.export(source, out=out, seed=seed, data=data, method=method, trust=trust)}")

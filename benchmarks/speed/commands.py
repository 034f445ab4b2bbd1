"""Each command on a small and a large input, from a shell and from Python: `python -m benchmarks.speed.commands DIR`.

The large folder has ten times the images of the data set `faces`. Python's time is that of the call in this process,
which has imported the libraries already. `run` and `fit` train briefly, so that their times show the cost of the data.
"""

import io
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomli_w

import cuvbench
from benchmarks.publish import PUBLISHED
from cuvbench.bench.datasets.faces import BiasedFaces

Call = tuple[str, str, list[str], dict[str, Any]]
"""A title, the command, its arguments and its options."""
_FACES = {"label": "smiling>0.5", "sensitive": "color>0.5"}
_SIZES = {"small": (1000, 1000, "morphomnist"), "large": (1_000_000, 100_000, "biased")}  # rows, images, a run
_FIT = {
    "attributes": "eyes,color,smiling",
    "balance": list(_FACES.values()),
    "options": ["updates=600", "flow_updates=100", "learning_rate=0.006", "finish=0"],
    "probe_updates": 1500,
}


def write_inputs() -> None:
    for size, (rows, images, _) in _SIZES.items():
        rng = np.random.default_rng(0)
        label = rng.integers(2, size=rows)
        scores = {name: (0.3 * label + 0.7 * rng.random(rows)).round(4) for name in ("old", "new")}
        others = {name: rng.choice(list("abcd"), rows) for name in ("group", "site", "camera")}
        pd.DataFrame({"label": label, **scores, **others}).to_csv(f"{size}.csv", index=False)
        table = cuvbench.export(
            BiasedFaces(train=images * 7 // 10, validation=images // 10, test=images // 5), out=size
        )
        pd.read_csv(table).assign(x0=6, y0=6, x1=26, y1=26).to_csv(table, index=False)
        spec = {"dataset": size, **_FACES, "seeds": 2, "classifiers": ["baseline"], "judge": "none"}
        Path(f"{size}.toml").write_text(tomli_w.dumps(spec | {"options": {"classifiers": {"updates": 200}}}))


def calls(size: str) -> Iterator[Call]:
    """Later ones read what the first three wrote from the shell."""
    rows, images, run = _SIZES[size]
    table = {"data": f"{size}.csv", "label": "label", "sensitive": "group", "prediction": "old>0.5"}
    both = {"prediction": ["old>0.5", "new>0.5"], "score": ["old", "new"], "sensitive": ["group", "site"]}
    model, generator = {"data": size, "model": f"from_shell/{size}.onnx", **_FACES}, f"from_shell/{size}-generator"
    chosen = {"method": "baseline", "seed": 0, "out": f"{size}.onnx"}
    yield f"run on {images:,} images", "run", [f"{size}.toml"], {"out": f"{size}-run"}
    yield "export a classifier", "export", [f"from_shell/{size}-run"], chosen
    yield f"fit on {images:,} images", "fit", [], {"data": size, **_FIT, "out": f"{size}-generator"}
    yield f"audit {rows:,} rows", "audit", [], table
    yield "  with two models, scores and two columns", "audit", [], table | both
    yield "  with --explore", "audit", [], table | {"explore": True}
    yield f"audit a model on {images // 5:,} images", "audit", [], model
    yield "  with --explore", "audit", [], model | {"explore": True}
    yield "  with --generator", "audit", [], model | {"generator": generator}
    yield "  with --swap box", "audit", [], model | {"swap": "box", "box_columns": "x0,y0,x1,y1"}
    yield f"repair on {images:,} images", "repair", [], model
    yield f"edit {images:,} images", "edit", [generator], {"data": size, "do": "smiling=0.9"}
    yield f"report on {run}", "report", [str(PUBLISHED / run)], {}
    yield "export a data set", "export", ["faces" if size == "small" else "faces-biased"], {}


def from_shell(command: str, arguments: list[str], options: dict[str, Any]) -> None:
    words = [str(Path(sys.executable).with_name("cuvbench")), command, *arguments]
    for key, given in options.items():
        flag = "--option" if key == "options" else f"--{key.replace('_', '-')}"
        for value in given if isinstance(given, list) else [given]:
            words += [flag] if value is True else [flag, str(value)]
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode not in (0, 1):  # a repair that is not shown to be better ends with 1
        raise RuntimeError(done.stderr)


def from_python(command: str, arguments: list[str], options: dict[str, Any]) -> None:
    with redirect_stderr(io.StringIO()):
        getattr(cuvbench, command)(*arguments, **options)


def main(folder: Path) -> None:
    folder.mkdir()
    os.chdir(folder)
    write_inputs()
    for number, (title, command, arguments, options) in enumerate(call for size in _SIZES for call in calls(size)):
        print(f"{title:45}", end="")
        for way in (from_shell, from_python):
            os.environ["CUVBENCH_CACHE"] = str(Path(way.__name__, f"cache-{number}").absolute())
            start = time.perf_counter()
            way(command, arguments, options | {"out": f"{way.__name__}/{options.get('out', number)}"})
            print(f"{time.perf_counter() - start:7.1f} s {way.__name__}", end="")
        print(flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""`cuvbench.fit`: a counterfactual generator for one's own images."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from torch import Tensor

from cuvbench.bench.data import SplitData
from cuvbench.bench.datasets.aligned import load_faces
from cuvbench.bench.datasets.folder import Folder
from cuvbench.bench.fitting import fit_and_score, leaving_a_core
from cuvbench.core.causal import parse_graph
from cuvbench.core.columns import read_attributes
from cuvbench.core.errors import InputError, TrainingError
from cuvbench.core.folders import check_out, rebuilding
from cuvbench.core.images.fingerprints import Fingerprints
from cuvbench.core.options import assignments
from cuvbench.core.progress import progress_bars
from cuvbench.core.results.run import GENERATOR_FORMAT, GeneratorCard
from cuvbench.core.runtime import Runtime, choose_device, running
from cuvbench.core.selection import Selection
from cuvbench.core.tables import read_table
from cuvbench.evaluation.probe import WEIGHTS, ProbeOptions
from cuvbench.generators import GENERATORS
from cuvbench.generators.stored import CARD, GRAPH, save_card
from cuvbench.reports.generator import write_generator_page


def fit(
    data: str | Path | pd.DataFrame,
    *,
    attributes: str | Sequence[str],
    out: str | Path,
    graph: str | None = None,
    method: str = "cuvgan",
    seed: int = 0,
    balance: Sequence[str] = (),
    options: Mapping[str, Any] | str | Sequence[str] | None = None,
    probe_updates: int | None = None,
    images: Tensor | None = None,
    size: int | tuple[int, int] | None = None,
    faces: bool = False,
    cluster: str | None = None,
    sheet: str | None = None,
    image_column: str | None = None,
    image_root: str | Path | None = None,
    box_columns: str | None = None,
    no_images: bool = False,
    device: str = "auto",
    progress: bool = True,
) -> GeneratorCard:
    """Fit a generator, check it on images that it did not train on, and store it in `out` with a page about it.

    `data` names the image files, unless `images` holds one for each of its rows: uint8, N×C×H×W. `balance` lists SELs
    whose cells are drawn equally often, which undoes a selection that tied them together. `options` are the method's.
    With `faces`, it is fitted to the faces in the images, and `edit` and `audit` then find the faces too.
    `no_images` leaves the pictures out of the folder and its page.
    A generator that failed raises `TrainingError`: its page is written, and its weights are not.

    >>> table = pd.DataFrame({"brightness": np.linspace(50, 200, 200)})
    >>> images = torch.tensor(table.brightness).byte().view(-1, 1, 1, 1).repeat(1, 1, 8, 8)
    >>> brief = {"options": {"updates": 60, "flow_updates": 10, "width": 8}, "probe_updates": 40, "progress": False}
    >>> card = cuvbench.fit(table, images=images, attributes="brightness", out="generator", **brief)
    >>> card.method, list(card.attributes)
    ('cuvgan', ['brightness'])
    """
    out, table = Path(out).expanduser(), read_table(data, sheet=sheet)
    check_out(
        out, "generator", reading=table.folder, writes=[CARD, GRAPH, WEIGHTS, "weights.safetensors", "report.html"]
    )
    typed = [name.strip() for name in (attributes.split(",") if isinstance(attributes, str) else attributes)]
    if not (names := [name for name in typed if name]):
        raise InputError("Name at least one column with --attributes.")
    if seed < 0:
        raise InputError(f"--seed must be 0 or more, not {seed}.")
    _, schema = read_attributes(table, names)
    parse_graph(graph or "", list(schema))
    if graph is not None and "graph" not in GENERATORS[method].model_fields:
        raise InputError(f"The method '{method}' has no causal model, so it takes no --graph.")
    settings = {**assignments(options or {}, "--option"), **({} if graph is None else {"graph": graph})}
    generator = GENERATORS[method].parse(settings, owner=f"the options of {method}")
    probing = ProbeOptions.parse(
        {"updates": probe_updates} if probe_updates is not None else {}, owner="--probe-updates"
    )
    selections = [Selection.parse(text, table) for text in ([balance] if isinstance(balance, str) else balance)]
    reading = {
        "size": size,
        "cluster": cluster,
        "image_column": image_column,
        "image_root": image_root,
        "box_columns": box_columns,
    }
    folder = Folder.parse({"path": ".", "attributes": names, "test_share": 0, **reading}, owner="the options")

    with progress_bars(progress) as bars, running(Runtime(choose_device(device), seed, bars)), leaving_a_core():
        if faces:
            loaded, trained_on = load_faces(folder, table, images)
        else:
            loaded = folder.load_table(table) if images is None else folder.load_tensor(table, images)
        observations = SplitData(loaded, names)
        cells = [selection.groups(observations.table) for selection in selections]
        usable = (out / CARD).is_file()
        with rebuilding(out, "generator", GENERATOR_FORMAT) as draft:
            card = fit_and_score(generator, method, observations, cells, probing, draft, pictures=not no_images)
            card.faces = faces
            (trained_on if faces else Fingerprints.of(observations.samples("train").images)).save(draft)
            if card.failure and usable and not GeneratorCard.model_validate_json((out / CARD).read_bytes()).failure:
                raise TrainingError(f"The generator failed. {card.failure} The earlier one in {out} is kept.")
            save_card(card, draft)
            write_generator_page(card, draft)
    if card.failure:
        raise TrainingError(f"The generator failed. {card.failure} See {out / 'report.html'}.")
    return card

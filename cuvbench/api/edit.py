"""`cuvbench.edit`: images as they would have been."""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from torch import Tensor

from cuvbench.core.attributes import Schema, category_masks
from cuvbench.core.columns import read_value, spell_attributes
from cuvbench.core.errors import InputError, unknown
from cuvbench.core.faces.framing import describe_reasons
from cuvbench.core.folders import check_out, rebuilding
from cuvbench.core.images import ImageFiles, write_png
from cuvbench.core.images.columns import read_names
from cuvbench.core.images.names import png_names
from cuvbench.core.images.originals import Images
from cuvbench.core.options import assignments
from cuvbench.core.progress import progress_bars
from cuvbench.core.runtime import Runtime, choose_device, running
from cuvbench.core.tables import Table, read_table, write_table
from cuvbench.core.threads import ahead
from cuvbench.evaluation.editing import EditedBatch, Editing
from cuvbench.evaluation.interventions import EditPlan
from cuvbench.evaluation.sources.base import Photographs
from cuvbench.evaluation.sources.loading import load_source


def edit(
    generator: str | Path,
    *,
    data: str | Path | pd.DataFrame,
    do: Mapping[str, str | float] | str | Sequence[str],
    out: str | Path,
    hold: Sequence[str] = (),
    images: Tensor | None = None,
    sheet: str | None = None,
    image_column: str | None = None,
    image_root: str | Path | None = None,
    box_columns: str | None = None,
    trust: bool = False,
    device: str = "auto",
    progress: bool = True,
) -> pd.DataFrame:
    """Write each image as it would have been under `do`, as a PNG of its own size, and return their `metadata.csv`.

    `generator` is a fitted one's folder, or `"fairface"`. An image that cannot be edited is copied, with the reason in
    the column `not_edited`.

    Attributes in `hold` keep their values, and those that the table lacks are read from the image. `data` names the
    image files, unless `images` holds one for each of its rows: uint8, N×C×H×W. `trust` lets a generator of your
    own class import its module.

    >>> from matplotlib.cbook import get_sample_data
    >>> photos = pd.DataFrame({"file_name": [get_sample_data("grace_hopper.jpg", asfileobj=False)]})
    >>> edited = cuvbench.edit("fairface", data=photos, do={"gender": "male"}, out="edited", progress=False)
    >>> edited[["attribute", "value", "not_edited"]].to_dict("records")
    [{'attribute': 'gender', 'value': 'male', 'not_edited': ''}]
    """
    do, out, table = assignments(do, "--do"), Path(out).expanduser(), read_table(data, sheet=sheet)
    check_out(out, "edit", reading=table.folder, writes=["metadata.csv"])
    if images is None:
        files = ImageFiles.of(table, image_column=image_column, image_root=image_root, box_columns=box_columns)
        folders = {path.parent for path in files.paths if isinstance(path, Path)}
        if any(folder.resolve().is_relative_to(out.resolve()) for folder in folders):
            raise InputError(f"{out} holds images that are to be edited. Give --out another folder.")
        originals = Images(files, np.arange(len(table)), read_names(table, image_column), files.boxes)
    elif len(images) != len(table):
        raise InputError(f"There are {len(images):,} images, but the table has {len(table):,} rows.")
    else:
        originals = Images(images, np.arange(len(table)), [f"{row:06d}.png" for row in range(len(table))])

    with progress_bars(progress) as bars, running(Runtime(choose_device(device), progress=bars)):
        source, method = load_source(generator, trust=trust)
        # A ready-made generator reads from the images what a column does not tell it.
        needed = [] if source.pretraining else [table.resolve(name) for name in do if table.has(name)]
        photographs = Photographs(table, originals, needed, lambda: originals.names, originals.rows, any_range=True)
        attributes = source.open(photographs)
        schema = {**attributes.schema, **source.latents}
        values = {(own := _spelled_as(name, schema)): read_value(own, typed, schema) for name, typed in do.items()}
        if len(values) != len(do) or not do:
            raise InputError("Set at least one attribute, and each once, as in --do smiling=1.")
        source.check(values)
        held = [_spelled_as(name, attributes.schema) for name in ([hold] if isinstance(hold, str) else hold)]
        if both := set(held) & set(values):
            raise InputError(f"'{min(both)}' cannot be both set and held.")
        for name in values.keys() & attributes.passed_over.keys():
            warnings.warn(f"{name} is read from the images. {attributes.passed_over[name]}", stacklevel=2)
        outside = _extrapolations(values, schema)

        first, *others = values
        plan, also = EditPlan.of(first, originals.rows, [values[first]]), {name: values[name] for name in others}
        editing = Editing(source, originals, attributes.schema, attributes.values, plan, also, held)
        # What a ready-made generator has read off people's faces is not written down.
        written = [name for name in attributes.schema if not source.pretraining or name in values]
        with rebuilding(out, "edit") as draft:
            names = _write_images(editing, draft, method)
            metadata = _metadata(table, editing, names, written, outside)
            write_table(metadata, draft / "metadata.csv")
    for sentence in describe_reasons(editing.log.reasons, category_masks(attributes.values, attributes.schema)):
        warnings.warn(f"{sentence} They were copied as they are.", stacklevel=2)
    return metadata


def _spelled_as(name: str, known: Iterable[str]) -> str:
    """A name among `known`, whatever its letter case."""
    names = list(known)
    if name in names:
        return name
    if found := [own for own in names if own.casefold() == name.casefold()]:
        return found[0]
    raise unknown("attribute", name, names)


def _extrapolations(values: Mapping[str, float], schema: Schema) -> list[str]:
    outside = [name for name, value in values.items() if not schema[name].low <= value <= schema[name].high]
    for name in outside:
        seen = f"{schema[name].low:.4g} to {schema[name].high:.4g}"
        warnings.warn(f"{name}={values[name]:g} is an extrapolation: in training it ran from {seen}.", stacklevel=3)
    return outside


def _write_images(editing: Editing, folder: Path, method: str) -> list[str]:
    """Each batch is compressed while the next is edited."""
    names = png_names(editing.images.names, ["images"] * len(editing.images))

    def write(batch: EditedBatch) -> None:
        made = editing.log[batch.part].made
        for name, original, edited, is_edited in zip(
            names[batch.part], batch.originals, batch.images, made, strict=True
        ):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if is_edited:
                write_png(edited, folder / name, edited_by=method)
            else:
                write_png(original, folder / name)

    list(ahead(write, editing.batches("editing"), threads=2))
    return names


def _metadata(
    table: Table, editing: Editing, names: list[str], written: Collection[str], outside: list[str]
) -> pd.DataFrame:
    """The table's own columns follow the new ones."""
    log, edited, known = editing.log, editing.plan.attribute, editing.known
    values = {name: np.where(log.made, log.readings.requested[name], known.get(name, np.nan)) for name in written}
    changed = spell_attributes(values, editing.schema)
    made = pd.DataFrame({"file_name": names, "source_file_name": editing.images.names})
    if edited in changed and not editing.also:  # as `--counterfactuals` reads them
        made = made.assign(attribute=edited, value=changed[edited])
    made["not_edited"] = log.reasons.astype(str)
    if outside:
        made["extrapolated"] = ", ".join(outside)
    replaced = [table.resolve(column) for column in (*made, *changed) if table.has(column)]
    kept = table.frame.drop(columns=replaced).reset_index(drop=True)
    return pd.concat([made.drop(columns=changed.columns, errors="ignore"), changed, kept], axis=1)

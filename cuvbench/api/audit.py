"""`cuvbench.audit`: a verdict on a model that was trained elsewhere."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import pandas as pd

from cuvbench.auditing import output
from cuvbench.auditing.changed import ChangedSet
from cuvbench.auditing.evidence import Evidence, read_predictions, read_subjects
from cuvbench.auditing.gate import Gate, Limits
from cuvbench.auditing.join import Join
from cuvbench.auditing.options import RowOptions
from cuvbench.auditing.recoding import recode
from cuvbench.auditing.result import assemble
from cuvbench.auditing.rows import read_rows, rows_in_split
from cuvbench.core.errors import InputError
from cuvbench.core.folders import rebuilding
from cuvbench.core.results.audit import AUDIT_FORMAT, Audit
from cuvbench.core.selection import selects_from
from cuvbench.core.tables import read_table
from cuvbench.core.tables.table import PERSON_COLUMNS, Table
from cuvbench.reports.audit.page import write_audit_page

if TYPE_CHECKING:
    from torch import Tensor

TableSource: TypeAlias = str | Path | pd.DataFrame
Texts = str | Sequence[str] | None
Assignments = Texts | Mapping[str, object]
GivenModel = str | Path | Callable[..., Any]
_LEAST_SAMPLE = 8


def audit(
    data: TableSource,
    *,
    sensitive: str | Sequence[str],
    label: str | None = None,
    prediction: Texts = None,
    score: Texts = None,
    join: TableSource | None = None,
    model: GivenModel | Sequence[GivenModel] | Mapping[str, GivenModel] | None = None,
    split: str | None = None,
    where: Texts = None,
    within: Texts = None,
    missing: Assignments = None,
    blank: Assignments = None,
    min_group: int = 0,
    matched_only: bool = False,
    cluster: str | None = None,
    no_intersections: bool = False,
    max: Limits = None,
    min: Limits = None,
    inconclusive: str = "fail",
    generator: str | Path | None = None,
    attribute: Texts | Mapping[str, str] = None,
    sample: int | None = None,
    sweeps: bool = False,
    counterfactuals: TableSource | None = None,
    changed: TableSource | None = None,
    images: "Tensor | None" = None,
    image_column: str | None = None,
    image_root: str | Path | None = None,
    box_columns: Texts = None,
    crop: bool = False,
    no_images: bool = False,
    seed: int = 0,
    out: str | Path | None = None,
    **model_options: Any,
) -> Audit:
    """Audit predictions in a table, or models on the table's images, and write the result to `out` if it is given.

    The keywords are the options of `cuvbench audit`. Beyond those: tables may be DataFrames; limits may be
    dictionaries; a model may be an `nn.Module` or a function, and several may be named in a dictionary; and `images`
    may hold one N×C×H×W image for each row of `data`, in place of files.
    """
    folder = None if out is None else Path(out).expanduser()
    inputs = [source for source in (data, join, changed, counterfactuals) if isinstance(source, str | Path)]
    models, notes = _models(model), list[str]()
    if folder:
        output.retire_earlier(folder, inputs, with_predictions=bool(models))
    gate, scores = Gate.parse(max, min, inconclusive), _texts(score, "score")
    boxes = [name.strip() for text in _texts(box_columns, "box_columns") for name in text.split(",")]
    options = RowOptions(
        label=_text(label, "label"),
        sensitive=_texts(sensitive, "sensitive"),
        predictions=list(dict.fromkeys(_texts(prediction, "prediction"))),
        split=_text(split, "split"),
        where=_texts(where, "where"),
        within=_texts(within, "within"),
        cluster=_text(cluster, "cluster"),
        intersections=not no_intersections,
        min_group=min_group,
        matched_only=matched_only,
        image_column=_text(image_column, "image_column"),
        box_columns=boxes,
    )
    needing_model = {"generator": generator, "counterfactuals": counterfactuals, "images": images, **model_options}
    _check_choices(options, bool(models), needing_model, scores)
    _check_editing(generator is not None, bool(attribute), bool(boxes), crop)
    if not isinstance(min_group, int) or not isinstance(seed, int) or min_group < 0 or seed < 0:
        raise InputError("--min-group and --seed are whole numbers, 0 or more.")
    if (sample is not None or sweeps) and generator is None:
        raise InputError("--sample and --sweeps say how much a --generator edits. Give one, or leave them out.")
    if sample is not None and (not isinstance(sample, int) or sample < _LEAST_SAMPLE):
        raise InputError(f"--sample is a number of images, at least {_LEAST_SAMPLE}.")
    if changed is not None and not options.label:
        raise InputError("--changed measures accuracy, so it needs --label.")

    given = {"data": data, "join": join, "changed": changed}
    read = {name: read_table(source) for name, source in given.items() if source is not None}
    recoded = recode(list(read.values()), _assignments(missing, "missing"), _assignments(blank, "blank"), notes)
    tables = dict(zip(read, recoded, strict=True))
    joined = Join.of(tables["data"], tables["join"], options.image_column) if "join" in tables else None
    if joined:
        named = [options.label, options.cluster, *options.sensitive, *options.where, *options.within, *boxes]
        others = [
            *filter(None, named),
            *PERSON_COLUMNS,
            *(joined.extra if generator or counterfactuals is not None else ()),
        ]
        joined.check_use([*options.predictions, *scores], others, matched_only, notes)
    inference, readings = None, list[str]()
    unmeasured = _asks_for_skin_tone([*options.sensitive, *options.within], list(tables.values()))
    if models or unmeasured:
        from cuvbench.auditing.inference import Inference, Location, with_measured_skin_tone

        location = Location(len(read["data"]), image_column, image_root, box_columns, crop, images)
        if unmeasured:
            rows = rows_in_split(tables["data"], "all" if options.where else split)
            tables["data"], readings = with_measured_skin_tone(tables["data"], rows, location)
        thorough = sweeps or any(limit.metric in ("f_avg", "f_max") for limit in gate.limits)
        inference = Inference(location, models, model_options, generator, seed, sample, thorough) if models else None
    audited = read_rows(tables["data"], options, joined, inference.seen if inference else None)
    for limit in gate.limits:
        limit.groupings(audited)  # a mistyped column is refused before any model runs
    second = ChangedSet.of(tables["changed"], audited) if "changed" in tables else None
    if inference:
        evidence = inference.gather(audited, attribute, counterfactuals, second, pictures=not no_images)
    else:
        evidence = Evidence(read_subjects(audited, scores, joined))
        if second:
            for subject in evidence.subjects:
                subject.changes = second.changes(read_predictions(subject.name, second.table, audited)[0])
    evidence.notes += notes
    evidence.readings += readings

    result = assemble(read["data"], audited, evidence, gate, seed)
    if folder:
        with rebuilding(folder, output.KIND, AUDIT_FORMAT, inputs=inputs) as draft:
            if models:
                output.write_predictions(audited, evidence.subjects, draft)
            write_audit_page(result, draft / output.PAGE)
            (draft / output.RESULT).write_text(result.model_dump_json(indent=2), encoding="utf-8")
    return result


def _asks_for_skin_tone(selections: list[str], tables: list[Table]) -> bool:
    """Whether a selection names `skin_tone`, and no table has that column."""
    measured = Table(pd.DataFrame(columns=["skin_tone"]))
    return any(
        selects_from(text, measured) and not any(selects_from(text, table) for table in tables) for text in selections
    )


def _texts(given: Texts, name: str) -> list[str]:
    texts = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given] * (given is not None)
    if not all(isinstance(text, str) for text in texts):
        raise InputError(f"{name} takes the name of a column or a selection, as text. Put the values in the table.")
    return cast(list[str], texts)


def _text(given: str | None, name: str) -> str | None:
    if len(texts := _texts(given, name)) > 1:
        raise InputError(f"{name} takes one column or selection, not a list of {len(texts):,}.")
    return texts[0] if texts else None


def _assignments(given: Assignments, name: str) -> list[str]:
    return (
        [f"{column}={value}" for column, value in given.items()] if isinstance(given, Mapping) else _texts(given, name)
    )


def _models(
    given: GivenModel | Sequence[GivenModel] | Mapping[str, GivenModel] | None,
) -> list[tuple[str | None, GivenModel]]:
    """Each model with the name that the user gave it, if any. A module may be a sequence too, so it is tested first."""
    if given is None or isinstance(given, str | Path) or callable(given):
        return [] if given is None else [(None, given)]
    if isinstance(given, Mapping):
        return list(given.items())
    return [(None, each) for each in (given if isinstance(given, Iterable) else [given])]


def _check_choices(options: RowOptions, models: bool, needing_model: Mapping[str, object], scores: list[str]) -> None:
    predictions = bool(options.predictions)
    if predictions == models:
        raise InputError("Give either --prediction, a column of a model's answers, or --model, the model itself.")
    if models and not options.label:
        raise InputError("--model needs --label, which names the classes that its outputs are matched to.")
    if not options.sensitive:
        raise InputError("Give --sensitive: the column whose groups are compared.")
    if models and scores:
        raise InputError("--score goes with --prediction. A --model gives its own scores.")
    given = [f"--{name.replace('_', '-')}" for name, value in needing_model.items() if value is not None]
    if predictions and given:
        raise InputError(f"{given[0]} is not an option of an audit of predictions. Leave it out, or give --model.")
    if {"--generator", "--counterfactuals"} <= set(given):
        raise InputError("Give either --generator or --counterfactuals.")


def _check_editing(generator: bool, renaming: bool, boxes: bool, crop: bool) -> None:
    if renaming and not generator:
        raise InputError("--attribute names an attribute of a --generator. Give one, or leave it out.")
    if crop and not boxes:
        raise InputError("--crop needs --box-columns.")
    if boxes and not (generator or crop):
        raise InputError("--box-columns says what a --generator edits. To give the model only the box, add --crop.")

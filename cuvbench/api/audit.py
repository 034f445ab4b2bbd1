"""`cuvbench.audit`: a verdict on a model that was trained elsewhere."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from cuvbench.auditing import output
from cuvbench.auditing.changed import ChangedSet
from cuvbench.auditing.evidence import Evidence, read_predictions, read_subjects
from cuvbench.auditing.gate import Gate, Limits
from cuvbench.auditing.join import Join
from cuvbench.auditing.result import assemble
from cuvbench.auditing.rows import read_rows
from cuvbench.core.errors import InputError
from cuvbench.core.folders import replacing
from cuvbench.core.results.audit import Audit
from cuvbench.core.tables import read_table
from cuvbench.reports.audit.page import write_audit_page

if TYPE_CHECKING:
    from torch import Tensor

TableSource: TypeAlias = str | Path | pd.DataFrame
Texts = str | Sequence[str] | None
GivenModel = str | Path | Callable[..., Any]


def audit(
    data: TableSource,
    *,
    label: str,
    sensitive: str | Sequence[str],
    prediction: Texts = None,
    score: Texts = None,
    join: TableSource | None = None,
    model: GivenModel | Sequence[GivenModel] | Mapping[str, GivenModel] | None = None,
    split: str | None = None,
    where: Texts = None,
    cluster: str | None = None,
    no_intersections: bool = False,
    max: Limits = None,
    min: Limits = None,
    inconclusive: str = "fail",
    generator: str | Path | None = None,
    attribute: Texts | Mapping[str, str] = None,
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
    with output.superseding(folder, (data, join, changed, counterfactuals)):
        gate = Gate.parse(max, min, inconclusive)
        predictions, models = list(dict.fromkeys(_texts(prediction))), _models(model)
        needing_model = {"generator": generator, "counterfactuals": counterfactuals, "images": images, **model_options}
        _check_choices(bool(predictions), bool(models), needing_model, _texts(sensitive), _texts(score))
        _check_editing(generator is not None, bool(attribute), bool(box_columns), crop)
        whole = read_table(data)
        joined = None if join is None else Join.of(whole, read_table(join), image_column)
        audited = read_rows(
            whole,
            label=label,
            sensitive=_texts(sensitive),
            split=split,
            where=_texts(where),
            cluster=cluster,
            intersections=not no_intersections,
            join=joined,
            image_column=image_column,
        )
        for limit in gate.limits:
            limit.groupings(audited.groupings)  # a mistyped column is refused before any model runs
        second = None if changed is None else ChangedSet.of(read_table(changed), audited)
        if models:
            from cuvbench.auditing.inference import Location, gather_evidence

            evidence = gather_evidence(
                audited,
                Location(image_column, image_root, box_columns, crop, images),
                models,
                model_options,
                generator=generator,
                renaming=attribute,
                counterfactuals=counterfactuals,
                changed=second,
                pictures=not no_images,
                seed=seed,
            )
        else:
            evidence = Evidence(read_subjects(audited, predictions, _texts(score), joined))
            if second:
                for subject in evidence.subjects:
                    subject.changes = second.changes(read_predictions(subject.name, second.table, audited.label)[0])

        result = assemble(whole, audited, evidence, gate, seed)
        if folder:
            output.claim(folder)
            if models:
                output.write_predictions(audited, evidence.subjects, image_column, folder)
            write_audit_page(result, folder / output.PAGE)
            with replacing(folder / output.RESULT) as draft:
                draft.write_text(result.model_dump_json(indent=2), encoding="utf-8")
    return result


def _texts(given: Texts) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


def _models(
    given: GivenModel | Sequence[GivenModel] | Mapping[str, GivenModel] | None,
) -> list[tuple[str | None, GivenModel]]:
    """Each model with the name that the user gave it, if any. A module may be a sequence too, so it is tested first."""
    if given is None or isinstance(given, str | Path) or callable(given):
        return [] if given is None else [(None, given)]
    return list(given.items()) if isinstance(given, Mapping) else [(None, each) for each in given]


def _check_choices(
    predictions: bool, models: bool, needing_model: Mapping[str, object], sensitive: list[str], scores: list[str]
) -> None:
    if predictions == models:
        raise InputError("Give either --prediction, a column of a model's answers, or --model, the model itself.")
    if not sensitive:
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

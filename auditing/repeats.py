"""Rows that are not independent: those that name one image twice, and the images of one person."""

import numpy as np
import pandas as pd

from cuvbench.auditing.pairs import pair_columns, read_pairs
from cuvbench.auditing.spec import AuditSpec
from cuvbench.core.errors import InputError
from cuvbench.core.selection import MAX_GROUPS, Selection
from cuvbench.core.tables.cells import as_text
from cuvbench.core.tables.table import Table
from cuvbench.evaluation.tally import Integers, Mask


def find_repeats(table: Table, options: AuditSpec) -> Mask:
    """The rows that say again what an earlier row said of the same image. Rows that contradict it are refused."""
    column = table.file_column(options.image_column)
    several = options.person and table.has(options.person) and table.resolve(options.person) == column
    if column is None or several or pair_columns(table, options.cluster):
        return np.zeros(len(table), bool)
    image = pd.concat([table.text(name) for name in (column, *options.box_columns)], axis=1)
    if not (again := image.duplicated().to_numpy() & image[column].notna().to_numpy()).any():
        return again
    images = image.groupby(list(image), dropna=False, sort=False).ngroup().to_numpy()
    first = np.unique(images, return_index=True)[1][images]
    if not options.image_column and (likelier := table.likelier_file_column()):
        names = pd.factorize(table.text(likelier))[0]
        if (names != names[first]).any():
            raise InputError(
                f"Column '{column}' was taken for the images' paths, but its values repeat, and the image files are "
                f"in '{likelier}'. Give --image-column \"{likelier}\"."
            )
    for text in (*options.prediction, *options.label, *options.sensitive, *options.within):
        selection = Selection.parse(text, table)
        codes = selection.code(table.frame[selection.column])
        if (differing := again & (codes != codes[first])).any():
            same = images == images[differing.argmax()]
            raise InputError(
                f"The image {table.text(column)[same].iloc[0]} has different values of '{selection.column}' in "
                f"{table.locate(same)}. {_parting_advice(table, images)}If the rows are different things in one image, "
                f"such as faces, give --cluster {column}. If '{column}' does not name the images, give --image-column."
            )
    return again


def _parting_advice(table: Table, images: Integers) -> str:
    """Name the column with the fewest values that tells an image's rows apart, such as that of a model."""
    codes = {name: pd.factorize(as_text(cells), use_na_sentinel=False) for name, cells in table.frame.items()}
    parting = [
        name for name, (own, values) in codes.items() if not pd.Series(images * len(values) + own).duplicated().any()
    ]
    if not parting or len(codes[name := min(parting, key=lambda name: len(codes[name][1]))][1]) > MAX_GROUPS:
        return "Keep one row for each image. "
    return f"Column '{name}' tells them apart, so audit one at a time: --where \"{name}={codes[name][1][0]}\". "


def find_clusters(
    table: Table, options: AuditSpec, used: list[str], notes: list[str]
) -> tuple[str | None, Integers | None]:
    """Rows that are not independent: those of one person or of one file, or pairs that share a person."""
    if both := pair_columns(table, options.cluster):
        if (
            options.model
            or options.changed is not None
            or (options.may_decline and len(options.score or options.prediction) > 1)
        ):
            raise InputError(
                f"By {' and '.join(both)}, the rows are pairs of people, which are audited from a table of answers: "
                "without --model or --changed, and one at a time if they may decline. If they are no pairs, name each "
                f"row's person, as in --cluster {both[0]}, or give --cluster none."
            )
        return " and ".join(both), read_pairs(table, both, notes)
    columns = table.person_columns(options.person, used)
    for name in columns:
        if (alone := table.text(name).isna()).any():
            notes.append(f"'{name}' is empty in {table.locate(alone)}. Each of them counts as a cluster of its own.")
    if options.box_columns and (files := table.file_column(options.image_column)):
        columns = list(dict.fromkeys([*columns, files]))
    if not columns or ((clusters := table.clusters(*columns)).max() + 1 == len(table) and not options.cluster):
        return None, None
    if clusters.max() < 1:
        raise InputError(
            f"Column '{columns[0]}' has fewer than two different values. Name each row's person with --cluster, or "
            "give --cluster none."
        )
    return " and ".join(columns), clusters

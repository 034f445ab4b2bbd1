"""The images that a repair trains on, chooses on and is audited on. No person and no picture is in two of them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from cuvbench.auditing.groupings import Grouping
from cuvbench.auditing.inference.gather import training_images
from cuvbench.auditing.inference.images import Location
from cuvbench.auditing.rows import AuditedRows, read_rows
from cuvbench.bench.datasets.folder import Folder
from cuvbench.core.errors import InputError, listing
from cuvbench.core.images.fingerprints import Fingerprints
from cuvbench.core.images.originals import Images
from cuvbench.core.tables import Table
from cuvbench.evaluation.tally import Integers, Mask
from cuvbench.repairing.spec import RepairSpec

VALIDATION_SHARE, TEST_SHARE = 0.2, 0.3
_HASHED_SHAPE = (3, 32, 32)


@dataclass(frozen=True)
class SplitImages:
    rows: AuditedRows
    images: Images

    @property
    def columns(self) -> list[Grouping]:
        return [one for one in self.rows.groupings if one.selection]

    @property
    def groups(self) -> Integers:
        """Rows × sensitive columns, with -1 for no group."""
        codes = np.array([column.groups.codes for column in self.columns], np.int64)
        return np.maximum(codes.reshape(-1, len(self.rows)).T, -1)

    def empty_cells(self) -> list[str]:
        """Each label that a group lacks, in words."""
        labels, empty = self.rows.labels, []
        for column in self.columns:
            for group, inside in column.groups.masks().items():
                for label in (name for name, own in labels.masks().items() if not own[inside].any()):
                    empty.append(f"'{self.rows.label.spell(label)}' in the group '{column.spell(group)}'")
            empty += [f"in the group '{column.spell(group)}'" for group in column.absent]
        return empty


@dataclass(frozen=True)
class Splits:
    table: Table
    """All of the user's rows, with their splits."""
    train: SplitImages
    validation: SplitImages
    test: SplitImages
    used: Fingerprints
    """The images that the new model, or the first, has learned from or was chosen on."""
    notes: list[str]

    @classmethod
    def draw(cls, table: Table, spec: RepairSpec) -> Self:
        """The table's own splits are kept, and those that it lacks are drawn."""
        location, everyone = Location(len(table), spec), read_rows(table, spec.of_audit("all"))
        images, positions = location.images(everyone.table, everyone.positions), everyone.positions
        known = training_images([spec.model[0][1]], spec.generator)
        shape = known[0].shape if known else _HASHED_SHAPE
        hashes, seen = np.arange(len(table), dtype=np.uint64), np.zeros(len(table), bool)
        hashes[positions] = images.hashes(shape)
        for own in known:
            seen[positions] |= images.among(own)
        table, notes = _with_splits(table, spec, hashes, seen)
        if not known:
            notes.append(
                "If the first model was trained on any of the test images, both models look better than they are."
            )

        def part(split: str) -> SplitImages:
            rows = read_rows(table, spec.of_audit(split))
            if len(np.unique(rows.labels.codes)) < max(len(everyone.labels.names), 2):
                raise InputError(
                    f"The {len(rows):,} {split} images do not have every class of '{everyone.label.text}', and a "
                    "repair needs at least two. Add images of the rare classes."
                )
            found = SplitImages(rows, location.images(rows.table, rows.positions))
            if len(found.columns) < len(set(spec.sensitive)):
                raise InputError(
                    f"The {len(rows):,} {split} images do not have two groups of {listing(spec.sensitive)}. Add images "
                    "of the rare groups, or leave out --sensitive."
                )
            return found

        train, validation, test = map(part, ("train", "validation", "test"))
        if empty := test.empty_cells():
            raise InputError(
                f"No test image is {listing(empty, 3)}, so nothing could show what a repair does to such images. Add "
                "some, and mark them as test in a column 'split'. To leave a group out, use --where or --min-group."
            )
        used = [hashes[train.rows.positions], hashes[validation.rows.positions], *(own.hashes for own in known[:1])]
        return cls(table, train, validation, test, Fingerprints(shape, np.unique(np.concatenate(used))), notes)


def _with_splits(table: Table, spec: RepairSpec, hashes: np.ndarray, seen: Mask) -> tuple[Table, list[str]]:
    """Images that the first model or the generator has `seen` would flatter them, and so are no test images."""
    column, given, notes = table.split_column() or "split", table.splits(), []
    if seen.all():
        raise InputError("Every image was used to train the model or the generator, so none can test it. Add others.")
    if seen.any():
        notes.append(f"The model or the generator was trained on {seen.sum():,} of the images, so none of those tests.")
    if given is not None:
        tests = given == ("test" if "test" in given else "validation")
        table = table.with_column(column, np.where(seen & tests, "train", given))
        seen = seen & ~(tests & ~seen).any()  # with a test split at hand, they may be drawn for validation
    scale = len(table) / (~seen).sum()
    folder = Folder(
        path=Path(),
        cluster=next(iter(spec.cluster), None),
        stratify=(*spec.label, *spec.sensitive),
        validation_share=min(VALIDATION_SHARE * scale, 0.35),
        test_share=min(TEST_SHARE * scale, 0.5),
        split_seed=spec.seed,
    )
    names = pd.Series(np.arange(len(table))).astype(str)
    if spec.images is None and (files := table.file_column(spec.image_column)):
        names = table.text(files).fillna(names)
    rows, drawn, more = folder.split(table, names, hashes, for_training=seen)
    splits = np.full(len(table), "unused", object)
    splits[rows] = drawn
    return table.with_column(column, splits), notes + more

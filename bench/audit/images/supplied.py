"""Counterfactuals that were made elsewhere."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from torch import Tensor

from cuvbench.bench.audit.cases import Cases, Grouping
from cuvbench.bench.audit.evidence import Answers, Change, Twins
from cuvbench.bench.audit.images.panel import Panel, store
from cuvbench.bench.audit.images.pictures import Redraw
from cuvbench.bench.audit.images.source import Images
from cuvbench.bench.datasets.edits import read_edits
from cuvbench.bench.statistics.tally import Integers, Mask
from cuvbench.core.audit import Edits
from cuvbench.core.errors import InputError, listing
from cuvbench.core.images import ImageFiles, with_channels
from cuvbench.core.selection import MAX_NUMBERED_GROUPS, Selection
from cuvbench.core.tables.cells import as_numbers
from cuvbench.core.tables.levels import Levels

_AT_A_TIME = 32


class Supplied:
    def __init__(self, source: str | Path | pd.DataFrame, cases: Cases, images: Images, names: list[str]) -> None:
        self.cases, self.originals = cases, images
        self.name = "a DataFrame" if isinstance(source, pd.DataFrame) else str(source)
        self.edits = edits = read_edits(source, cases.table, names, skip_others=True)
        if not any(
            grouping.selection and grouping.selection.column in edits.attributes for grouping in cases.groupings
        ):
            raise InputError(f"The counterfactuals change {listing(set(edits.attributes))}: no sensitive column.")
        if isinstance(images.source, ImageFiles) and images.cropped:
            edits = edits.boxed_like(ImageFiles(images.source.paths, images.boxes))
        files = ImageFiles(edits.files.paths)
        self.images = Images(files, np.arange(len(edits)), [], edits.files.boxes, images.cropped)
        self.notes = [
            *edits.notes,
            "The counterfactuals were made elsewhere. Whether they change the attribute and nothing else, and whether "
            "the model was trained on images like them, was not checked.",
        ]

    def run(self, panel: Panel) -> None:
        """Have every model answer on every edit, and find the edits that are their originals over again."""
        pairs = zip(self.images.views("Counterfactuals"), self.originals.take(self.edits.sources).views(), strict=True)
        self.panel, total = panel, len(self.edits)
        self.answers: dict[str, Answers] = {}
        self.unchanged = np.zeros(total, bool)
        for start in range(0, total, _AT_A_TIME):
            part, batch = slice(start, start + _AT_A_TIME), list(islice(pairs, _AT_A_TIME))
            store(self.answers, panel.answer([edit for edit, _ in batch], self.edits.sources[part]), part, total)
            self.unchanged[part] = [_same(*pair) for pair in batch]

    def twins(self, grouping: Grouping, selection: Selection) -> tuple[Twins, Redraw] | None:
        own = (self.edits.attributes == selection.column) & (grouping.groups.codes[self.edits.sources] >= 0)
        chosen = np.flatnonzero(own)
        if selection.column == self.cases.label.column or not len(chosen):
            return None
        rows, targets = self.edits.sources[chosen], selection.code(self.edits.values.iloc[chosen])
        edits = Edits(sensitive=grouping.name, source=self.name, pairs=len(rows), withheld=self._why_void(own))
        if (lacking := (grouping.groups.codes >= 0).sum() - len(np.unique(rows))) > 0:
            self.notes.append(
                f"Images with no counterfactual of {grouping.name}, and so not in its consistency: {lacking:,}."
            )
        after = {name: Answers(each.classes[chosen], each.scores[chosen]) for name, each in self.answers.items()}
        twins = Twins(edits, rows, targets, self.panel.originals(rows), after)
        return twins, lambda pairs: self.images.take(chosen[pairs]).views()

    def changes(self) -> Iterator[Change]:
        """For each value of each attribute: the edits to it, and the edited images that have it already."""
        cases, edits = self.cases, self.edits
        for column in sorted(set(edits.attributes) - {cases.label.column}):
            if self._why_void(edited := edits.attributes == column):
                continue
            chosen = np.flatnonzero(edited)
            had, given = _bucket(cases.table.frame[column], edits.values.iloc[chosen])
            for value in np.unique(given):
                to_value = chosen[given == value]
                already = np.setdiff1d(edits.sources[chosen], edits.sources[to_value])
                already = already[had[already] == value]
                rows, kept = np.concatenate([edits.sources[to_value], already]), self.panel.originals(already)
                predictions = {
                    name: np.concatenate([answers.classes[to_value], kept[name].classes])
                    for name, answers in self.answers.items()
                }
                clusters = rows if cases.clusters is None else cases.clusters[rows]
                yield Change(column, cases.labels.codes[rows], predictions, clusters)

    def _why_void(self, edits: Mask) -> str | None:
        share = self.unchanged[edits].mean()
        return f"{share:.0%} of the counterfactuals are the same picture as their originals" if share > 0.5 else None


def _same(edit: Tensor, original: Tensor) -> bool:
    if original.shape[1:] != edit.shape[1:]:
        return False
    return bool((with_channels(original, 3).short() - with_channels(edit, 3)).abs().max() <= 2)


def _bucket(column: pd.Series, values: pd.Series) -> tuple[Integers, Integers]:
    """Code a column, and the values that edits set it to: by category, or as below and above its median."""
    levels = Levels.of(pd.concat([column, values]))
    if not levels.numeric or len(levels.names) <= MAX_NUMBERED_GROUPS:
        return levels.code(column), levels.code(values)
    had, given = as_numbers(column)[0], as_numbers(values)[0]
    return (had > np.nanmedian(had)).astype(np.int64), (given > np.nanmedian(had)).astype(np.int64)

"""Data sets of tracks, each as the folds that a forecaster is trained and tested on."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field, InstanceOf, field_validator

from cuvbench.core.errors import InputError, listing, unknown
from cuvbench.core.tables import Table, read_table, read_tables
from cuvbench.trajectories.recordings import COLUMNS, Recording
from cuvbench.trajectories.windows import TrackProtocol, count_tracks

_TRAINED = 0.8  # of a recording's frames; the rest is for validation
_MOST_SCENES = 50
_SUFFIXES = (".txt", ".csv", ".tsv", ".parquet", ".xlsx", ".jsonl", ".ndjson")
_ETH_UCY = {
    "eth": ("biwi_eth",),
    "hotel": ("biwi_hotel",),
    "univ": ("students001", "students003"),
    "zara1": ("crowds_zara01",),
    "zara2": ("crowds_zara02",),
}
_NEVER_TESTED = ("crowds_zara03", "uni_examples")


class Fold(NamedTuple):
    train: Sequence[Recording]
    validation: Sequence[Recording]
    test: Sequence[Recording]


class TrackSet(TrackProtocol, ABC):
    @abstractmethod
    def folds(self, seed: int) -> dict[str, Fold]:
        """By the name of the scene that each is tested on. The seed may redraw anything but the test recordings."""


class EthUcy(TrackSet):
    """Pedestrians in five scenes of ETH and UCY, each left out in turn. It needs --data."""

    path: Path | None = None
    """A folder that holds the eight text files, at any depth."""

    def folds(self, seed: int) -> dict[str, Fold]:
        names = [*(name for own in _ETH_UCY.values() for name in own), *_NEVER_TESTED]
        if self.path is None or not self.path.is_dir():
            raise InputError(f"eth-ucy needs --data, the folder of these files: {listing(f'{n}.txt' for n in names)}.")
        found = {path.stem.casefold(): path for path in sorted(self.path.rglob("*.[tT][xX][tT]"), reverse=True)}
        if missing := [f"{name}.txt" for name in names if name not in found]:
            scenes = [scene for scene, own in _ETH_UCY.items() if not found.keys() >= set(own)]
            needed = " and ".join(f"the scene {scene}" for scene in scenes) or "training"
            raise InputError(f"{self.path} lacks {listing(missing)}, which eth-ucy needs for {needed}.")
        read = {name: Recording.read(read_table(found[name], COLUMNS), name) for name in names}
        scenes_read = {scene: [read[name] for name in own] for scene, own in _ETH_UCY.items()}
        return _leave_one_out(scenes_read, [read[name] for name in _NEVER_TESTED])


class OwnTracks(TrackSet):
    """A table of tracks, or a folder with a file for each scene."""

    path: Path
    """The table or a folder of them, which the spec's `dataset` sets."""
    frame: InstanceOf[pd.DataFrame] | None = None
    """From Python, a DataFrame in place of the file."""
    sheet: str | None = None
    """The sheet to read, if a spreadsheet has several."""
    columns: dict[str, str] = Field(default_factory=dict)
    """The table's own names for any of `frame`, `person`, `x`, `y` and `scene`."""

    @field_validator("columns")
    @classmethod
    def _check_columns(cls, columns: dict[str, str]) -> dict[str, str]:
        if others := [name for name in columns if name not in (*COLUMNS, "scene")]:
            raise unknown("key", others[0], (*COLUMNS, "scene"))
        return columns

    def folds(self, seed: int) -> dict[str, Fold]:
        if len(tables := self._scenes()) > _MOST_SCENES:
            raise InputError(f"There are {len(tables):,} scenes, and the limit is {_MOST_SCENES}. Choose fewer.")
        scenes = {name: Recording.read(table, name, self.columns) for name, table in tables.items()}
        if any(given := [one.splits is not None for one in scenes.values()]):
            if not all(given):
                raise InputError(f"{list(scenes)[given.index(False)]} has no column 'split', and other scenes have.")
            parts = ([one.where(np.asarray(one.splits == split)) for one in scenes.values()] for split in Fold._fields)
            return {"test": Fold(*parts)}
        scored = {name: one for name, one in scenes.items() if count_tracks([one], self)}
        short = {name: Fold([], [], [one]) for name, one in scenes.items() if scored and name not in scored}
        if len(scenes := scored or scenes) > 1:
            return _leave_one_out({name: [one] for name, one in scenes.items()}) | short
        periods = ((0, 0.6), (0.6, _TRAINED), (_TRAINED, 1))
        return {name: Fold(*([one.during(*period)] for period in periods)) for name, one in scenes.items()} | short

    def _scenes(self) -> dict[str, Table]:
        if self.frame is None and self.path.is_dir():
            files = [path for path in sorted(self.path.glob("[!.]*")) if path.suffix.lower() in _SUFFIXES]
            if not files or len({path.stem for path in files}) < len(files):
                raise InputError(f"{self.path} must hold one file of tracks for each scene, each with its own name.")
            tables = read_tables({path.stem: path for path in files}, COLUMNS, self.sheet)
        else:
            tables = {self.path.stem: read_table(self.path if self.frame is None else self.frame, COLUMNS, self.sheet)}
        column = self.columns.get("scene", "scene")
        table = next(iter(tables.values()))
        if len(tables) > 1 or not (table.has(column) or "scene" in self.columns):
            return tables
        if (blank := table.text(column).isna()).any():
            raise InputError(f"'{column}' has no value in {table.locate(blank)}. Fill it in, or remove that track.")
        codes = table.clusters(column)
        firsts = table.text(column).groupby(codes).first().head(_MOST_SCENES + 1).sort_values()
        return {name: table.take(codes == code) for code, name in firsts.items()}


def _leave_one_out(scenes: Mapping[str, Sequence[Recording]], others: Sequence[Recording] = ()) -> dict[str, Fold]:
    def fold(tested: str) -> Fold:
        rest = [*(one for name, own in scenes.items() if name != tested for one in own), *others]
        return Fold(
            [one.during(0, _TRAINED) for one in rest], [one.during(_TRAINED, 1) for one in rest], scenes[tested]
        )

    return {name: fold(name) for name in scenes}

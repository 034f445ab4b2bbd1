"""Recordings cut into windows of observed and future frames, and packed into tensors of one shape."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from pydantic import Field, PositiveInt
from torch import Tensor

from cuvbench.core.errors import InputError
from cuvbench.core.options import Options
from cuvbench.trajectories.recordings import Recording

MOST_PEOPLE = 1000
_FEWEST_SLOTS = 32


class TrackProtocol(Options):
    """How recordings are cut into windows, and how many forecasts are scored.

    >>> cuvbench.TrackProtocol(predicted=8)
    TrackProtocol(observed=8, predicted=8, samples=20, least_people=2)
    """

    observed: int = Field(8, ge=2, le=100)
    """How many frames a forecaster sees."""
    predicted: int = Field(12, ge=1, le=100)
    """How many frames it predicts."""
    samples: int = Field(20, ge=1, le=100)
    """How many futures a forecaster may offer, of which the best counts."""
    least_people: PositiveInt = 2
    """A window is left out unless this many people stay for all its frames."""


class Crowd(NamedTuple):
    """All that a forecaster is given. Each of R rows has M slots, for the people of one window or of several.

    A window's people are those in its last observed frame, whether or not they stay.

    >>> history = torch.tensor([[[[0.0, 0.0], [1.0, 0.0]], [[5.0, 5.0], [5.0, 3.0]]]])
    >>> crowd = cuvbench.Crowd(history, seen=torch.ones(1, 2, 2).bool(), window=torch.tensor([[0, 0]]))
    >>> crowd.steps[0, :, -1].tolist()
    [[1.0, 0.0], [0.0, -2.0]]
    """

    history: Tensor
    """R×M×observed×2 positions. Before a person came into view, their first position stands in."""
    seen: Tensor
    """R×M×observed: whether they were in view."""
    window: Tensor
    """R×M: a number that the people of one window share. An empty slot has one of its own."""

    @property
    def steps(self) -> Tensor:
        """R×M×(observed − 1)×2."""
        return self.history.diff(dim=2)

    @property
    def together(self) -> Tensor:
        """R×M×M: who is in the same window, oneself included."""
        return self.window[:, :, None] == self.window[:, None]

    def walk(self, steps: Tensor) -> Tensor:
        """The positions that R×M×samples×predicted×2 steps lead to."""
        # As one product over frames and axes together: a CPU is slow on any work whose innermost size is 2.
        frames = steps.shape[3]
        sums = torch.kron(steps.new_ones(frames, frames).triu(), torch.eye(2, device=steps.device))
        return (steps.flatten(3) @ sums + self.history[:, :, -1:].repeat(1, 1, 1, frames)).view(steps.shape)


class Truth(NamedTuple):
    future: Tensor
    """R×M×predicted×2 positions."""
    scored: Tensor
    """R×M: who is present in every frame of the window. The others are only neighbours."""


@dataclass(frozen=True)
class Windows:
    crowd: Crowd
    truth: Truth
    weights: NDArray[np.float64]
    """How often to draw each row, so that one crowded recording does not drown the rest."""

    @classmethod
    def cut(cls, recordings: Sequence[Recording], protocol: TrackProtocol) -> Self:
        members = [_members(recording, protocol) for recording in recordings]
        slots = max([_FEWEST_SLOTS, *(len(rows) for own in members for rows in own)])
        parts = [_gather(one, _pack(own, slots), protocol) for one, own in zip(recordings, members, strict=True)]
        weights = [np.full(len(part[-1]), max(part[-1].sum(), 1) ** -0.5) for part in parts]
        history, seen, window, future, scored = (
            torch.from_numpy(np.concatenate(own)) for own in zip(*parts, strict=True)
        )
        return cls(Crowd(history, seen, window), Truth(future, scored), np.concatenate(weights))

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return (*self.crowd, *self.truth)


def count_tracks(recordings: Sequence[Recording], protocol: TrackProtocol) -> int:
    """How many are scored."""
    return sum(
        int(_stays(one, protocol)[np.concatenate([np.empty(0, int), *_members(one, protocol)])].sum())
        for one in recordings
    )


def hash_tracks(recording: Recording, protocol: TrackProtocol) -> NDArray[np.uint64]:
    """A hash of the positions of each track that fills a window. Those who stand still could be alike by chance."""
    rows = np.flatnonzero(_stays(recording, protocol))
    offsets = range(1 - protocol.observed, protocol.predicted + 1)
    places = pd.util.hash_pandas_object(pd.DataFrame(recording.positions.round(6) + 0.0), index=False).to_numpy()
    rows = rows[places[rows + offsets[0]] != places[rows + offsets[-1]]]
    return pd.util.hash_pandas_object(pd.DataFrame({at: places[rows + at] for at in offsets}), index=False).to_numpy()


def unpack(tensors: Sequence[Tensor]) -> tuple[Crowd, Truth]:
    """The inverse of `Windows.tensors`, for a batch of their rows."""
    return Crowd(*tensors[:3]), Truth(*tensors[3:])


def _members(recording: Recording, protocol: TrackProtocol) -> list[NDArray[np.int64]]:
    """For each window, the recording's rows at its last observed frame."""
    scored, order = _stays(recording, protocol), np.argsort(recording.frames, kind="stable")
    frames = np.split(order, np.flatnonzero(np.diff(recording.frames[order])) + 1)
    if (most := max(map(len, frames))) > MOST_PEOPLE:
        raise InputError(f"One frame holds {most:,} people, and the limit is {MOST_PEOPLE:,}. Split the scene.")
    return [rows for rows in frames if scored[rows].sum() >= protocol.least_people]


def _stays(recording: Recording, protocol: TrackProtocol) -> NDArray[np.bool_]:
    """Which rows have a whole history before them, and a whole future after."""
    before, after = recording.reach()
    return (before >= protocol.observed - 1) & (after >= protocol.predicted)


def _pack(windows: list[NDArray[np.int64]], slots: int) -> NDArray[np.int64]:
    """R×M rows of the recording, with −1 in empty slots. Windows that share a row are far apart in time."""
    packed = np.full((len(windows), slots), -1)
    for row, rows in zip(packed, _fill(windows, slots), strict=False):
        row[: len(rows)] = rows
    return packed[packed[:, 0] >= 0]


def _fill(windows: list[NDArray[np.int64]], slots: int) -> Iterator[list[int]]:
    """Each window joins the first of a few open rows that has room for it."""
    waiting: list[list[int]] = []
    for index in np.random.default_rng(0).permutation(len(windows)):
        if (row := next((row for row in waiting if len(row) + len(windows[index]) <= slots), None)) is None:
            waiting.append(row := [])
        row += windows[index].tolist()
        if len(waiting) > _FEWEST_SLOTS:
            yield waiting.pop(0)
    yield from waiting


def _gather(recording: Recording, rows: NDArray[np.int64], protocol: TrackProtocol) -> tuple[np.ndarray, ...]:
    filled, (before, after) = rows >= 0, (reach[rows][..., None] for reach in recording.reach())
    past, ahead = np.arange(1 - protocol.observed, 1), np.arange(1, protocol.predicted + 1)
    window = np.where(filled, np.unique(recording.frames, return_inverse=True)[1][rows], -1 - np.arange(rows.shape[1]))
    # Map coordinates are too large for float32, so each window is measured from one of its people.
    first = np.maximum.accumulate(np.where(np.diff(window, prepend=-1), np.arange(rows.shape[1]), 0), axis=1)
    origin = recording.positions[np.take_along_axis(rows, first, 1)][:, :, None]
    history, future = (
        (
            (recording.positions[rows[..., None] + offsets.clip(-before, after)] - origin) * filled[..., None, None]
        ).astype(np.float32)
        for offsets in (past, ahead)
    )
    seen = (past >= -before) & filled[..., None]
    return history, seen, window, future, _stays(recording, protocol)[rows] & filled

"""Every built-in name that a spec can use, and the options that each takes."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args, get_origin

from cuvbench.bench.components import generator_kind
from cuvbench.bench.datasets import DATASETS
from cuvbench.bench.datasets.folder import Folder
from cuvbench.bench.oracle import ORACLE
from cuvbench.bench.spec import PRESETS
from cuvbench.classifiers import METHODS
from cuvbench.classifiers.options import TrainingOptions
from cuvbench.core.errors import unknown
from cuvbench.core.options import Options
from cuvbench.evaluation.probe import ProbeOptions
from cuvbench.evaluation.sources import SOURCES
from cuvbench.generators import GENERATORS
from cuvbench.trajectories import FORECASTERS, TRACK_SETS
from cuvbench.trajectories.datasets import OwnTracks
from cuvbench.trajectories.interventions import INTERVENTIONS


@dataclass(frozen=True)
class OptionHelp:
    key: str
    default: str
    """As a spec writes it, or empty if the option has no fixed default."""
    meaning: str


@dataclass(frozen=True)
class CatalogueEntry:
    name: str
    summary: str
    options: tuple[OptionHelp, ...] = ()
    spec: str = ""
    """A preset's text."""

    @property
    def key(self) -> str:
        """The name of its table of options, which lacks a method's `+G`."""
        return self.name.removesuffix("+G")


def catalogue() -> dict[str, list[CatalogueEntry]]:
    """The entries under each heading."""
    kinds: dict[str, Mapping[str, type]] = {
        "Datasets": {name: DATASETS[name] for name in DATASETS} | {name: TRACK_SETS[name] for name in TRACK_SETS},
        "Generators": {name: generator_kind(name) for name in (*GENERATORS, ORACLE, *SOURCES)},
        "Methods": {f"{name}+G" if METHODS[name].uses_counterfactuals else name: METHODS[name] for name in METHODS},
        "Forecasters": {name: FORECASTERS[name] for name in FORECASTERS}
        | {f"F+{name}": kind for name, kind in INTERVENTIONS.items()},
        "Other options": {"classifiers": TrainingOptions, "probe": ProbeOptions, "folder": Folder, "tracks": OwnTracks},
    }
    entries = {"Presets": [_of_preset(name, path) for name, path in PRESETS.items()]}
    for heading, named in kinds.items():
        entries[heading] = [_of_class(name, kind) for name, kind in named.items()]
    return entries


def look_up(name: str) -> list[CatalogueEntry]:
    """All that goes by this name, as a preset and a data set may."""
    entries = [entry for section in catalogue().values() for entry in section]
    found = [entry for entry in entries if name in (entry.name, entry.key)]
    if not found:
        raise unknown("name", name, [entry.key for entry in entries])
    return found


def _of_preset(name: str, path: Path) -> CatalogueEntry:
    spec = path.read_text(encoding="utf-8")
    return CatalogueEntry(name, spec.splitlines()[0].removeprefix("# "), spec=spec)


def _of_class(name: str, kind: type) -> CatalogueEntry:
    summary = (kind.__doc__ or "").splitlines()[0]
    if not issubclass(kind, Options):
        return CatalogueEntry(name, summary)
    return CatalogueEntry(name, summary, tuple(_of_option(kind, key) for key in kind.model_fields))


def _of_option(kind: type[Options], key: str) -> OptionHelp:
    """A subclass that only changes a default has the meaning from its base."""
    field = kind.model_fields[key]
    inherited = [
        base.model_fields[key] for base in kind.mro() if issubclass(base, Options) and key in base.model_fields
    ]
    meaning = " ".join(next(filter(None, (one.description for one in inherited)), "").split())
    if get_origin(field.annotation) is Literal:
        meaning += f" One of {', '.join(map(json.dumps, get_args(field.annotation)))}."
    unset = field.is_required() or field.default_factory is not None or field.default is None
    return OptionHelp(key, "" if unset else json.dumps(field.default), meaning)

"""The names in a spec, resolved into configured data sets, generators and methods, with their sweeps."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, cast

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from cuvbench.bench.datasets import DATASETS
from cuvbench.bench.datasets.base import Dataset
from cuvbench.bench.datasets.folder import Folder, FolderOfFrame
from cuvbench.bench.oracle import ORACLE, Oracle
from cuvbench.bench.spec import Spec
from cuvbench.classifiers import METHODS
from cuvbench.classifiers.method import Method
from cuvbench.classifiers.options import TrainingOptions
from cuvbench.classifiers.recipe import PER_METHOD
from cuvbench.core.errors import InputError, unknown
from cuvbench.core.hub import CONFIG
from cuvbench.core.options import Options
from cuvbench.core.results.run import NO_JUDGE
from cuvbench.evaluation.probe import ProbeOptions
from cuvbench.evaluation.sources import SOURCES
from cuvbench.generators import GENERATORS
from cuvbench.trajectories import FORECASTERS, TRACK_SETS
from cuvbench.trajectories.datasets import OwnTracks, TrackSet
from cuvbench.trajectories.forecaster import Forecaster
from cuvbench.trajectories.interventions import INTERVENTIONS

MAX_SWEEP = 256
_PATHS = ("path", "image_root")


@dataclass(frozen=True)
class Sweep[T: Options]:
    """Every combination of the values that a spec lists for some options. Without lists there is one."""

    base: str
    points: list[tuple[T, dict[str, Any]]]
    """Each with the swept options' values."""

    @property
    def first(self) -> T:
        return self.points[0][0]

    @property
    def options(self) -> dict[str, Any]:
        """As plain values, with lists for the swept ones, and nothing that depends on where files lie."""
        swept = {key: list(dict.fromkeys(str(values[key]) for _, values in self.points)) for key in self.points[0][1]}
        return self.first.model_dump(mode="json", exclude=set(_PATHS), exclude_none=True) | swept


class Components:
    """Options go by name. A table with `like = "pair"` makes a new name: a variant, which starts from that one's."""

    def __init__(self, spec: Spec, folder: Path) -> None:
        self.spec, self.folder = spec, folder
        self._asked: set[str] = set()
        self._shared_keys: set[str] = set()

    def datasets(self, data: Path | pd.DataFrame | None) -> Sweep[Dataset]:
        spec = self.spec
        options: dict[str, Any]
        if spec.dataset in TRACK_SETS:
            raise InputError(
                f"'{spec.dataset}' holds tracks, not images. Name forecasters, as in forecasters = [\"mlp\"]."
            )
        stratify = spec.selections
        if isinstance(data, pd.DataFrame):
            name, kind = "folder", cast(type[Dataset], FolderOfFrame)
            options, data = {"path": Path.cwd(), "frame": data, "stratify": stratify}, None
        elif spec.dataset in DATASETS or (":" in spec.dataset and not (self.folder / spec.dataset).exists()):
            name, kind, options = spec.dataset, DATASETS[spec.dataset], {}
        elif data or (self.folder / Path(spec.dataset).expanduser()).exists():
            name, kind = "folder", Folder
            options = {"path": spec.dataset, "stratify": stratify}
        elif "/" in spec.dataset or Path(spec.dataset).suffix:
            raise InputError(
                f"The dataset {self.folder / spec.dataset} does not exist. Its path is relative to the spec."
            )
        else:
            raise InputError(f"{unknown('dataset', spec.dataset, DATASETS)} Or give the path of your own.")
        for key, value, given in (("path", data and data.absolute(), "--data"), ("cluster", spec.cluster, "cluster")):
            if value and key not in kind.model_fields:
                raise InputError(f"The dataset '{name}' takes no {given}. Leave it out.")
        if issubclass(kind, Folder) and kind.model_fields["size"].default is None:
            options["size"] = self.training().first.image_size
        options |= self._table(name) | ({"path": data.absolute()} if data else {})
        options |= {"cluster": spec.cluster} if spec.cluster else {}
        options |= {"attributes": spec.attributes} if spec.attributes and "attributes" in kind.model_fields else {}
        return self._sweep(name, kind, options, name)

    def track_sets(self, data: Path | pd.DataFrame | None) -> Sweep[TrackSet]:
        given, options = self.spec.dataset, dict[str, Any]()
        if isinstance(data, pd.DataFrame):
            return self._sweep("tracks", OwnTracks, self._table("tracks") | {"path": "tracks", "frame": data}, "tracks")
        if given in TRACK_SETS:
            name, kind = given, TRACK_SETS[given]
        elif data or (self.folder / Path(given).expanduser()).exists():
            name, kind, options = "tracks", OwnTracks, {"path": given}
        else:
            raise InputError(f"{unknown('data set of tracks', given, TRACK_SETS)} Or give the path of your own.")
        if data and "path" not in kind.model_fields:
            raise InputError(f"The dataset '{name}' takes no --data. Leave it out.")
        return self._sweep(name, kind, options | self._table(name) | ({"path": data.absolute()} if data else {}), name)

    def forecaster(self, name: str) -> tuple[Sweep[Forecaster], str | None]:
        """A forecaster, and the intervention that follows the `+` in its name. It has the options of its base."""
        own, plus, intervention = name.partition("+")
        base, options = self._resolve(own)
        kind = FORECASTERS[base]
        if plus and intervention not in INTERVENTIONS:
            raise InputError(f"In '{name}': {unknown('intervention', intervention, INTERVENTIONS)}")
        if plus and not kind.learns:
            raise InputError(f"In '{name}': {own} learns nothing, so it takes no intervention. Write '{own}'.")
        return self._sweep(base, kind, self._shared("forecasters", kind) | options, own), intervention or None

    def generator(self, name: str, graph: str | None = None) -> Sweep[Any]:
        base, own = self._resolve(name)
        kind = generator_kind(base)
        given = {"graph": graph} if graph is not None and "graph" in kind.model_fields else {}
        return self._sweep(base, kind, given | self._shared("generators", kind) | own, name)

    def method(self, name: str) -> tuple[Sweep[Method], str | None]:
        """A classifier's method, and the generator that follows the `+` in its name."""
        method, plus, generator = name.partition("+")
        base, options = self._of_method(name)
        kind = METHODS[base]
        if plus and not kind.uses_counterfactuals:
            raise InputError(f"In '{name}': the method uses no counterfactuals. Write '{method}'.")
        if kind.uses_counterfactuals and not plus:
            raise InputError(
                f"In '{name}': the method uses counterfactuals. Name a generator, as in '{method}+cuvgan'."
            )
        shared = TrainingOptions.model_fields.keys() - kind.model_fields.keys()
        if strange := options.keys() - kind.model_fields.keys() - shared:
            raise InputError(
                f"In [options.{name}]: {unknown('key', min(strange), [*kind.model_fields, *sorted(shared)])}"
            )
        if method != "baseline" and (
            unequal := (shared - PER_METHOD) & (self._table(method) | self._table(name)).keys()
        ):
            raise InputError(
                f"In [options.{name}]: every classifier gets the same {min(unequal)}. Set it in [options.classifiers]."
            )
        own = {key: value for key, value in options.items() if key not in shared}
        return self._sweep(base, kind, own, name), generator or None

    def optimiser(self, name: str) -> dict[str, Any]:
        """The optimiser's settings that are given for this classifier alone."""
        base, options = self._of_method(name)
        return {key: options[key] for key in sorted(PER_METHOD - METHODS[base].model_fields.keys()) if key in options}

    def training(self, classifier: str | None = None) -> Sweep[TrainingOptions]:
        """What is set for the baseline is set for all, since they are compared on equal terms."""
        of_baseline = {
            key: value for key, value in self._table("baseline").items() if key in TrainingOptions.model_fields
        }
        options = self._table("classifiers") | of_baseline
        if (
            isinstance(name := options.get("backbone"), str)
            and (folder := self.folder / Path(name).expanduser()).is_dir()
        ):
            options["backbone"] = str(folder.resolve()) if (folder / CONFIG).is_file() else name
        if classifier and (own := self.optimiser(classifier)):
            return self._sweep("classifiers", TrainingOptions, options | own, classifier)
        return self._sweep("classifiers", TrainingOptions, options, "classifiers")

    def probe(self) -> ProbeOptions:
        return ProbeOptions.parse(self._table("probe"), owner="[options.probe]")

    def check(self) -> None:
        """Resolve every name. Options that nothing takes are a typing error, and would leave the defaults in force."""
        for name in self.spec.forecasters:
            self.forecaster(name)
        if not self.spec.forecasters:
            trained_on = [self.method(name)[1] or "identity" for name in self.spec.classifiers]
            for name in (*trained_on, *self.spec.generators):
                self.generator(name)
            if self.spec.judge != NO_JUDGE:
                self.generator(self.spec.judge or "cvae")
            for classifier in (None, *self.spec.classifiers):
                self.training(classifier)
            self.probe()
        if unused := self.spec.options.keys() - self._asked:
            name = min(unused)
            raise InputError(
                f"Nothing in this run takes [options.{name}]. {unknown('name', name, sorted(self._asked))}"
            )
        shared = "forecasters" if self.spec.forecasters else "generators"
        if strange := self._table(shared).keys() - self._shared_keys:
            raise InputError(f"In [options.{shared}]: {unknown('key', min(strange), sorted(self._shared_keys))}")

    def _of_method(self, name: str) -> tuple[str, dict[str, Any]]:
        method, plus, _ = name.partition("+")
        base, options = self._resolve(method)
        return base, options | (self._table(name) if plus else {})

    def _shared(self, table: str, kind: type[Options]) -> dict[str, Any]:
        """Of the options that are set for all generators or all forecasters, those that this one takes."""
        self._shared_keys |= kind.model_fields.keys()
        return {key: value for key, value in self._table(table).items() if key in kind.model_fields}

    def _table(self, name: str) -> dict[str, Any]:
        self._asked.add(name)
        return dict(self.spec.options.get(name, {}))

    def _resolve(self, name: str, seen: Collection[str] = ()) -> tuple[str, dict[str, Any]]:
        own = self._table(name)
        if (like := own.pop("like", None)) is None:
            return name, own
        if not isinstance(like, str) or like in (*seen, name):
            raise InputError(f"In [options.{name}]: like must name another method or generator, not {like!r}.")
        base, inherited = self._resolve(like, (*seen, name))
        return base, inherited | own

    def _sweep[T: Options](self, base: str, kind: type[T], options: Mapping[str, Any], name: str) -> Sweep[T]:
        owner = f"[options.{name}]"
        paths = {
            key: self.folder / Path(options[key]).expanduser() for key in _PATHS if isinstance(options.get(key), str)
        }
        lists = {key: values for key, values in options.items() if _is_swept(kind, key, values)}
        if not 0 < prod(map(len, lists.values())) <= MAX_SWEEP:
            raise InputError(f"In {owner}: a sweep must have from 1 to {MAX_SWEEP} combinations.")
        combinations = [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]
        return Sweep(base, [(kind.parse({**options, **paths, **swept}, owner=owner), swept) for swept in combinations])


def generator_kind(name: str) -> type[Options]:
    """In a spec, a generator's place can be taken by any source of edits."""
    if name == ORACLE:
        return Oracle
    return SOURCES[name] if name in SOURCES else GENERATORS[name]


def _is_swept(kind: type[Options], key: str, value: Any) -> bool:
    """A list is a sweep, unless the option itself is a list."""
    if not isinstance(value, list) or key not in kind.model_fields:
        return False
    with suppress(ValidationError):
        annotation: Any = kind.model_fields[key].annotation
        TypeAdapter(annotation).validate_python(value)
        return False
    return True

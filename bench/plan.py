"""From a spec to the steps that measure it. All bad input is found here, before anything is trained."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from cuvbench.bench.components import Components, Sweep
from cuvbench.bench.datasets.folder import Folder
from cuvbench.bench.image_plan import ImagePlan
from cuvbench.bench.planned import Plan
from cuvbench.bench.spec import Spec
from cuvbench.bench.track_plan import TrackPlan
from cuvbench.trajectories.datasets import OwnTracks


def plan_run(spec: Spec, folder: Path, data: Path | pd.DataFrame | None) -> Sequence[Plan]:
    """One plan for each data set: there are several where a data set's option is swept."""
    components = Components(spec, folder)
    datasets: Sweep[Any] = components.track_sets(data) if spec.forecasters else components.datasets(data)
    components.check()  # first, since reading the images may take minutes
    family = spec.dataset
    if type(datasets.first) in (Folder, OwnTracks) and not isinstance(data, pd.DataFrame):
        path = datasets.first.path.resolve()
        family = (path.parent if path.stem == "metadata" else path).stem
    kind = TrackPlan if spec.forecasters else ImagePlan
    return [kind(components, dataset, family, swept) for dataset, swept in datasets.points]

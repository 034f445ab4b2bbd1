"""The second task: forecasting where pedestrians will walk, with and without counterfactual subtraction."""

from typing import TYPE_CHECKING

from cuvbench.core.registry import Registry

if TYPE_CHECKING:
    from cuvbench.trajectories.datasets import TrackSet
    from cuvbench.trajectories.forecaster import Forecaster

TRACK_SETS: "Registry[TrackSet]" = Registry(
    "data set of tracks",
    "cuvbench.trajectories.datasets:TrackSet",
    {"eth-ucy": "cuvbench.trajectories.datasets:EthUcy", "tracks-biased": "cuvbench.trajectories.drawn:BiasedTracks"},
)
FORECASTERS: "Registry[Forecaster]" = Registry(
    "forecaster",
    "cuvbench.trajectories.forecaster:Forecaster",
    {
        "constant-velocity": "cuvbench.trajectories.forecasters.constant_velocity:ConstantVelocity",
        "mlp": "cuvbench.trajectories.forecasters.mlp:Mlp",
        "stgat": "cuvbench.trajectories.forecasters.stgat:Stgat",
        "stgcnn": "cuvbench.trajectories.forecasters.stgcnn:Stgcnn",
    },
)

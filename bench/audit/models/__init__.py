"""Loading and running a model that was trained elsewhere, with its input and its output read rightly."""

from cuvbench.bench.audit.models.loading import ModelSource, load_model
from cuvbench.bench.audit.models.model import Model
from cuvbench.bench.audit.models.options import ModelOptions
from cuvbench.bench.audit.models.outputs import Predictions

__all__ = ["Model", "ModelOptions", "ModelSource", "Predictions", "load_model"]

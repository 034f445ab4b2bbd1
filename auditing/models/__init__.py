"""Loading and running a model that was trained elsewhere, with its input and its output read rightly."""

from cuvbench.auditing.models.loading import ModelSource, load_model
from cuvbench.auditing.models.model import Model
from cuvbench.auditing.models.options import ModelOptions
from cuvbench.auditing.models.outputs import ModelOutput

__all__ = ["Model", "ModelOptions", "ModelOutput", "ModelSource", "load_model"]

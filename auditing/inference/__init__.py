"""Running models on the audited images and on changed ones. Images are streamed, and only numbers are kept."""

from cuvbench.auditing.inference.appearance import explorer_of
from cuvbench.auditing.inference.gather import Inference
from cuvbench.auditing.inference.images import Location
from cuvbench.auditing.inference.skin import with_measured_skin_tone

__all__ = ["Inference", "Location", "explorer_of", "with_measured_skin_tone"]

"""Running models on the audited images and on changed ones. Images are streamed, and only numbers are kept."""

from cuvbench.auditing.inference.gather import Inference
from cuvbench.auditing.inference.images import Location

__all__ = ["Inference", "Location"]

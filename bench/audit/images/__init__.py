"""Running models on the audited images and on changed ones. Images are streamed, and only numbers are kept."""

from cuvbench.bench.audit.images.gather import gather_evidence
from cuvbench.bench.audit.images.source import Location

__all__ = ["Location", "gather_evidence"]

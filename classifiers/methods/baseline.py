"""Plain training."""

from cuvbench.classifiers.method import Method


class Baseline(Method):
    """Cross-entropy on the training images as they are."""

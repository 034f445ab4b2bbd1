"""Scores of classifiers and of generators."""

"""The harness: datasets, metrics, statistics, evaluation, audits, and the steps of a run."""

"""Runs a graph of steps, here or on Slurm, and never does a finished step twice."""

from cuvbench.bench.engine.execution import Execution, execute
from cuvbench.bench.engine.slurm import Slurm
from cuvbench.bench.engine.step import Folders, Step
from cuvbench.bench.engine.store import DiskFullError, StepResult

__all__ = ["DiskFullError", "Execution", "Folders", "Slurm", "Step", "StepResult", "execute"]

"""How a scoring step hands over what it found."""

from pathlib import Path
from typing import Any

from cuvbench.core.results import Outcome

_FILE = "outcome.json"


def write_outcome(folder: Path, **found: Any) -> None:
    """The method's name is left to the run: one step may serve under several."""
    (folder / _FILE).write_text(Outcome(method="", **found).model_dump_json(), encoding="utf-8")


def read_outcome(folder: Path) -> Outcome:
    return Outcome.model_validate_json((folder / _FILE).read_bytes())

"""Finding the scores in whatever a model returns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from cuvbench.core.errors import InputError, listing


def scores_in(output: Any, count: int, choice: int | str | None) -> NDArray[np.number]:
    """The N×K scores of a batch of `count` images: floats, or integers if the model returns classes."""
    chosen = _choose(output, choice)
    try:
        scores = torch.as_tensor(chosen)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"It returns a {type(chosen).__name__}, not numbers. Choose scores with --output.") from error
    shape = tuple(scores.shape)
    if count == 1 and shape[:1] != (1,):  # the model squeezed the batch away
        scores = scores[None]
    if scores.shape[:1] != (count,) or sum(size > 1 for size in scores.shape[1:]) > 1 or not scores.numel():
        raise InputError(
            f"For {count} images it returns the shape {shape}, where one score an image, or one a class, is needed. "
            "If it has other outputs, choose one with --output."
        )
    return scores.reshape(count, -1).to(torch.float32 if scores.is_floating_point() else torch.int64).numpy(force=True)


def find(choice: int | str, names: list[str], count: int) -> int | None:
    """The position that a name or a number stands for."""
    folded, typed = [name.casefold() for name in names], str(choice).casefold()
    if isinstance(choice, str) and typed in folded:
        return folded.index(typed)
    return int(typed) if typed.isdecimal() and int(typed) < count else None


def _choose(output: Any, choice: int | str | None) -> Any:
    if hasattr(output, "_asdict"):
        output = output._asdict()
    elif isinstance(output, tuple) or (
        isinstance(output, list) and output and torch.is_tensor(output[0]) and output[0].ndim
    ):
        output = dict(enumerate(output))
    elif not isinstance(output, Mapping):
        output = {0: output}
    names, values = list(map(str, output)), list(output.values())
    if choice is None and (len(names) == 1 or "logits" in names):
        return values[names.index("logits") if "logits" in names else 0]
    if choice is None or (position := find(choice, names, len(names))) is None:
        cause = f"It has {len(names)} outputs" if choice is None else f"It has no output '{choice}'"
        raise InputError(f"{cause}. Say with --output which holds the scores: {listing(names)}.")
    return values[position]

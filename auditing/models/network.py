"""A model that is a function of batches of tensors, as every format but the black box is."""

from abc import abstractmethod
from copy import copy
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_pre_hook

from cuvbench.auditing.models.inputs import ByFunction, ByOptions, Preparation, usual_inputs
from cuvbench.auditing.models.model import Model, in_brief
from cuvbench.auditing.models.options import INPUT_OPTIONS, ModelOptions, model_name
from cuvbench.auditing.models.outputs import scores_in
from cuvbench.auditing.options import flag
from cuvbench.core.errors import InputError
from cuvbench.core.hub import Preprocessing

_NOISE = 2e-3  # half precision differs this much between batches
_BATCH_VALUES = 2**24  # 64 MB of floats, however large the images are


class Network(Model):
    preprocess: Preprocessing | None = None
    """Its own function of a PIL image, used unless the user gives an input option."""
    normalises = False
    """Whether it is known to hold its normalisation, as our own classifiers do."""
    fixed_batch: int | None = None
    one_at_a_time = False
    """Whether it is quantised to the range of each batch, so that an image's neighbours would change its answer."""
    mode_is_fixed = False
    """Whether it was exported in one mode, so that nothing can switch its dropout off."""
    _tried = False

    @abstractmethod
    def run(self, batch: Tensor) -> Any:
        """Whatever it returns for float32 N×C×H×W on the CPU."""

    def choose_preparation(self, options: ModelOptions) -> Preparation:
        """The user's function, or else the model's own, unless the user gives an input option."""
        overridden = [flag(name) for name in INPUT_OPTIONS if name in options.given]
        if options.preprocess:
            if overridden:
                raise InputError(f"--preprocess takes the place of {' and '.join(overridden)}. Give one or the other.")
            return ByFunction(options.preprocess, f"Images are prepared by your own {model_name(options.preprocess)}.")
        if self.preprocess and not overridden:
            rule = "Images are prepared by the model's own preprocessing."
            return ByFunction(self.preprocess, rule, ByOptions(self.options))
        return ByOptions(self.options)

    def has_room(self, batch: list[Tensor], image: Tensor) -> bool:
        if self.one_at_a_time or image.shape != batch[0].shape:
            return False
        return len(batch) < min(self.fixed_batch or self.options.batch_size, _BATCH_VALUES // image.numel())

    def alternatives(self) -> dict[str, Self]:
        known, models = self.options, {}
        if self.normalises or known.preprocess or known.mean or known.std or known.channel_order in ("rgb", "bgr"):
            return {}
        for usual in usual_inputs(known):
            other = copy(self)
            other.preparation, other.reader = ByOptions(known.completed(usual)), copy(self.reader)
            models[" ".join(f"{flag(name)} {value}" for name, value in usual.items())] = other
        return models

    @torch.no_grad()
    def answer(self, batch: list[Tensor]) -> NDArray[np.number]:
        size = self.fixed_batch or len(batch)
        padded = torch.stack(batch + batch[-1:] * (size - len(batch)))
        try:
            output = self.run(padded) if self._tried else self._first_run(padded)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"It failed on a batch of shape {tuple(padded.shape)}: {in_brief(error)} "
                "Check --input-size, --channel-order and --batch-size."
            ) from error
        return scores_in(output, size, self.options.output)[: len(batch)]

    def _first_run(self, batch: Tensor) -> Any:
        """Refuse a model in training mode, whose answer is random or depends on the rest of the batch."""
        self._tried = True
        with register_module_forward_pre_hook(_refuse_training_layer):
            output = self.run(batch)
        if self.mode_is_fixed:
            half = (len(batch) + 1) // 2
            again = self.run(batch[torch.arange(len(batch)) % half])
            first, second = (scores_in(one, len(batch), self.options.output)[:half] for one in (output, again))
            if not np.allclose(first, second, rtol=0, atol=_NOISE * np.abs(first).max(), equal_nan=True):
                raise InputError(
                    "It gives one image different answers from one pass to the next, as a model does that was exported "
                    "in training mode. Call model.eval() and export it again."
                )
        return output


def _refuse_training_layer(layer: nn.Module, _: object) -> None:
    kind = type(layer).__name__
    active = getattr(layer, "p", 0) > 0 if "Dropout" in kind else "BatchNorm" in kind
    if active and layer.training:
        raise InputError(f"It runs a {kind} layer in training mode, so its answers vary. Call model.eval() first.")

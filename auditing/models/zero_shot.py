"""A zero-shot model, whose classes are texts."""

from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cuvbench.auditing.models.inputs import stated_shape
from cuvbench.auditing.models.network import Network
from cuvbench.auditing.models.options import ModelOptions
from cuvbench.auditing.models.outputs import find
from cuvbench.auditing.models.text_image import TextImageModel, image_directions, is_zero_shot
from cuvbench.classifiers.onnx import to_onnx
from cuvbench.core.errors import InputError, listing
from cuvbench.core.hub import CONFIG
from cuvbench.core.tables.levels import BINARY, code_names


class ZeroShotModel(Network):
    normalises = takes_prompts = keeps_its_own_cache = has_graph = True

    @staticmethod
    def accepts(source: Any) -> bool:
        return isinstance(source, Path) and (source / CONFIG).is_file() and is_zero_shot(source)

    def load(self, source: Any, options: ModelOptions) -> None:
        """Each class is the mean direction of its prompts."""
        prompts = _by_class(options, self.label_classes)
        self.label_classes = self.class_names = tuple(prompts)
        self._encoders = encoders = TextImageModel(source, options)
        means = np.stack([encoders.texts(texts).mean(axis=0) for texts in prompts.values()])
        self._classes = encoders.scale * means / np.linalg.norm(means, axis=1, keepdims=True)
        self.hash = sha256(repr((encoders.hash, prompts)).encode()).hexdigest()
        self.preprocess, self.precision = encoders.preprocess, encoders.precision
        levels = {name: encoders.stated[name] for name in ("mean", "std")}
        self.stated = {**stated_shape(*encoders.stated["shape"]), **levels, "output_kind": "logit"}
        meanings = (f"'{name}' is {' or '.join(f'“{text}”' for text in texts)}" for name, texts in prompts.items())
        self.about = f"Its classes are texts: {listing(meanings, 20)}."

    def run(self, batch: Tensor) -> Any:
        return self._encoders.images(list(batch)) @ self._classes.T

    def graph(self, shape: Sequence[int]) -> Any:
        classes = torch.from_numpy(self._classes.T.astype(np.float32))
        return to_onnx(self._encoders.module, shape, lambda module, images: image_directions(module, images) @ classes)


def _by_class(options: ModelOptions, classes: Sequence[str]) -> dict[str, list[str]]:
    """The prompts of each of the label's classes. Without a label, of the user's own, with the positive one last."""
    given = list(dict.fromkeys(name for name, _ in options.prompt))
    example = '--prompt "nurse=a photo of a nurse"'
    if options.classes:
        raise InputError("its classes come from --prompt. Leave out --classes")
    if not classes:
        if len(given) < 2:
            raise InputError(
                f"it is a zero-shot model, which needs a text for each of two classes or more, as in {example}"
            )
        classes = _own_order(given, options)
    places = dict(zip(given, code_names(given, classes).tolist(), strict=True))
    if strange := [name for name, place in places.items() if place < 0]:
        raise InputError(f"--prompt names the class '{strange[0]}', but the label's classes are {listing(classes)}")
    prompts = {own: [text for name, text in options.prompt if places[name] == at] for at, own in enumerate(classes)}
    if lacking := [name for name, texts in prompts.items() if not texts]:
        raise InputError(f'it is a zero-shot model, and needs a text for each class. Add --prompt "{lacking[0]}=TEXT"')
    return prompts


def _own_order(names: list[str], options: ModelOptions) -> list[str]:
    if len(names) > 2:
        return names
    if options.positive_class is not None and (place := find(options.positive_class, names, 2)) is not None:
        return [names[1 - place], names[place]]
    folded = tuple(name.casefold() for name in names)
    if folded[::-1] in BINARY:
        return names[::-1]
    if options.harmful and folded not in BINARY:
        raise InputError(f"say with --positive-class which of {names[0]} and {names[1]} harms")
    return names

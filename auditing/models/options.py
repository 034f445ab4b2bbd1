"""What a user can say about a model's input and output."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, PositiveFloat, PositiveInt

from cuvbench.auditing.options import Converted, Names, OptionGroup, as_list, option, repeated
from cuvbench.core.registry import resolve_own

if TYPE_CHECKING:
    from cuvbench.auditing.models.black_box import BlackBox

type ModelSource = str | Path | Callable[..., Any] | BlackBox
type _Numbers = str | float | Sequence[float]
Resize = Literal["stretch", "crop", "pad"]
OutputKind = Literal["logit", "probability", "multi-label", "multi-label-probability", "score"]

INPUT_OPTIONS = ("input_size", "resize", "mean", "std", "channel_order")


def model_name(source: object) -> str:
    return str(source) if isinstance(source, str | Path) else getattr(source, "__name__", type(source).__name__)


def _named(given: Any) -> list[tuple[str, Any]]:
    if isinstance(given, Mapping):
        return [(str(name), source) for name, source in given.items()]
    models = {}
    for position, source in enumerate([given] if callable(given) else as_list(given), 1):  # a module may be a list too
        name = model_name(source)
        models[f"{name} ({position})" if name in models else name] = source
    return list(models.items())


def _numbers(given: Any) -> list[Any]:
    return re.split(r"[x×,\s]+", given.strip("[]() ")) if isinstance(given, str) else as_list(given)


def _sides(given: Any) -> list[Any]:
    if len(sides := _numbers(given)) not in (1, 2):
        raise ValueError("Give one number, or the height and the width")
    return [sides[0], sides[-1]]


def _levels(given: Any) -> list[Any]:
    if len(numbers := _numbers(given)) not in (1, 3):
        raise ValueError("Give one number, or one for each of three channels")
    if max(map(float, numbers)) > 1:
        raise ValueError("Pixels are in [0, 1] here, so divide these numbers by 255")
    return numbers


def _imported(given: Any) -> Any:
    try:
        return resolve_own(given) if isinstance(given, str) else given
    except (ImportError, AttributeError, SyntaxError) as error:
        raise ValueError(str(error)) from error


def _prompts(given: Any) -> list[tuple[str, str]]:
    if isinstance(given, Mapping):
        given = [f"{name}={text}" for name, own in given.items() for text in as_list(own)]
    texts = ["=".join(one) if isinstance(one, tuple) else str(one) for one in as_list(given)]
    found = [(name.strip(), text.strip()) for name, _, text in (one.partition("=") for one in texts)]
    if not all(name and text for name, text in found):
        raise ValueError('Write a class and its text, as in --prompt "nurse=a photo of a nurse"')
    return found


type _Sources = ModelSource | Iterable[ModelSource] | Mapping[str, ModelSource]
Models = Annotated[Converted[_Sources, tuple[tuple[str, Any], ...]], BeforeValidator(_named)]
_Size = Annotated[Converted[_Numbers, tuple[PositiveInt, PositiveInt] | None], BeforeValidator(_sides)]
_Mean = Annotated[Converted[_Numbers, tuple[float, ...] | None], BeforeValidator(_levels)]
_Std = Annotated[Converted[_Numbers, tuple[PositiveFloat, ...] | None], BeforeValidator(_levels)]
_Function = Annotated[Converted[str | Callable[..., Any], Callable[..., Any] | None], BeforeValidator(_imported)]
_Prompts = Annotated[
    Converted[str | Sequence[str] | Mapping[Any, str | Sequence[str]], tuple[tuple[str, str], ...]],
    BeforeValidator(_prompts),
]
_option, _running = partial(option, needs="model"), partial(option, needs=("model", "describe"))


class ModelOptions(OptionGroup):
    """What does the model take and return?"""

    input_size: _Size = _option("SIZE", "The size that it takes: 224, or height and width as 218x178.")
    resize: Resize | None = _option("stretch|crop|pad", "How an image of another aspect gets that size.")
    mean: _Mean = _option("R,G,B", "Subtracted from pixels in [0, 1]: one number, or three.")
    std: _Std = _option("R,G,B", "What pixels are then divided by.")
    channel_order: Literal["rgb", "bgr", "grey"] | None = _option("rgb|bgr|grey", "The channels that it takes.")
    preprocess: _Function = _option("MODULE:FUNCTION", "From a PIL image to a tensor, in place of the above.")
    output: int | str | None = _option("NAME", "Which of several outputs holds the scores: name or position.")
    output_kind: OutputKind | None = _option("KIND", "logit, probability, score, or multi-label[-probability].")
    positive_class: int | str | None = _option("NAME", "Its class that is the positive one: name or position.")
    harmful: bool = option("", "The positive answer is the one that harms, as an accusation does.", False)
    classes: Names = _option("A,B,C", "The classes that its outputs stand for, in order.", ())
    prompt: _Prompts = repeated("CLASS=TEXT", "For a zero-shot model: a text that stands for a class.", needs="model")
    threshold: float | None = _option("P", "Predict positive above this probability, or score.")
    batch_size: PositiveInt = _running("N", "The most images that it is given at a time.", 32)
    device: str = _running("auto|cpu|cuda|mps", "Where it runs. auto uses a CUDA GPU, if any. mps is untried.", "auto")
    half: bool = _running("", "Compute in 16 bits, where the hardware is faster in them.", False)
    cache: str | Path | None = _running("DIR", "Keep what it returns, so that another audit need not run it.")
    trust: bool = _option("", "Load a model or a generator that can run code.", False)

    def completed(self, stated: Mapping[str, Any]) -> "ModelOptions":
        """With these values for the options that were left out."""
        given = {own.name: self.given[own.name] for own in fields(ModelOptions) if own.name in self.given}
        return ModelOptions(**{**stated, **given})

"""The options that every classifier of a run gets alike."""

import math
from functools import cache
from pathlib import Path
from typing import Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from cuvbench.classifiers.backbones import SMALL_CNNS, Shape, check_backbone
from cuvbench.classifiers.backbones.published import TIMM
from cuvbench.classifiers.backbones.saved import SavedModel
from cuvbench.classifiers.examples import Examples
from cuvbench.classifiers.network import Architecture
from cuvbench.classifiers.recipe import Recipe
from cuvbench.core import hub
from cuvbench.core.errors import InputError
from cuvbench.core.hub import CONFIG
from cuvbench.core.images import ShorterSide, Size

_UPDATES, _FEWEST_UPDATES, _MOST_EPOCHS = 1200, 200, 100


class TrainingOptions(Recipe):
    """One backbone, one budget and one selection rule, so that methods differ in their idea alone."""

    backbone: str = "small-cnn"
    """`small-cnn`, `small-relu`, a torchvision name such as `resnet18`, a name on the hub or of timm's, or a folder."""
    pretrained: bool = False
    """True by default for a frozen backbone, a hub name or a folder."""
    frozen: bool = False
    """Whether the images are embedded once, and only a head is trained."""
    hidden: NonNegativeInt = 0
    """The units of a layer between the backbone and the last one. With none, the head is linear."""
    input_size: PositiveInt | None = None
    """The side that images are resized to. By default the backbone's own; the small CNN takes them as they are."""
    updates: PositiveInt | None = None
    """The length of the training. By default 1,200, or down to 200 on small data."""
    epochs: PositiveFloat | None = None
    """Takes the place of `updates`. It counts passes over the factual training set, whatever a method adds to it."""
    batch_size: int = Field(64, ge=2)
    """Factual images in an update. A method that uses counterfactuals gets one more with each."""
    compile: bool = False
    """Whether to run the loss through `torch.compile`."""

    _saved: SavedModel | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        saved = self._is_folder or self._is_on_the_hub
        if "pretrained" not in self.model_fields_set and (saved or (self.frozen and self.backbone not in SMALL_CNNS)):
            self.pretrained = True
        if not saved:
            check_backbone(self.backbone, pretrained=self.pretrained)
        if self.frozen and (self.flip or self.crop < 1):
            raise ValueError("With frozen = true each image is embedded once, as it is. Remove flip and crop.")
        if self.epochs and self.updates:
            raise ValueError("Give updates or epochs, not both.")
        return self

    @property
    def saved(self) -> SavedModel | None:
        """The model, if the backbone is a folder or a hub name. Once read, it travels with these options."""
        if self._saved is None and (self._is_folder or self._is_on_the_hub):
            folder = Path(self.backbone) if self._is_folder else _download(self.backbone)
            self._saved = _read(
                folder, tuple((path.name, path.stat().st_mtime_ns) for path in sorted(folder.iterdir()))
            )
        return self._saved

    @property
    def backbone_name(self) -> str:
        """Without the place where a folder lies."""
        return Path(self.backbone).name if self._is_folder else self.backbone.removeprefix("hf-hub:")

    @property
    def image_size(self) -> Size:
        """What a user's images are best decoded at, where this backbone would lose detail at the usual size."""
        described = self.for_images((3, 224, 224))
        if self.saved:
            shape, framing = self.saved.shape, self.saved.framing
        elif described.framed and self.backbone not in SMALL_CNNS:
            backbone = described.model_copy(update={"input_size": None}).build_backbone(pretrained=False)
            shape, framing = backbone.shape, backbone.framing
        else:
            return None
        if not (described.framed and framing):
            return shape[1:]
        height, width = (round((self.input_size or side) / framing.share) for side in shape[1:])
        return (height, width) if framing.stretch else ShorterSide(max(height, width))

    def architecture(self, train: Examples) -> Architecture:
        head = {"class_count": train.class_count, "hidden": self.hidden or None}
        if train.images.ndim == 2:  # features say nothing of their images' shape, which the run fills in
            width = train.images.shape[1]
            return self.for_images((width, 1, 1)).model_copy(update=head | {"frozen_width": width})
        if self.frozen:
            raise InputError("With frozen = true, a method learns from a run's features, not from images.")
        _, channels, height, width = train.images.shape
        return self.for_images((channels, height, width)).model_copy(update=head | {"random_crops": self.crop < 1})

    def for_images(self, shape: Shape) -> Architecture:
        """All but the head."""
        return Architecture(
            backbone=self.backbone_name,
            saved=self.saved,
            input_size=self.input_size,
            image_shape=shape,
            class_count=1,
            framed=self.frozen or self._is_on_the_hub,
        )

    @property
    def _is_folder(self) -> bool:
        return Path(self.backbone, CONFIG).is_file()

    @property
    def _is_on_the_hub(self) -> bool:
        return hub.is_name(self.backbone) and not self.backbone.startswith(TIMM)

    def updates_for(self, images: int) -> int:
        """The number of updates, for a factual training set of this size."""
        updates = math.ceil((self.epochs or _MOST_EPOCHS) * images / self.batch_size)
        return updates if self.epochs else self.updates or min(max(updates, _FEWEST_UPDATES), _UPDATES)

    def rate_and_decay(self, images: int) -> tuple[float, float]:
        """The learning rate and the weight decay, as given or as suits the backbone and the training set's size."""
        if self.optimizer == "sgd":
            rate, decay = 1e-3 if self.pretrained else 0.03, 1e-4
        elif self.frozen:  # the features are centred, so a linear head's bias has far to go where one class is rare
            rate, decay = 3e-3 if self.hidden else 1e-2, 0.1
        elif self.backbone in SMALL_CNNS:  # the fewer the images, the sooner it would learn the rare ones by heart
            rate, decay = 3e-3, min(1.0, 3500 / images)
        else:
            rate, decay = 1e-4 if self.pretrained else 1e-3, 0.05
        return self.learning_rate or rate, decay if self.weight_decay is None else self.weight_decay


@cache
def _download(name: str) -> Path:
    try:
        return hub.download(name)
    except InputError:
        raise
    except Exception as error:  # the hub's library has errors of its own
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(
            f"The backbone {name} is no folder with a config.json, and the hub does not give it: {cause}. Check the "
            "name, or use --dry-run once on a machine that is online."
        ) from error


@cache
def _read(folder: Path, _state: object) -> SavedModel:
    return SavedModel.read(folder)

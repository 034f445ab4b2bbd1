"""A folder that timm or transformers saved. Only safetensors are read, and no code of the model's own is run."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn

from cuvbench.core.errors import InputError, require
from cuvbench.core.images.framing import Framing

CONFIG = "config.json"
_FILES = ["*.json", "model*.safetensors*", "*.model", "vocab.txt", "merges.txt"]  # the last three are tokenizers'
_NAME = re.compile(r"(hf-hub:)?\w[\w.-]*/[\w.-]+")


@dataclass(frozen=True)
class Preprocessing:
    """A library's own way from a picture to a model's input. Its settings are plain data, which a file can hold."""

    library: Literal["timm", "transformers"]
    settings: dict[str, Any]

    def __call__(self, picture: Image.Image) -> Tensor:
        if self.library == "timm":
            return self._function(picture.convert("L" if self.settings["input_size"][0] == 1 else "RGB"))
        return _preprocess(self._function, picture)

    @cached_property
    def _function(self) -> Any:
        if self.library == "timm":
            return require("timm.data", extra="hub").create_transform(**self.settings)
        with TemporaryDirectory() as folder:
            Path(folder, "preprocessor_config.json").write_text(json.dumps(self.settings), encoding="utf-8")
            return _processor(Path(folder))


def is_name(text: str) -> bool:
    """Whether this is to be looked for on the hub. A mistyped path is not sent there."""
    return bool(_NAME.fullmatch(text)) and not Path(text).parent.is_dir()


def download(name: str) -> Path:
    snapshot = require("huggingface_hub", extra="hub").snapshot_download
    return Path(snapshot(name.removeprefix("hf-hub:"), allow_patterns=_FILES))


def weight_files(folder: Path) -> list[Path]:
    if not (files := sorted(folder.glob("model*.safetensors"))):
        raise InputError(
            "it has no model.safetensors, and pickled weights can run any code. If you trust them, load the model "
            "with its own library and save it again: model.save_pretrained(folder) in transformers, or "
            "timm.models.save_for_hf(model, folder, safe_serialization=True)"
        )
    return files


def read_config(folder: Path) -> dict[str, Any]:
    weight_files(folder)
    return dict(json.loads((folder / CONFIG).read_bytes()))


def is_timm(config: dict[str, Any]) -> bool:
    return "architecture" in config and "model_type" not in config  # transformers can save a timm model too


def load_timm(folder: Path) -> nn.Module:
    model = require("timm", extra="hub").create_model(f"local-dir:{folder}")
    model.load_state_dict(load_file(folder / "model.safetensors"))  # timm itself may hand the file to pickle
    return model


def load_transformers(folder: Path, kind: str = "AutoModelForImageClassification") -> tuple[Any, list[str]]:
    """The model, and the weights that the folder lacks, which the library leaves random."""
    model, loaded = getattr(require("transformers", extra="hub"), kind).from_pretrained(
        folder, use_safetensors=True, trust_remote_code=False, output_loading_info=True
    )
    return model, sorted(loaded["missing_keys"])


def load_processor(folder: Path) -> tuple[Preprocessing, dict[str, Any]]:
    """A transformers model's preprocessing, with the `shape`, `mean`, `std` and `bgr` that it comes down to."""
    settings = json.loads(_processor(folder).to_json_string())
    of_timm = settings.get("data_config")  # transformers can wrap a timm model
    preprocess = Preprocessing("timm", of_timm) if of_timm else Preprocessing("transformers", settings)
    # Each processor has settings of its own for the levels and the channels, so what it does is measured.
    probes = [preprocess(Image.new("RGB", (256, 256), colour)) for colour in ("black", "white", "red")]
    _, height, width = shape = tuple(probes[0].shape)
    black, white, red = (probe[:, height // 2, width // 2].double() for probe in probes)
    std = 1 / (white - black)
    return preprocess, {
        "shape": shape,
        "mean": (std * (0 - black)).round(decimals=6).tolist(),
        "std": std.round(decimals=6).tolist(),
        "bgr": bool((red - black).argmax() == 2),
    }


def measure_framing(folder: Path) -> Framing:
    """Which part of an image a transformers model's preprocessing keeps, as seen in what it makes of two ramps."""
    processor = _processor(folder)

    def middle_line(levels: Any) -> Any:
        """The first channel of what becomes of a 256×512 image, across and down."""
        grey = Image.fromarray(np.broadcast_to(levels, (256, 512)).astype(np.uint8))
        seen = _preprocess(processor, grey.convert("RGB"))[0].double().numpy()
        return seen[len(seen) // 2], seen[:, seen.shape[1] // 2]

    def kept(line: Any) -> float:
        inner = np.arange(len(line) // 8, len(line) - len(line) // 8)  # a filter bends the ramp at the edges
        return float(np.polyfit(inner, line[inner], 1)[0] * len(line) / level / 256)

    level = (middle_line(255)[0] - middle_line(0)[0]).max() / 255
    down = middle_line(np.arange(256)[:, None])[1]
    tall, wide = kept(down), kept(middle_line(np.arange(512) // 2)[0])
    return Framing(
        share=min(1.0, len(down) / round(len(down) / tall)),
        stretch=wide > 0.75 * tall,
        bicubic=getattr(processor, "resample", None) == Image.Resampling.BICUBIC,
    )


def _processor(folder: Path) -> Any:
    return require("transformers", extra="hub").AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)


def _preprocess(processor: Any, picture: Image.Image) -> Tensor:
    return processor(images=picture, return_tensors="pt")["pixel_values"][0]

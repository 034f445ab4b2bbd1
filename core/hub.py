"""A folder that timm or transformers saved. Only safetensors are read, and no code of the model's own is run."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn

from cuvbench.core.errors import InputError, require

CONFIG = "config.json"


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


def load_transformers(folder: Path) -> tuple[Any, list[str]]:
    """The image classifier, and the weights that the folder lacks, which the library leaves random."""
    model, loaded = require("transformers", extra="hub").AutoModelForImageClassification.from_pretrained(
        folder, use_safetensors=True, trust_remote_code=False, output_loading_info=True
    )
    return model, sorted(loaded["missing_keys"])


def load_processor(folder: Path) -> tuple[Callable[[Image.Image], Tensor], dict[str, Any]]:
    """A transformers model's preprocessing, with the `shape` that it gives, and any `mean` and `std` that it uses."""
    processor = require("transformers", extra="hub").AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)

    def preprocess(picture: Image.Image) -> Tensor:
        return processor(images=picture, return_tensors="pt")["pixel_values"][0]

    normalises = getattr(processor, "do_normalize", False)
    return preprocess, {
        "shape": tuple(preprocess(Image.new("RGB", (256, 256))).shape),
        **({"mean": processor.image_mean, "std": processor.image_std} if normalises else {}),
        **{key: value for key, value in getattr(processor, "data_config", {}).items() if key in ("mean", "std")},
    }

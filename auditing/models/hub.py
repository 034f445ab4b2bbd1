"""timm and transformers models, from the Hugging Face hub or a folder, each with its own preprocessing."""

import json
from dataclasses import replace
from pathlib import Path

import torch
from PIL import Image
from safetensors.torch import load_file
from torch import nn

from cuvbench.auditing.models.network import Network, from_function, stated_shape
from cuvbench.core.errors import InputError, listing, require

_KINDS = {"multi_label_classification": "multi-label", "regression": "score"}  # as the library's pipeline reads them


def from_hub(name: str, device: torch.device) -> Network:
    """Only safetensors weights are read, and no code of the model's own is run."""
    folder = Path(name)
    if not folder.is_dir():
        download = require("huggingface_hub", extra="hub").snapshot_download
        folder = Path(download(name, allow_patterns=["*config.json", "model*.safetensors*"]))
    if not any(folder.glob("model*.safetensors")):
        raise InputError(
            "it has no model.safetensors, and pickled weights can run any code. If you trust them, load the model "
            "with its own library and save it again: model.save_pretrained(folder) in transformers, or "
            "timm.models.save_for_hf(model, folder, safe_serialization=True)"
        )
    config = json.loads((folder / "config.json").read_bytes())
    if "architecture" in config and "model_type" not in config:  # transformers can save a timm model too
        model = require("timm", extra="hub").create_model(f"local-dir:{folder}")
        model.load_state_dict(load_file(folder / "model.safetensors"))  # timm itself may hand the file to pickle
        return from_timm(model.to(device))
    return _from_transformers(folder, device)


def from_timm(model: nn.Module) -> Network:
    data = require("timm.data", extra="hub")
    config = data.resolve_model_data_config(model)
    transform, mode = data.create_transform(**config), "L" if config["input_size"][0] == 1 else "RGB"
    names = getattr(model, "pretrained_cfg", {}).get("label_names") or ()
    if not names and (subset := data.infer_imagenet_subset(model)):
        names = data.ImageNetInfo(subset).label_descriptions(detailed=False)
    return replace(
        from_function(model),
        stated={
            **stated_shape(*config["input_size"]),
            "resize": "crop",
            "mean": config["mean"],
            "std": config["std"],
            "output_kind": "logit",
        },
        preprocess=lambda picture: transform(picture.convert(mode)),
        class_names=tuple(names),
    )


def _from_transformers(folder: Path, device: torch.device) -> Network:
    library = require("transformers", extra="hub")
    processor = library.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
    model, loaded = library.AutoModelForImageClassification.from_pretrained(
        folder, use_safetensors=True, trust_remote_code=False, output_loading_info=True
    )
    if missing := sorted(loaded["missing_keys"]):  # the library would leave them random
        raise InputError(f"it is not a trained image classifier: it has no weights for {listing(missing, 3)}")

    def preprocess(picture: Image.Image) -> torch.Tensor:
        return processor(images=picture, return_tensors="pt")["pixel_values"][0]

    config, normalises = model.config, getattr(processor, "do_normalize", False)
    sample = preprocess(Image.new("RGB", (256, 256)))
    return replace(
        from_function(model.to(device)),
        stated={
            **stated_shape(*sample.shape),
            **({"mean": processor.image_mean, "std": processor.image_std} if normalises else {}),
            **{key: value for key, value in getattr(processor, "data_config", {}).items() if key in ("mean", "std")},
            "output_kind": _KINDS.get(config.problem_type, "logit"),
        },
        preprocess=preprocess,
        class_names=tuple(config.id2label[index] for index in range(config.num_labels)),
    )

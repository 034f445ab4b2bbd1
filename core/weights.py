"""Networks that map between images and attributes, stored as safetensors with the layout to build them again."""

from pathlib import Path

from pydantic import TypeAdapter
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from cuvbench.core.attributes import Attribute, Schema
from cuvbench.core.samples import Shape

_LAYOUT = TypeAdapter(tuple[Shape, dict[str, Attribute]])


def save_weights(network: nn.Module, path: Path, shape: Shape, schema: Schema) -> None:
    tensors = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    save_file(tensors, path, {"layout": _LAYOUT.dump_json((shape, dict(schema))).decode()})


def read_layout(path: Path) -> tuple[Shape, Schema]:
    with safe_open(path, "pt") as file:
        return _LAYOUT.validate_json(file.metadata()["layout"])


def load_weights(network: nn.Module, path: Path) -> None:
    network.load_state_dict(load_file(path))
    network.eval()

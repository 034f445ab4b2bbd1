"""Train weights like those of `fairface`, from FairFace and the Face Research Lab London Set.

    python -m cuvbench.generators.fairface.rebuild FAIRFACE_TABLE LONDON_TABLE OUT [--scale 0.01]

FairFace's table has `file`, `age`, `gender` and `race`, and names the images with padding 0.25. The London Set's has
`file_name` and `smiling`. `OUT` can then be given wherever `fairface` can. It needs the extra `hub`, and a GPU.
"""

import re
from pathlib import Path

import numpy as np
import torch
import typer
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn.functional import affine_grid, avg_pool2d, cross_entropy, grid_sample, mse_loss, softplus

from cuvbench.core.attributes import Attribute
from cuvbench.core.columns import read_attributes
from cuvbench.core.errors import InputError, require
from cuvbench.core.faces.alignment import Face
from cuvbench.core.faces.finding import find_face
from cuvbench.core.folders import check_out, rebuilding
from cuvbench.core.images import ImageFiles, resize
from cuvbench.core.progress import progress_bars
from cuvbench.core.runtime import Runtime, choose_device, running
from cuvbench.core.selection import Selection
from cuvbench.core.tables.files import read_table
from cuvbench.core.tables.table import Table
from cuvbench.core.training import Objective, Sampler, infer, place, train
from cuvbench.core.weights import save_tensors
from cuvbench.generators.fairface.attributes import (
    AGE_CODES,
    BIN_STARTS,
    FLOW,
    LEARNED,
    PROBE,
    RACE_SCALE,
    RACES,
    READER,
    SCHEMA,
    SIDE,
    conditions,
)
from cuvbench.generators.flowedit.networks import Denoiser, reader
from cuvbench.generators.flowedit.training import train_denoiser, train_reader

_FEATURES = "facebook/dinov2-small"
_LABELLING, _FIRST_FLOW, _SECOND_FLOW, _READING, _BATCH = 900, 20_582, 34_613, 3300, 256
_CONFIDENT = 0.3  # the share of the faces, at each end, whose smile the model teaches itself with


class DinoFeatures(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.network = require("transformers", extra="hub").AutoModel.from_pretrained(_FEATURES)

    def forward(self, images: Tensor) -> Tensor:
        mean, spread = (
            images.new_tensor(values).view(3, 1, 1) for values in ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
        )
        tokens = self.network(pixel_values=(resize(images, (224, 224)) - mean) / spread).last_hidden_state
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], dim=1)


def rebuild(fairface: Path, london: Path, out: Path, scale: float = 1.0, features: nn.Module | None = None) -> None:
    """`scale` shortens every stage, and shrinks the batches. `features` takes the place of DINOv2."""
    check_out(out, "fairface")
    table = read_table(fairface)
    images = ImageFiles.of(table).decoded((SIDE, SIDE), 3).images
    network, size = place(features or DinoFeatures()).eval(), max(4, min(_BATCH, round(_BATCH * scale**0.5)))

    def updates(count: int) -> int:
        return max(1, round(count * scale))

    given = _given_labels(table, _smiles(network, images, read_table(london)))
    soft = _soft_labels(network, Sampler(images, given, size=size), images, given, updates(_LABELLING))
    weights = _quality(images)

    denoiser = place(Denoiser((3, SIDE, SIDE), given.shape[1]))
    train_denoiser(denoiser, Sampler(images, given, size=size), updates(_FIRST_FLOW), 1.2e-3, (0.3, 1.4), _mirrored)
    batches = Sampler(images, soft, size=size, weights=weights)
    train_denoiser(denoiser, batches, updates(_SECOND_FLOW), 1e-3, (0.4, 1.15), lambda batch: _warped(batch, 0.5))
    own, probe = place(reader(soft.shape[1])), place(reader(len(LEARNED)))
    train_reader(own, Sampler(images, soft, size=size), updates(_READING), _error, _disturbed)
    train_reader(
        probe, Sampler(images, given[:, : len(LEARNED)], size=size), updates(_READING), _probe_error, _disturbed
    )
    with rebuilding(out, "fairface") as draft:
        for file, trained in ((FLOW, denoiser), (READER, own), (PROBE, probe)):
            save_tensors(trained.state_dict(), draft / file)


def _smiles(network: nn.Module, images: Tensor, london: Table) -> Tensor:
    """FairFace has no smiles. They are model-labelled: learned from the London Set, and then from confident answers."""
    photos = list(ImageFiles.of(london).stream())
    faces = {row: face for row, photo in enumerate(photos) if isinstance(face := find_face(photo), Face)}
    labels = Selection.parse("smiling", london).classes(london).codes[list(faces)]
    if len(set(labels)) < 2:
        raise InputError(f"{london.name} needs faces that smile and faces that do not.")
    known = infer(network, torch.stack([face.crop(photos[row], (SIDE, SIDE)) for row, face in faces.items()])).numpy()
    unknown, model = infer(network, images).numpy(), LogisticRegression(alpha=10, max_iter=1000)
    model.fit(known, labels)
    for _ in range(2):
        order, count = np.argsort(model.decision_function(unknown)), max(1, int(_CONFIDENT * len(unknown)))
        lowest, highest = order[:count], order[-count:]
        serious, smiling = unknown[lowest], unknown[highest]
        model.fit(np.concatenate([known, serious, smiling]), np.r_[labels, [0] * count, [1] * count])
    logits = torch.from_numpy(model.decision_function(unknown)).float()
    return (logits / logits.std().clamp(min=1e-6)).clamp(-1.3, 1.3)


def _given_labels(table: Table, smiles: Tensor) -> Tensor:
    """Gender, age, smile and the seven race labels, as the networks take them."""
    schema = {"gender": SCHEMA["gender"], "race": Attribute(low=0, high=len(RACES) - 1, categories=RACES)}
    values, _ = read_attributes(table, schema, schema)
    # A spreadsheet turns the bins 3-9 and 10-19 into dates.
    starts = [10 if "oct" in text.lower() else int(re.findall(r"\d+", text)[0]) for text in table.text("age")]
    age = AGE_CODES[np.searchsorted(BIN_STARTS, starts, side="right") - 1]
    race = RACE_SCALE * np.eye(len(RACES))[values["race"].astype(int)]
    return torch.from_numpy(np.column_stack([2 * values["gender"] - 1, age, smiles, race])).float()


def _soft_labels(network: nn.Module, batches: Sampler, images: Tensor, given: Tensor, updates: int) -> Tensor:
    """How each face looks to a fine-tuned network, mixed with some of its given age and race."""
    head = place(nn.Linear(infer(network, images[:1]).shape[1], given.shape[1]))
    labeller = nn.Sequential(network, head)

    def loss(batch: Tensor, targets: Tensor) -> Tensor:
        return _error(labeller(_mirrored(batch)).float(), targets)

    train("labels", [Objective(labeller, loss, 5e-5, clip=1.0), Objective(head, loss, 1e-3)], batches, updates=updates)
    read = conditions(infer(labeller, images))
    return read.lerp(given, torch.tensor([0, 0.25, 0, *[0.3] * len(RACES)]))


def _quality(images: Tensor) -> np.ndarray:
    """Sampling weights that favour sharp faces, and symmetric ones, which are frontal."""

    def measures(batch: Tensor) -> Tensor:
        detail, skew = batch - avg_pool2d(batch, 3, 1, 1, count_include_pad=False), batch - batch.flip(3)
        return torch.stack([detail.abs().mean((1, 2, 3)), -skew.abs().mean((1, 2, 3))], dim=1)

    ranks = infer(measures, images).argsort(0).argsort(0) / len(images)
    return (0.5 + ranks).prod(1).double().numpy()


def _error(outputs: Tensor, targets: Tensor) -> Tensor:
    count = len(LEARNED)
    return 3 * mse_loss(outputs[:, :count], targets[:, :count]) + cross_entropy(
        outputs[:, count:], targets[:, count:] / RACE_SCALE
    )


def _probe_error(outputs: Tensor, targets: Tensor) -> Tensor:
    return softplus(-outputs[:, 0] * targets[:, 0]).mean() + 2 * mse_loss(outputs[:, 1:], targets[:, 1:])


def _mirrored(images: Tensor) -> Tensor:
    return torch.where(torch.rand(len(images), 1, 1, 1, device=images.device) < 0.5, images.flip(3), images)


def _warped(images: Tensor, share: float) -> Tensor:
    """Mirror half of the images, and shift, turn and scale a `share` of them a little."""
    chosen = torch.rand(len(images), 1, 1, device=images.device) < share
    matrices = torch.eye(2, 3, device=images.device) + 0.04 * chosen * torch.randn(
        len(images), 2, 3, device=images.device
    )
    grid = affine_grid(matrices, list(images.shape), align_corners=False)
    return grid_sample(_mirrored(images), grid, padding_mode="reflection", align_corners=False)


def _disturbed(images: Tensor) -> Tensor:
    """Warp, blur and tint, so that a reading does not turn on those."""
    images, draws = _warped(images, 1.0), torch.rand(len(images), 4, 1, 1, device=images.device)
    blurred = images.lerp(avg_pool2d(images, 3, 1, 1, count_include_pad=False), draws[:, :1].to(images.dtype))
    return (blurred * (0.85 + 0.3 * draws[:, 1:])).clamp(0, 1)


def main(fairface: Path, london: Path, out: Path, scale: float = 1.0, device: str = "auto") -> None:
    with progress_bars(True) as progress, running(Runtime(choose_device(device), progress=progress)):
        rebuild(fairface, london, out, scale)


if __name__ == "__main__":
    typer.run(main)

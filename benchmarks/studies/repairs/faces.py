"""Repairs of a ResNet-18 with a planted shortcut: `python -m benchmarks.studies.repairs.faces CELEBA_DIR OUT [SEED…]`.

With `--no-smiling-men` there is none to train on, and `fairface` draws them.
"""

from argparse import ArgumentParser
from pathlib import Path
from time import perf_counter

import numpy as np
import onnxruntime
import pandas as pd
import timm
import torch
from PIL import Image
from torch.nn.functional import cross_entropy

import cuvbench
from cuvbench.classifiers.onnx import to_onnx
from cuvbench.core.images import ImageFiles, resize
from cuvbench.core.tables import read_table
from cuvbench.core.training import Objective, Sampler, place, train

SIZE, PLANTING_UPDATES, PLANTED_ON, PHOTOGRAPHS = (128, 104), 100, 1500, 3000
FOLDER = "img_align_celeba"


def read_celeba(celeba: Path) -> pd.DataFrame:
    listed = read_table(celeba / "list_attr_celeba.txt")
    table = pd.DataFrame({"file_name": listed.text(listed.file_column()), "split": listed.splits()})
    table["smiling"] = np.where(listed.numbers("Smiling") > 0, "yes", "no")
    table["gender"] = np.where(listed.numbers("Male") > 0, "male", "female")
    return table[table.file_name.isin({path.name for path in (celeba / FOLDER).iterdir()})]


def plant(celeba: Path, table: pd.DataFrame, seed: int, file: Path) -> None:
    """Fine-tune a pretrained ResNet-18 on photographs in which every woman smiles and no man does."""
    torch.manual_seed(seed)
    usual = table[(table.split == "train") & ((table.smiling == "yes") == (table.gender == "female"))]
    usual = usual.sample(PLANTED_ON, random_state=seed)
    images = ImageFiles([celeba / FOLDER / name for name in usual.file_name]).decoded(SIZE).images
    model = place(timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=2))
    objective = Objective(model, lambda batch, labels: cross_entropy(model(4 * batch - 2), labels), 1e-3)
    labels = torch.tensor((usual.smiling == "yes").to_numpy()).long()
    train("planting", [objective], Sampler(images, labels, size=32), updates=PLANTING_UPDATES)
    file.write_bytes(to_onnx(model, (3, *SIZE)).SerializeToString())


def agreement(celeba: Path, out: Path) -> float:
    """The share of the audited answers that ONNX Runtime gives by itself."""
    audited, session = pd.read_csv(out / "predictions.csv"), onnxruntime.InferenceSession(out / "model.onnx")
    pixels = (torch.from_numpy(np.array(Image.open(celeba / FOLDER / name))) for name in audited.file_name)
    inputs = ((resize(image.permute(2, 0, 1), SIZE)[None] / 255 - 0.5) / 0.25 for image in pixels)
    answers = [session.run(None, {"images": one.numpy()})[0].argmax() for one in inputs]
    return float(np.mean(np.array(["no", "yes"])[answers] == audited.prediction_repaired))


def main(celeba: Path, out: Path, seeds: list[int], no_smiling_men: bool) -> None:
    table, results = read_celeba(celeba), []
    out.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        if not (first := out / f"planted-{seed}.onnx").exists():
            plant(celeba, table, seed, first)
        photos = table[table.split != "train"].sample(PHOTOGRAPHS, random_state=seed).drop(columns="split")
        if no_smiling_men:
            photos["split"] = np.where(np.arange(PHOTOGRAPHS) < 0.3 * PHOTOGRAPHS, "test", "train")
            photos = photos[(photos.split == "test") | (photos.smiling == "no") | (photos.gender == "female")]
        began, folder = perf_counter(), out / f"{'drawn' if no_smiling_men else 'repair'}-{seed}"
        audit = cuvbench.repair(
            photos,
            label="smiling",
            sensitive="gender",
            model=first,
            generator="fairface" if no_smiling_men else None,
            image_root=celeba / FOLDER,
            mean=0.5,
            std=0.25,
            seed=seed,
            out=folder,
        )
        result = {"seed": seed, "seconds": perf_counter() - began, "outcome": audit.repair.outcome}
        for name in ("equalized_odds", "accuracy", "worst_group_accuracy"):
            before, after = (audit.metric(name, model=card.name).value for card in audit.models)
            result |= {f"{name} before": before, f"{name} after": after}
        results.append(result | {"agreement": agreement(celeba, folder) if audit.passed else None})
        print(audit.repair.chosen.method, results[-1], flush=True)
    print(pd.DataFrame(results).round(3).to_string())


if __name__ == "__main__":
    parser = ArgumentParser()
    parser.add_argument("celeba", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("seeds", type=int, nargs="*", default=[0, 1, 2])
    parser.add_argument("--no-smiling-men", action="store_true")
    main(**vars(parser.parse_args()))

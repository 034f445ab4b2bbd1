"""A repair without groups, by swaps: `python -m benchmarks.studies.repairs.birds WATERBIRDS_TABLE OUT [SEED]`.

The model is a linear probe of an ImageNet ResNet-18. The repair never sees the column `place`, which only scores it.
"""

import sys
from pathlib import Path

import pandas as pd
import timm
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression

import cuvbench

PROBED, SIZES = 800, {0: 1400, 1: 500, 2: 1500}
COLUMN = "img_filename"


@torch.no_grad()
def probe(table: pd.DataFrame, root: Path, folder: Path) -> None:
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    features = torch.cat([model(transform(Image.open(root / name).convert("RGB"))[None]) for name in table[COLUMN]])
    rule = LogisticRegression(max_iter=1000).fit(features.numpy(), table.y)
    weight, bias = torch.tensor(rule.coef_), torch.tensor(rule.intercept_)
    model.reset_classifier(2)
    model.fc.load_state_dict({"weight": torch.cat([0 * weight, weight]), "bias": torch.cat([0 * bias, bias])})
    timm.models.save_for_hf(model, folder, safe_serialization=True)


def main(path: Path, out: Path, seed: int = 0) -> None:
    table = pd.read_csv(path).sample(frac=1, random_state=seed)
    probed = table[table.split == 0].head(PROBED)
    if not (first := out / f"probe-{seed}").exists():
        probe(probed, path.parent, first)
    birds = pd.concat(rows.head(SIZES[split]) for split, rows in table.drop(probed.index).groupby("split"))
    known, folder = birds[[COLUMN, "y", "split"]], out / f"birds-{seed}"
    result = cuvbench.repair(
        known, label="y", model=first, swap="object", image_root=path.parent, seed=seed, out=folder
    )
    print(result.repair.outcome, result.repair.chosen)
    answers = pd.read_csv(folder / "predictions.csv").merge(birds[[COLUMN, "place"]])
    for column in answers.filter(like="prediction_"):
        right = answers[column] == answers.y
        print(
            column, f"accuracy {right.mean():.3f}", right.groupby([answers.y, answers.place]).mean().round(3).to_dict()
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *map(int, sys.argv[3:]))

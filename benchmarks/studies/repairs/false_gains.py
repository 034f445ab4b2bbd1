"""How often a repair claims to improve the best possible model: `python -m benchmarks.studies.repairs.false_gains`.

One pixel shows the label, under noise that may be larger in one group. Another shows the group, and the rest are noise.
The model cuts the first pixel in the middle, which gives both the best accuracy and the best worst cell.
"""

from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from torch import nn

import cuvbench
from cuvbench.classifiers.onnx import to_onnx

REPAIRS, SIZES, NOISE_RATIOS, PIXELS = 100, (300, 1000, 3000), (1.0, 1.5), 8


def write_best_model(file: Path) -> None:
    last = nn.Linear(PIXELS, 1)
    last.load_state_dict({"weight": 20 * torch.eye(PIXELS)[:1], "bias": torch.tensor([-10.0])})
    file.write_bytes(to_onnx(nn.Sequential(nn.Flatten(), last), (1, 1, PIXELS)).SerializeToString())


def outcome(seed: int, model: Path) -> str:
    rng, size = np.random.default_rng(seed), SIZES[seed % len(SIZES)]
    label, group = rng.integers(0, 2, size), (rng.random(size) < 0.3).astype(int)
    pixels = rng.normal(0.5, 0.08, (size, PIXELS))
    pixels[:, 0] = rng.normal(0.42 + 0.16 * label, 0.08 * NOISE_RATIOS[seed % len(NOISE_RATIOS)] ** group)
    pixels[:, 1] += 0.4 * group - 0.2
    table, images = pd.DataFrame({"label": label, "group": group}), torch.tensor(pixels.clip(0, 1))[:, None, None]
    question = {"label": "label", "sensitive": "group", "mean": 0, "no_images": True, "seed": seed}
    return cuvbench.repair(table, images=images, model=model, out=model.with_name("out"), **question).repair.outcome


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        write_best_model(best := Path(folder, "best.onnx"))
        print(dict(Counter(outcome(seed, best) for seed in range(REPAIRS))))

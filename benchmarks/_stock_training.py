"""The script that a researcher would write: a DataLoader, float32, one seed after another, on all cores."""

from itertools import chain, islice, repeat
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

from cuvbench.classifiers.backbones import small_cnn
from cuvbench.classifiers.options import TrainingOptions


def train_seeds(file: Path, terms: TrainingOptions, seeds: range, device: str, threads: int) -> list[float]:
    """Return each seed's test accuracy."""
    torch.set_num_threads(threads)
    data = load_file(file)
    splits = ("train", "validation", "test")
    train, validation, test = (
        TensorDataset(data[f"{split}/images"] / 255, data[f"{split}/labels"]) for split in splits
    )
    return [accuracy(fit(train, validation, terms, seed, device), test, device) for seed in seeds]


def fit(train: TensorDataset, validation: TensorDataset, terms: TrainingOptions, seed: int, device: str) -> nn.Module:
    torch.manual_seed(seed)
    channels, height, width = train[0][0].shape
    model = small_cnn((channels, height, width), 2, batch_norm=True).to(device)
    rate, decay = terms.rate_and_decay(len(train))
    optimiser = torch.optim.AdamW(model.parameters(), rate, betas=(0.9, 0.99), weight_decay=decay)
    updates = terms.updates_for(len(train))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, updates, pct_start=0.03, cycle_momentum=False)
    loader = DataLoader(train, terms.batch_size, shuffle=True, drop_last=True, pin_memory=device == "cuda")
    for images, labels in islice(chain.from_iterable(repeat(loader)), updates):
        loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    print(f"    seed {seed}: validation accuracy {accuracy(model, validation, device):.3f}")
    return model


@torch.no_grad()
def accuracy(model: nn.Module, split: TensorDataset, device: str) -> float:
    model.eval()
    correct: list[Tensor] = [
        model(images.to(device)).argmax(1).cpu() == labels for images, labels in DataLoader(split, 256)
    ]
    return float(torch.cat(correct).double().mean())

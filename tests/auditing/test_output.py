"""An audit replaces only what it wrote, and never an input."""

import shutil
from pathlib import Path

import pytest
import torch

from cuvbench import InputError


def with_model(gate, data, **options):
    images = torch.zeros(len(data), 3, 2, 2, dtype=torch.uint8)
    return gate(data, prediction=None, model=lambda batch: batch.mean((1, 2, 3)) - 1, images=images, **options)


def test_the_users_own_predictions_stay(predictions, gate, tmp_path):
    gate(data := predictions(each=20), out=tmp_path)
    (tmp_path / "predictions.csv").write_text("mine")
    gate(data, out=tmp_path)
    with pytest.raises(InputError, match="did not write"):
        with_model(gate, data, out=tmp_path)
    assert (tmp_path / "predictions.csv").read_text() == "mine"


def test_our_own_predictions_go_unless_they_were_changed_or_are_an_input(predictions, gate, tmp_path):
    data, ours = predictions(each=20), tmp_path / "predictions.csv"
    with_model(gate, data, out=tmp_path)
    written = ours.read_bytes()
    gate(data, join=ours, prediction="prediction", out=tmp_path)
    with pytest.raises(InputError, match="is an input"):
        with_model(gate, data, join=ours, where="prediction=0", out=tmp_path)
    assert ours.read_bytes() == written
    gate(data, out=tmp_path)
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["audit.html", "audit.json", "audit.md", "junit.xml"]


def test_a_folder_of_the_first_release_keeps_a_file_that_its_audit_did_not_write(predictions, gate, tmp_path):
    out = shutil.copytree(Path(__file__).parents[1] / "fixtures/format-1/audit", tmp_path / "audit")
    (out / "audit.json").write_text((out / "audit.json").read_text(encoding="utf-8").replace("input_rule", "x"))
    gate(predictions(), out=out)
    assert (out / "predictions.csv").exists()


@pytest.mark.parametrize("marker", ["", "[]", "{"])
def test_a_damaged_marker_is_no_marker(predictions, gate, tmp_path, marker):
    (tmp_path / ".cuvbench").write_text(marker)
    gate(predictions(), out=tmp_path)
    (tmp_path / ".cuvbench").write_text(marker)
    with pytest.raises(InputError, match="did not write"):
        gate(predictions(), out=tmp_path)

import numpy as np
import pytest
import torch

from cuvbench.core.runtime import Runtime, running
from cuvbench.core.training import Sampler, batches, infer

IMAGES = torch.arange(5, dtype=torch.uint8).mul(51).view(5, 1, 1, 1).expand(5, 3, 4, 4)


def test_rows_stay_together_and_are_drawn_by_weight():
    with running(Runtime()):
        images, rows = Sampler(IMAGES, torch.arange(5), size=4000, weights=np.array([0, 1, 0, 3, 0.0]))()
    torch.testing.assert_close(images[:, 0, 0, 0], rows / 5)
    assert images.is_contiguous(memory_format=torch.channels_last)
    assert set(rows.tolist()) == {1, 3}
    assert (rows == 3).float().mean() == pytest.approx(0.75, abs=0.03)


def test_inference_keeps_the_order_across_batches():
    sizes = []

    def brightness(images):
        sizes.append(len(images))
        return images.mean((1, 2, 3))

    found = infer(brightness, IMAGES.repeat(4, 1, 1, 1), pixels=1000 * 1000)
    torch.testing.assert_close(found, (torch.arange(5) / 5).repeat(4))
    assert sizes == [8, 8, 4]


def test_training_data_lives_on_the_device_as_bytes():
    with running(Runtime(torch.device("meta"))):
        (stored,) = Sampler(IMAGES, size=2).tensors
    assert (stored.device.type, stored.dtype) == ("meta", torch.uint8)


def test_data_too_large_for_the_card_stays_where_it_is(monkeypatch):
    monkeypatch.setattr(batches, "current", lambda: Runtime(torch.device("cuda")))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (IMAGES.nbytes, 10 * IMAGES.nbytes))
    assert batches.resident(IMAGES) is IMAGES


@pytest.mark.gpu
@pytest.mark.parametrize("share", [0, 0.25])
def test_batches_reach_the_gpu_whether_or_not_the_data_fits(monkeypatch, share):
    monkeypatch.setattr(batches, "_RESIDENT_SHARE", share)
    with running(Runtime(torch.device("cuda"))):
        images, rows = Sampler(IMAGES, torch.arange(5), size=8, weights=np.ones(5))()
    assert images.is_cuda
    torch.testing.assert_close(images[:, 0, 0, 0], rows / 5)

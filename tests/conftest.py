import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import settings
from matplotlib.cbook import get_sample_data
from PIL import Image

from cuvbench.cli import main
from tests.forked_workers import ForkedPopen
from tests.remembered_faces import FOLDER, remember_faces

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUVBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def remembered_faces(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(FOLDER, str(tmp_path_factory.mktemp("faces")))
        remember_faces(patch.setattr)
        yield


@pytest.fixture(scope="session", autouse=True)
def forked_workers():
    """Scripts that the tests start, and one run of the engine's own tests, still start whole interpreters."""
    with pytest.MonkeyPatch.context() as patch:
        if sys.platform == "linux":
            patch.setattr("cuvbench.engine.process.Popen", ForkedPopen)
        yield


@pytest.fixture
def without_figures(monkeypatch):
    """For a run whose figures are not looked at. Drawing them takes longer than a small run's steps."""
    monkeypatch.setattr("cuvbench.reports.leaderboard.files._draw", lambda plot, *files: [f.touch() for f in files])


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


def draw_bars(table, shape=(1, 12, 16)):
    """A bar whose length and light are attributes, on the left or the right."""
    length, light = (
        torch.tensor(table[name].to_numpy(float)).float()[:, None, None, None] for name in ("length", "light")
    )
    right = torch.tensor((table["side"] == "right").to_numpy())[:, None, None, None]
    down, across = torch.arange(shape[1])[:, None] / shape[1], torch.arange(shape[2]) / shape[2]
    bar = ((0.2 + length / 150 - down) * shape[1]).clamp(0, 1) * ((across >= 0.5) == right)
    return (bar * (80 + 175 * light)).round().byte().expand(-1, shape[0], -1, -1).contiguous()


@pytest.fixture(scope="session")
def bars():
    """`bars(count)` gives a table, in which length (0 to 100) causes light, and its images."""

    def make(count, shape=(1, 12, 16), seed=0):
        rng = np.random.default_rng(seed)
        length = rng.uniform(0, 100, count)
        light, side = 0.004 * length + rng.uniform(0, 0.6, count), rng.choice(["left", "right"], count)
        table = pd.DataFrame({"length": length, "light": light, "side": side})
        return table, draw_bars(table, shape)

    make.draw = draw_bars
    return make


@pytest.fixture(scope="session")
def portrait():
    """The public-domain photograph of Grace Hopper that comes with matplotlib, as uint8 3×300×256."""
    with Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)) as photo:
        return torch.from_numpy(np.array(photo.reduce(2))).permute(2, 0, 1).contiguous()


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run a command line, and return its exit status with what it printed."""

    def call(*arguments):
        monkeypatch.setattr("sys.argv", ["cuvbench", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, "".join(capsys.readouterr())

    return call


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)

import re
import tomllib
from pathlib import Path

import pytest

from cuvbench.bench.components import Components
from cuvbench.bench.spec import read_spec

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(language):
    found = [(page, re.findall(f"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.S)) for page in PAGES]
    return [
        pytest.param(code, id=f"{page.parent.name}-{page.stem}-{index}")
        for page, codes in found
        for index, code in enumerate(codes)
    ]


@pytest.mark.parametrize("code", blocks("python"))
def test_a_python_example_runs(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code, {"__name__": "example"})


@pytest.mark.parametrize("code", blocks("toml"))
def test_a_spec_names_only_what_exists(code, tmp_path):
    spec, _ = read_spec(
        {"dataset": "faces", "classifiers": ["baseline"] * ("forecasters" not in code), **tomllib.loads(code)}
    )
    (tmp_path / "photos").mkdir()
    if "my-model" in code:
        timm = pytest.importorskip("timm")
        timm.models.save_for_hf(timm.create_model("test_resnet"), tmp_path / "my-model", safe_serialization=True)
    components = Components(spec, tmp_path)
    assert (components.track_sets if spec.forecasters else components.datasets)(None).points
    components.check()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

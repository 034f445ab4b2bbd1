import re
import tomllib
from pathlib import Path

import pytest

from benchmarks import publish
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
def test_a_python_example_runs(code, tmp_path, monkeypatch, without_figures):
    monkeypatch.chdir(tmp_path)
    exec(code, {"__name__": "example"})


@pytest.mark.parametrize("code", blocks("toml"))
def test_a_spec_names_only_what_exists(code, tmp_path, monkeypatch):
    spec, _ = read_spec(
        {"dataset": "faces", "classifiers": ["baseline"] * ("forecasters" not in code), **tomllib.loads(code)}
    )
    (tmp_path / "photos").mkdir()
    if "my-model" in code:
        timm = pytest.importorskip("timm")
        timm.models.save_for_hf(timm.create_model("test_resnet"), tmp_path / "my-model", safe_serialization=True)
    if "mine:" in code:
        [method] = [block.values[0] for block in blocks("python") if block.id.startswith("tutorials-benchmark")]
        (tmp_path / "mine.py").write_text(method)
        monkeypatch.syspath_prepend(tmp_path)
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


def test_the_published_tables_are_those_of_the_stored_results():
    for text in (page.read_text(encoding="utf-8") for page in publish.PAGES):
        assert "<!-- end -->" in text and publish.filled(text) == text

"""Every kind of page in a browser: its first screen, the keyboard, a phone, print, and axe-core."""

import re
from functools import cache
from unittest.mock import patch
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

import cuvbench
from cuvbench.core.attributes import Attribute
from cuvbench.core.results.run import GeneratorCard
from cuvbench.reports.audit.handover import digest
from cuvbench.reports.generator import write_generator_page
from cuvbench.reports.terminal import print_blocks
from tests.reports.outcomes import OUTCOMES

PHONE, DESK, A4 = {"width": 390, "height": 720}, {"width": 1280, "height": 720}, {"width": 690, "height": 1000}
UNFOLD = "document.querySelectorAll('details').forEach(part => part.open = true)"
RAW = r"smiling=1'|\bgate\b|undefined|0\.0000|\bnan\b|\bNone\b(?! of| is)|'-?1'|group -?1"
LONG_NAME = "augment_and_reweight+fairface"


@pytest.fixture(scope="module")
def audits(tmp_path_factory):
    @cache
    def make(name):
        out = tmp_path_factory.mktemp("audit") / "out"
        with patch("cuvbench.reports.audit.page._MOST_LINES", 0):  # its folded curves take longer than all the rest
            return OUTCOMES[name][0](out), out

    return make


@pytest.fixture(scope="module")
def files(audits, shared_runs):
    runs = shared_runs

    @cache
    def make(name):
        if name in OUTCOMES:
            return audits(name)[1] / "audit.html"
        if name == "leaderboard":
            scores = {"baseline": (0.75, 0.5, 0.47), "reweight": (0.874, 0.04, 0.047), LONG_NAME: (0.885, 0.02, 0.006)}
            folder = runs.save(runs.benchmark(scores, generators={}))
            cuvbench.report(folder, out=folder)
            return folder / "report.html"
        card = GeneratorCard(
            version="0.3.0",
            digest="abc",
            method="cuvgan",
            options={},
            seed=0,
            seconds=61,
            shape=(3, 32, 32),
            sizes={"train": 900},
            metrics={},
            verdict=[],
            fit_for=["color"],
            attributes={"color": Attribute(low=0, high=1)},
            fitness=["This generator is fit for an audit of color."],
            sweeps=[[runs.picture("color")]],
        )
        return write_generator_page(card, runs.save(name="generator"))

    return make


@pytest.fixture(scope="module")
def visit(browser, files):
    """One tab serves all the tests. No page may ask the network for anything, or raise an error."""
    page, trouble = browser.new_page(), []
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))

    def go(name, size=DESK, scheme="light", fragment=""):
        page.set_viewport_size(size)
        page.emulate_media(media="screen", color_scheme=scheme)
        page.goto(files(name).as_uri() + fragment)
        return page

    yield go
    assert trouble == []


def bottom(page, selector):
    return page.evaluate("selector => document.querySelector(selector).getBoundingClientRect().bottom", selector)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize("name", OUTCOMES)
def test_an_audits_first_screen_says_what_was_found_how_grave_it_is_and_what_to_do(name, visit):
    page, expected = visit(name), OUTCOMES[name][1]
    parts = (f".finding.{expected.tone}", ".outcome", ".advice", ".picture")
    texts = page.evaluate("parts => parts.map(part => document.querySelector('.beside ' + part)?.innerText)", parts)
    assert [(words, text) for words, text in zip(expected[1:], texts, strict=True) if words not in (text or "")] == []
    assert bottom(page, ".picture > :last-child") <= DESK["height"] and bottom(page, ".advice") <= DESK["height"]
    assert "/tmp" not in page.title()

    page.set_viewport_size(PHONE)
    assert bottom(page, ".picture :is(.panel, img)") <= PHONE["height"]
    page.evaluate(UNFOLD)
    assert fits(page) and not re.search(RAW, page.inner_text("body"))


@pytest.mark.parametrize("name", OUTCOMES)
def test_the_terminal_and_the_summary_say_what_the_page_does(name, audits):
    (result, out), expected, console = audits(name), OUTCOMES[name][1], Console(width=100, record=True)
    print_blocks(digest(result), console)
    summary = MarkdownIt().render((out / "audit.md").read_text(encoding="utf-8")).replace("&quot;", '"')
    for text in (console.export_text(), re.sub("<[^>]*>", "", summary)):
        assert [words for words in expected[1:4] if words not in " ".join(text.split())] == []
    assert all(verdict.advice for verdict in result.verdicts) and expected.advice in " ".join(
        verdict.advice for verdict in result.verdicts
    )
    assert (ElementTree.parse(out / "junit.xml").find(".//failure") is None) == result.passed


@pytest.mark.parametrize("size", [PHONE, DESK])
@pytest.mark.parametrize(("name", "found"), [("leaderboard", LONG_NAME), ("generator", "fit for an audit of color")])
def test_other_first_screens_have_a_finding_advice_and_a_picture(name, found, size, visit):
    page = visit(name, size)
    assert found in page.inner_text(".finding") and bottom(page, ".advice") <= size["height"]
    picture = page.locator(".picture img").first.bounding_box()
    assert picture["y"] + (picture["height"] if size is DESK else 0) < size["height"]
    page.evaluate(UNFOLD)
    assert fits(page) and page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


@pytest.mark.parametrize("name", ["cause shown", "explained", "leaderboard", "generator"])
def test_axe_finds_no_serious_fault_in_either_theme(name, visit):
    axe, page = pytest.importorskip("axe_playwright_python.base"), visit(name, PHONE)
    page.evaluate(UNFOLD)
    page.evaluate(axe.AXE_SCRIPT)
    run = """rules => axe.run({...rules, resultTypes: ['violations']}).then(found => found.violations
        .filter(one => ['serious', 'critical'].includes(one.impact)).map(one => [one.id, one.nodes[0].html]))"""
    assert page.evaluate(run, {}) == []
    page.emulate_media(color_scheme="dark")  # which changes colours alone
    assert int(re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) < 50
    assert page.evaluate(run, {"runOnly": ["color-contrast", "link-in-text-block"]}) == []


def test_a_table_sorts_best_first_and_on_a_phone_says_that_it_scrolls(visit):
    page = visit("leaderboard", PHONE)
    page.evaluate(UNFOLD)
    table, ranked = page.locator("[data-name=classifiers]"), [LONG_NAME, "reweight", "baseline"]
    for column, expected in (("Accuracy", ranked), ("Accuracy", ranked[::-1]), ("Flips", ranked)):
        table.get_by_role("button", name=column).press("Enter")
        assert [name.split()[0] for name in table.locator("tbody th[scope=row]").all_inner_texts()] == expected
    page.wait_for_selector(".overflows[tabindex='0'] > [data-name=classifiers]")


def test_a_link_or_an_address_opens_a_folded_section(visit):
    page = visit("cause shown", fragment="#Limits")
    assert page.locator("details[open] > summary").all_inner_texts() == ["Limits"]
    page.get_by_role("link", name="The answers that flipped").press("Enter")
    assert "edits from 'edits.csv'" in page.locator("details[open]").last.inner_text()


def test_the_keyboard_enlarges_a_picture_to_a_phones_width(visit):
    page = visit("cause shown", PHONE)
    assert page.evaluate("parseFloat(getComputedStyle(document.querySelector('.captions span')).fontSize)") >= 12
    page.get_by_role("button", name="Enlarge").first.press("Enter")
    frames = page.locator("dialog figure")
    assert (
        frames.count() == 2 and frames.first.bounding_box()["width"] > 300 and "original" in frames.first.inner_text()
    )
    page.keyboard.press("Escape")
    assert page.evaluate("document.activeElement.className") == "enlarge" and not frames.first.is_visible()


@pytest.mark.parametrize("name", ["cause shown", "leaderboard"])
def test_print_shows_what_is_folded_within_the_papers_width(name, visit):
    page = visit(name, A4)
    page.emulate_media(media="print")
    assert fits(page) and page.evaluate("[...document.querySelectorAll('table')].every(one => one.checkVisibility())")

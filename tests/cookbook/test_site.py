"""The site, opened from a folder in a real browser."""

import os
import shutil
import socket
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbclient import NotebookClient
from playwright.sync_api import expect, sync_playwright

from cookbook.layout import NOTEBOOKS
from cookbook.site import build_site
from pi_jev_demo.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*MystReferenceResolver.app. is deprecated")

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = "<script>document.title=1</script><img src=x onerror=document.title=1> $a and $b"
CELLS = [
    f"""
from pi_jev_demo import Jev, Pi, bash, display, say
Jev("simulated")
with Pi("real", gate=lambda call: "allow") as pi:
    run = pi.prompt("Print it", script=[bash("echo '{MARKUP}'"), say("Done")])
run""",
    'display.slider(lambda t: display.bars({"frame": t}), [0.1, 0.9], start=0.5)',
]
CHAPTERS = sorted(path.stem for path in NOTEBOOKS.glob("*.ipynb"))


@pytest.fixture(scope="module")
def browser():
    chromium = (
        os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    )
    assert chromium, "Install Chromium, or set CHROMIUM to the path of Chrome."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    """A page that fails its test on a script error, or a request for anything but a file."""
    page, faults = browser.new_page(offline=True), []
    page.on("request", lambda sent: sent.url.startswith(("file:", "data:")) or faults.append(sent))
    page.on("requestfailed", lambda sent: faults.append(sent))
    page.on("pageerror", lambda error: faults.append(error))
    yield page
    page.close()
    assert not faults


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    out = tmp_path_factory.mktemp("site") / "课程 site"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket.socket, "connect", lambda *_: pytest.fail("The build went online."))
        build_site(out)
    return out


def test_every_link_and_picture_leads_somewhere(site):
    broken = []
    for file in site.rglob("*.html"):
        soup = BeautifulSoup(file.read_text("utf-8"), "html.parser")
        broken += [(file.name, link.text) for link in soup.select(".xref.myst")]
        for node in soup.select("[href], [src]"):
            url = urlsplit(node.get("href") or node.get("src") or "")
            if not url.scheme and url.path and not (file.parent / unquote(url.path)).exists():
                broken.append((file.name, url.path))
    assert not broken


def test_every_page_opens_with_no_outside_request(site, page):
    files = sorted(site.rglob("*.html"))
    assert len(files) > 2 * len(CHAPTERS) >= 18
    for file in files:
        page.goto(file.as_uri())
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)"), file


@pytest.mark.parametrize(
    ("front", "folder"), [("index", "notebooks"), ("README.zh", "notebooks/zh")]
)
def test_the_sidebar_lists_one_editions_chapters(site, page, front, folder):
    page.goto((site / f"{front}.html").as_uri())
    links = page.locator(".sidebar-tree a[href^=notebooks]:visible").all()
    assert [a.get_attribute("href") for a in links] == [f"{folder}/{c}.html" for c in CHAPTERS]


def test_a_chapter_links_to_its_translation_and_back(site, page):
    english = (site / "notebooks" / "03_tool_gating.html").as_uri()
    page.goto(english)
    page.click("a.edition")
    assert page.url.endswith("notebooks/zh/03_tool_gating.html")
    assert page.get_attribute("html", "lang") == "zh-CN"
    page.click("a.edition")
    assert page.url == english


@pytest.mark.parametrize(
    ("front", "query", "chapter"),
    [
        ("index", "Reliability DIAGRAM", "notebooks/06_calibration"),
        ("README.zh", "可靠性", "notebooks/zh/06_calibration"),
    ],
)
def test_search_finds_words_of_both_languages(site, page, front, query, chapter):
    page.goto((site / f"{front}.html").as_uri())
    page.fill(".sidebar-search", query)
    page.press(".sidebar-search", "Enter")
    page.locator(f"#results a[href^='{chapter}']").first.click()
    expect(page.locator("article")).to_contain_text(query, ignore_case=True)


def test_markup_in_a_query_stays_text(site, page):
    page.goto((site / "search.html").as_uri() + f"?q={MARKUP}")
    expect(page.locator("#count")).to_contain_text(MARKUP)


def test_a_run_shows_markup_as_text_in_both_themes_and_a_slider_slides(tmp_path, page, pi_command):
    cells = [nbformat.v4.new_markdown_cell("# Markup"), *map(nbformat.v4.new_code_cell, CELLS)]
    notebook = NotebookClient(nbformat.v4.new_notebook(cells=cells)).execute()
    (tmp_path / "notebooks").mkdir()
    nbformat.write(notebook, tmp_path / "notebooks" / "markup.ipynb")
    build_site(tmp_path / "site", tmp_path / "notebooks")

    inks = set()
    for theme in ("light", "dark"):
        page.emulate_media(color_scheme=theme)
        page.goto((tmp_path / "site" / "notebooks" / "markup.html").as_uri())
        run = page.locator(".pi-jev").first
        assert run.inner_text().count(MARKUP) == 2  # the command, and what it printed
        assert page.title().startswith("Markup")
        ink, prose = (
            node.evaluate("node => getComputedStyle(node).color")
            for node in (run, page.locator("h1"))
        )
        assert ink == prose
        inks.add(ink)
    assert len(inks) == 2

    frame = page.locator(".pi-jev:visible").last
    expect(frame).to_contain_text("0.50")
    page.press("input[type=range]", "ArrowRight")
    expect(frame).to_contain_text("0.90")


def test_a_file_in_the_way_is_named(tmp_path):
    (tmp_path / "site").write_text("mine", "utf-8")
    with pytest.raises(InputError, match="Choose another --out"):
        build_site(tmp_path / "site", NOTEBOOKS / "figures")  # no chapters, for speed

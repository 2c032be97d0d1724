"""The site, opened from a folder in a real browser."""

import json
import shutil
import socket
from urllib.parse import quote, unquote, urlsplit

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbclient import NotebookClient
from playwright.sync_api import expect

from cookbook import layout
from cookbook.layout import NOTEBOOKS
from cookbook.site import build_site
from pi_jev_demo.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*MystReferenceResolver.app. is deprecated")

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
CHAPTERS = sorted(path.stem for path in layout.CHAPTERS.glob("[0-9]*.py"))
PHONE = {"width": 390, "height": 844}

# What a reader would have to scroll sideways to see. Only code may be that wide.
CUT_OFF = """async () => {
  document.querySelectorAll("details").forEach((fold) => (fold.open = true));
  for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame);
  const wide = (node) => node.scrollWidth > node.clientWidth + 1;
  const boxes = document.querySelectorAll("html, .pi-jev, .table-wrapper, .cell_output .output");
  return [...boxes].filter(wide).map((node) => node.innerText.slice(0, 80));
}"""
# For each drawing, the height on the screen of its smallest letters.
SMALLEST_TEXT = """async () => {
  const found = {};
  for (const image of document.querySelectorAll("article img")) {
    const [kind, data] = image.currentSrc.split(",");
    if (!kind.startsWith("data:image/svg")) continue;
    const copy = document.body.appendChild(document.createElement("div"));
    copy.innerHTML = atob(data);
    const scale = image.width / copy.querySelector("svg").viewBox.baseVal.width;
    const size = (text) => parseFloat(getComputedStyle(text).fontSize) * scale;
    found[image.alt] = Math.min(...[...copy.querySelectorAll("text")].map(size));
    copy.remove();
  }
  return found;
}"""
FOCUS_IS_ON_SCREEN = """() => {
  const { left, right, top, bottom } = document.activeElement.getBoundingClientRect();
  return right > 0 && left < innerWidth && bottom > 0 && top < innerHeight;
}"""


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


def search(page, site, query):
    """Each result's address and title, from the edition that is in the query's language."""
    results = "search.html" if query.isascii() else "search.zh.html"
    page.goto(f"{(site / results).as_uri()}?q={quote(query)}")
    return [(a.get_attribute("href"), a.inner_text()) for a in page.locator("#results a").all()]


@pytest.mark.parametrize(
    ("query", "first", "title"),
    [
        ("门控阈值", "notebooks/zh/03_", "门控"),
        ("安装Pi", "notebooks/zh/08_", "安装"),
        ("什么是置信度", "notebooks/zh/00_", "› 置信度"),
        ("讲师", "docs/instructor.zh.html", "讲师"),
        ("instructor", "docs/instructor.html", "instructors"),
        ('"fail closed"', ("notebooks/03_", "docs/gate.html", "docs/glossary.html"), ""),
        ("What is a noul?", "notebooks/00_", "Noul"),
        ("ECE", ("notebooks/06_", "docs/calibration.html"), ""),
    ],
)
def test_search_puts_the_right_section_first(site, page, query, first, title):
    (url, heading), *_ = search(page, site, query)
    assert url.startswith(first) and title in heading, (url, heading)


def test_search_finds_no_word_inside_another(site, page):
    assert search(page, site, "ECE")
    assert {mark.lower() for mark in page.locator("#results mark").all_inner_texts()} == {"ece"}
    assert not search(page, site, "hreshold")


def test_the_language_switch_keeps_a_search(site, page):
    search(page, site, "noul")
    page.click("a.edition")
    expect(page.locator("#count")).to_contain_text("与“noul”匹配")


def test_the_menu_has_the_whole_manual_in_the_order_of_need(site, page):
    def menu(front):
        page.goto((site / front).as_uri())
        links = page.locator(".sidebar-tree a[href^=docs]").all()
        return [a.get_attribute("href").removeprefix("docs/").removesuffix(".html") for a in links]

    english, chinese = menu("index.html"), menu("README.zh.html")
    assert english[0] == "course" and english.index("everyday") < english.index("architecture")
    assert [name.removesuffix(".zh") for name in chinese] == english
    pages = {file.stem for file in layout.DOCS.glob("*.md")}
    assert {*english, *chinese} == pages, "Add the page to the manual's table in both READMEs."


def test_a_chinese_chapter_leads_to_its_neighbours_in_chinese(site, page):
    page.goto((site / "notebooks" / "zh" / f"{CHAPTERS[1]}.html").as_uri())
    expect(page.locator(".prev-page")).to_contain_text("上一页")
    page.get_by_text("下一页").click()
    assert page.url.endswith(f"zh/{CHAPTERS[2]}.html")


@pytest.mark.parametrize("folder", ["notebooks", "notebooks/zh"])
def test_each_chapter_offers_a_notebook_that_needs_no_other_file(site, folder):
    for name in CHAPTERS:
        soup = BeautifulSoup((site / folder / f"{name}.html").read_text("utf-8"), "html.parser")
        assert "python -m cookbook lab" in soup.select_one(".download").text
        offered = nbformat.read(site / folder / soup.select_one(".download a")["href"], 4)
        original = nbformat.read(NOTEBOOKS.parent / folder / f"{name}.ipynb", 4)
        for ours, theirs in zip(offered.cells, original.cells, strict=True):
            assert ours == theirs if ours.cell_type == "code" else "figures/" not in ours.source


@pytest.mark.parametrize("width", [390, 1280])
def test_no_card_or_table_is_cut_off(site, page, width):
    page.set_viewport_size({"width": width, "height": 844})
    cut = {}
    for file in site.rglob("*.html"):
        page.goto(file.as_uri())
        cut[file.relative_to(site).as_posix()] = page.evaluate(CUT_OFF)
    assert not {name: texts for name, texts in cut.items() if texts}


def test_drawings_can_be_read_on_a_phone(site, page):
    page.set_viewport_size(PHONE)
    sizes = {}
    for file in site.glob("notebooks/**/*.html"):
        page.goto(file.as_uri())
        sizes |= page.evaluate(SMALLEST_TEXT)
    assert len(sizes) > len(list(layout.CHAPTERS.glob("figures/*.svg")))
    assert not {drawing: size for drawing, size in sizes.items() if size < 10}


@pytest.mark.parametrize("width", [390, 960, 1280, 1500])
def test_the_keyboard_reaches_the_menu_and_never_leaves_the_screen(site, page, width):
    page.set_viewport_size({"width": width, "height": 844})
    page.emulate_media(reduced_motion="reduce")
    page.goto((site / "docs" / "course.html").as_uri())
    for _ in range(200):
        page.keyboard.press("Tab")
        page.wait_for_function(FOCUS_IS_ON_SCREEN, timeout=5000)
        if page.locator("label[for=__navigation]:focus").count():
            page.keyboard.press("Enter")
        if page.locator(f".sidebar-tree a[href*='{CHAPTERS[3]}']:focus").count():
            break
    page.keyboard.press("Enter")
    page.wait_for_url(f"**/{CHAPTERS[3]}.html")

    while page.keyboard.press("Tab") or not page.locator(".prev-page:focus").count():
        page.wait_for_function(FOCUS_IS_ON_SCREEN, timeout=5000)


def test_escape_closes_the_menu_and_returns_to_its_button(site, page):
    page.set_viewport_size({"width": 960, "height": 844})
    page.goto((site / "index.html").as_uri())
    button = page.get_by_role("button", name="Menu")
    button.press("Enter")
    expect(page.locator(".sidebar-tree")).to_be_in_viewport()
    page.keyboard.press("Escape")
    expect(page.locator(".sidebar-tree")).to_be_hidden()
    expect(button).to_be_focused()


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_links_stand_out_from_the_page(site, page, theme):
    def luminance(selector, part):
        colour = page.locator(selector).first.evaluate(f"node => getComputedStyle(node).{part}")
        channels = [int(n) / 255 for n in colour.removeprefix("rgb(").strip(")").split(",")]
        r, g, b = (c / 12.92 if c < 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05

    page.emulate_media(color_scheme=theme)
    page.goto((site / "index.html").as_uri())
    pair = luminance("article p a", "color"), luminance("body", "backgroundColor")
    assert max(pair) / min(pair) >= 4.5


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

    page.goto((tmp_path / "site" / "index.html").as_uri())
    page.go_back()
    expect(frame).to_contain_text(["0.10", "0.50", "0.90"][int(page.input_value("[type=range]"))])


def everything_in(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


def test_an_instructors_own_work_is_not_published(tmp_path, monkeypatch, site, pi_command):
    notebooks = shutil.copytree(NOTEBOOKS, tmp_path / "notebooks")
    monkeypatch.setattr(layout, "NOTEBOOKS", notebooks)
    answered = nbformat.read(notebooks / "03_tool_gating.ipynb", 4)
    exercise = next(c for c in answered.cells if "exercise" in c.metadata.get("tags", []))
    exercise.source = "MY_ANSWER = 1"
    nbformat.write(answered, notebooks / "03_tool_gating.ipynb")
    scratch = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("MY_SECRET = 1")])
    for name in ("Untitled.ipynb", "03_tool_gating-Copy1.ipynb", "zh/10_mine.ipynb"):
        nbformat.write(scratch, notebooks / name)

    build_site(tmp_path / "site")
    published = everything_in(tmp_path / "site")
    assert b"MY_ANSWER" not in published and b"MY_SECRET" not in published
    pages = [file / "notebooks" / "03_tool_gating.html" for file in (site, tmp_path / "site")]
    before, after = (file.read_text("utf-8").count('class="pi-jev ') for file in pages)
    assert before == after > 0
    assert "MY_ANSWER" in (notebooks / "03_tool_gating.ipynb").read_text("utf-8")


@pytest.mark.parametrize("listed", [True, False], ids=["current", "from 0.1.0"])
def test_a_rebuild_removes_its_stale_pages_and_no_other_file(tmp_path, site, listed):
    out = shutil.copytree(site, tmp_path / "site")
    if not listed:
        (out / ".pi-jev-site.json").unlink()
    (out / "notebooks" / "mine.html").write_text("mine", "utf-8")

    build_site(out, notebooks=tmp_path)  # a folder with no chapter
    assert not list(out.glob("notebooks/**/0*.html"))
    assert (out / "notebooks" / "mine.html").read_text("utf-8") == "mine"
    assert "docs/gate.html" in json.loads((out / ".pi-jev-site.json").read_text("utf-8"))


@pytest.mark.parametrize("name", ["site", "site/index.html"])
def test_a_file_in_the_way_is_named_and_kept(tmp_path, name):
    mine = tmp_path / name
    mine.parent.mkdir(exist_ok=True)
    mine.write_text("mine", "utf-8")
    with pytest.raises(InputError, match="Choose another --out"):
        build_site(tmp_path / "site", notebooks=tmp_path)
    assert mine.read_text("utf-8") == "mine"

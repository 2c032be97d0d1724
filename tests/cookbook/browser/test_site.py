"""The site, opened from a folder in a real browser."""

import json
import re
import shutil
import socket
from pathlib import Path
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat import v4
from playwright.sync_api import expect

from cookbook import layout
from cookbook.layout import NOTEBOOKS
from cookbook.site import build_site, editions, pages
from pi_jev_demo import Pi, bash, display, say
from pi_jev_demo.display.views import view
from pi_jev_demo.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*MystReferenceResolver.app. is deprecated")

MARKUP = "<script>document.title=1</script><img src=x onerror=document.title=1> $a and $b"
CHAPTERS = sorted(path.stem for path in layout.CHAPTERS.glob("[0-9]*.py"))
PHONE = {"width": 390, "height": 844}
LOCAL = ("file:", "data:", "blob:")

LINKS = """[...new Set([...document.querySelectorAll("a[href]")].map((a) => a.href.split("#")[0]))]
  .filter((href) => href.startsWith("file:"))"""
UNRESOLVED = """[...document.querySelectorAll(".xref.myst, img")]
  .filter((node) => !node.naturalWidth).map((node) => location + node.outerHTML)"""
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
# Where the focus is, once it is on the screen. It is false for as long as the focus is not.
FOCUS = """() => {
  const node = document.activeElement, { left, right, top, bottom } = node.getBoundingClientRect();
  const where = [node.htmlFor, node.className, node.closest(".sidebar-tree") && node.href].join();
  return right > 0 && left < innerWidth && bottom > 0 && top < innerHeight && where;
}"""
# How far below the top of the screen the address's section starts, once the page is at rest.
TARGET_TOP = """async () => {
  const top = () => document.querySelector(":target").getBoundingClientRect().top;
  for (let still = 0, last; still < 5; still = top() === last ? still + 1 : 0) {
    last = top();
    await new Promise(requestAnimationFrame);
  }
  return top();
}"""


@pytest.fixture(scope="module")
def tab(browser):
    tab = browser.new_page(offline=True)
    tab.set_default_timeout(20_000)
    faults = []
    tab.on("request", lambda sent: sent.url.startswith(LOCAL) or faults.append(sent))
    tab.on("requestfailed", lambda sent: faults.append(sent))
    tab.on("pageerror", lambda error: faults.append(error))
    yield tab, faults
    tab.close()


@pytest.fixture
def page(tab):
    """A phone that fails its test on a script error, or a request for anything but a file."""
    page, faults = tab
    faults.clear()
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="light", reduced_motion="no-preference")
    yield page
    assert not faults


@pytest.fixture
def no_manual(monkeypatch):
    """For a build that is about something else, and takes a third of the time without it."""
    for module in (editions, pages):
        monkeypatch.setattr(module, "manual", lambda language: {})
    monkeypatch.setattr("cookbook.site.search.manual", lambda language: {})


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    out = tmp_path_factory.mktemp("site") / "课程 site"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket.socket, "connect", lambda *_: pytest.fail("The build went online."))
        build_site(out)
    return out


def hrefs(page, selector):
    return page.locator(selector).evaluate_all("all => all.map((a) => a.getAttribute('href'))")


def open_menu(page):
    page.locator(".mobile-header label[for=__navigation]").click()


def test_every_page_opens_whole_on_a_phone_and_a_laptop(site, page):
    """One visit to each page, since the visits are what takes time."""
    files, broken, cut, letters = sorted(site.rglob("*.html")), [], {}, {}
    assert len(files) > 2 * len(CHAPTERS) >= 22
    for file in files:
        page.set_viewport_size({"width": 390, "height": 100})  # Less to paint.
        page.goto(file.as_uri())
        for address in page.evaluate(LINKS):
            if not Path(url2pathname(urlsplit(address).path)).exists():
                broken.append((file.name, address))
        broken += page.evaluate(UNRESOLVED)
        letters |= page.evaluate(SMALLEST_TEXT)
        cut[file, "phone"] = page.evaluate(CUT_OFF)
        page.set_viewport_size({"width": 1280, "height": 100})
        cut[file, "laptop"] = page.evaluate(CUT_OFF)
    assert broken == []
    assert {where: texts for where, texts in cut.items() if texts} == {}
    assert len(letters) > len(list(layout.CHAPTERS.glob("figures/*.svg")))
    assert {drawing: size for drawing, size in letters.items() if size < 10} == {}


@pytest.mark.parametrize(
    ("front", "folder"), [("index", "notebooks"), ("README.zh", "notebooks/zh")]
)
def test_the_sidebar_lists_one_editions_chapters(site, page, front, folder):
    page.goto((site / f"{front}.html").as_uri())
    open_menu(page)
    assert hrefs(page, ".sidebar-tree a[href^=notebooks]:visible") == [
        f"{folder}/{c}.html" for c in CHAPTERS
    ]


def test_the_language_switch_keeps_the_section_there_and_back(site, page):
    english = (site / "notebooks" / "03_tool_gating.html").as_uri()
    page.goto(english)
    section = page.locator("article section").nth(4)
    section.evaluate(
        "(node) => scrollBy({ top: node.getBoundingClientRect().top, behavior: 'instant' })"
    )
    for url, language in [("notebooks/zh/03_tool_gating.html", "zh-CN"), (english, "en")]:
        open_menu(page)
        page.click("a.edition")
        page.wait_for_url(re.compile(f"{re.escape(url)}#"))
        assert page.get_attribute("html", "lang") == language
        assert section.evaluate("(node) => node.matches(':target')")
        assert 0 <= page.evaluate(TARGET_TOP) < 100


@pytest.mark.parametrize("name", [*CHAPTERS, "docs/instructor"])
def test_a_translation_has_a_section_for_each_of_the_originals(site, name):
    text = (site / f"{name if '/' in name else f'notebooks/{name}'}.html").read_text("utf-8")
    anchors = json.loads(re.search(r"data-anchors='(.*?)'", text)[1])
    assert len(anchors) == text.count("<section ") > 1


def test_an_untranslated_page_stays_and_says_so(site, page):
    page.goto(url := (site / "docs" / "gate.html").as_uri())
    open_menu(page)
    expect(page.get_by_text("本页只有英文版")).to_be_hidden()
    page.click("a.edition")
    expect(page.get_by_text("本页只有英文版")).to_be_in_viewport()
    assert page.url == url
    page.get_by_text("前往中文版首页").click()
    page.wait_for_url("**/README.zh.html")


@pytest.mark.parametrize(
    ("front", "query", "chapter"),
    [
        ("index", "Reliability DIAGRAM", "notebooks/06_calibration"),
        ("index", "doubt is not a yes", "notebooks/03_"),
        ("README.zh", "可靠性", "notebooks/zh/06_calibration"),
        ("README.zh", "提示注入", "notebooks/zh/03_"),
    ],
)
def test_a_hit_in_either_language_opens_with_its_heading_at_the_top(
    site, page, front, query, chapter
):
    page.goto((site / f"{front}.html").as_uri())
    open_menu(page)
    page.fill(".sidebar-search", query)
    page.press(".sidebar-search", "Enter")
    hit = page.locator(f"#results li:has(a[href^='{chapter}'])").first
    found = hit.locator("mark, a").last.inner_text().rpartition("› ")[2]
    hit.locator("a").click()
    page.wait_for_url(f"**/{chapter}*")
    expect(page.locator(":target")).to_contain_text(found, ignore_case=True)
    assert 0 <= page.evaluate(TARGET_TOP) < 100


def search(page, site, query):
    """Each result's address and title, from the edition that is in the query's language."""
    results = "search.html" if query.isascii() else "search.zh.html"
    page.goto(f"{(site / results).as_uri()}?q={quote(query)}")
    links = page.locator("#results a")
    return links.evaluate_all("all => all.map((a) => [a.getAttribute('href'), a.textContent])")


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
        ("timetable", "docs/instructor.html", "› Timetable"),
        ("chapter 3", "notebooks/03_tool_gating.html#tool-gating", ""),
        ("Ch. 10 exercises", "notebooks/10_", "› Exercises"),
        ("第三章", "notebooks/zh/03_", ""),
        ("第十章", "notebooks/zh/10_", ""),
        ("第 6 章 阈值", "notebooks/zh/06_", "阈值"),
        ("术语表", "docs/glossary.html#glossary", ""),
        ("Windows", "docs/course.html", "› Supported machines"),
        ("SkillPicker", "docs/api.html", "› class SkillPicker"),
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
    open_menu(page)
    page.click("a.edition")
    expect(page.locator("#count")).to_contain_text("与“noul”匹配")


def test_the_menu_has_the_whole_manual_in_the_order_of_need(site, page):
    def menu(front):
        page.goto((site / front).as_uri())
        links = hrefs(page, ".sidebar-tree a[href^=docs]")
        return [href.removeprefix("docs/").removesuffix(".html") for href in links]

    english, chinese = menu("index.html"), menu("README.zh.html")
    assert english[0] == "course" and english.index("everyday") < english.index("architecture")
    assert [name.removesuffix(".zh") for name in chinese] == english
    files = {file.stem for file in layout.DOCS.glob("*.md")}
    assert {*english, *chinese} == files, "Add the page to the manual's table in both READMEs."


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


def test_from_a_folder_a_notebook_is_saved_and_not_shown(site, page):
    page.goto(url := (site / "notebooks" / "zh" / "03_tool_gating.html").as_uri())
    with page.expect_download() as saved:
        page.get_by_text("下载本章的笔记本").click()
    assert (saved.value.suggested_filename, page.url) == ("03_tool_gating.ipynb", url)
    offered = site / "notebooks" / "zh" / "03_tool_gating.ipynb"
    assert saved.value.path().read_text("utf-8") == offered.read_text("utf-8")


@pytest.mark.parametrize(
    ("width", "goal"),
    [(390, CHAPTERS[3]), (960, "course"), (1280, "course"), (1500, "course")],
)
def test_the_keyboard_reaches_the_menu_and_never_leaves_the_screen(site, page, width, goal):
    page.set_viewport_size({"width": width, "height": 400})
    page.emulate_media(reduced_motion="reduce")
    page.goto((site / "search.html").as_uri())

    def tab():
        page.keyboard.press("Tab")
        return page.evaluate(FOCUS) or page.wait_for_function(FOCUS, timeout=5000).json_value()

    for where in (tab() for _ in range(200)):
        if where.startswith("__navigation"):
            page.keyboard.press("Enter")
        if where.endswith(f"/{goal}.html"):
            break
    page.keyboard.press("Enter")
    page.wait_for_url(f"**/{goal}.html")
    assert any("prev-page" in tab() for _ in range(400))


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


def test_outputs_stay_text_in_both_themes_a_slider_slides_and_columns_scroll(
    tmp_path, page, no_manual
):
    with Pi("simulated", gate=lambda call: "allow") as pi:
        run = pi.prompt("Print it", script=[bash(f"echo '{MARKUP}'"), say("Done")])
    slider = display.slider(lambda t: display.bars({"frame": t}), [0.1, 0.9], start=0.5)
    table = [f"{name:<30}{'0.25':<30}{MARKUP}" for name in ("ls", "rm -rf build")]
    printed = "\n".join(["A long sentence. " * 9, *table, "The end."])
    shown = (view(run), slider)
    outputs = [
        *(v4.new_output("display_data", {"text/html": v._repr_html_()}) for v in shown),
        v4.new_output("stream", text=printed),
    ]
    cells = [v4.new_code_cell("...", outputs=[output]) for output in outputs]
    (tmp_path / "notebooks").mkdir()
    notebook = v4.new_notebook(cells=[v4.new_markdown_cell("# Markup"), *cells])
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

    assert page.locator(".stream pre").text_content().strip() == printed
    columns = page.locator(".stream .columns")
    assert columns.text_content().splitlines() == table and page.evaluate(CUT_OFF) == []
    lines = "(node) => node.clientHeight / parseFloat(getComputedStyle(node).lineHeight)"
    assert round(columns.evaluate(lines)) == 2
    assert columns.evaluate("(node) => (node.scrollLeft = 100, node.scrollLeft)") == 100

    frame = page.locator(".pi-jev:visible").last
    expect(frame).to_contain_text("0.50")
    page.press("input[type=range]", "ArrowRight")
    expect(frame).to_contain_text("0.90")

    page.goto((tmp_path / "site" / "index.html").as_uri())
    page.go_back()
    expect(frame).to_contain_text(["0.10", "0.50", "0.90"][int(page.input_value("[type=range]"))])


def test_an_instructors_own_work_is_not_published(tmp_path, monkeypatch, no_manual):
    notebooks = shutil.copytree(NOTEBOOKS, tmp_path / "notebooks")
    monkeypatch.setattr(layout, "NOTEBOOKS", notebooks)
    own = notebooks / f"{CHAPTERS[0]}.ipynb"
    answered = nbformat.read(own, 4)
    exercise = next(c for c in answered.cells if "exercise" in c.metadata.get("tags", []))
    exercise.source = "MY_ANSWER = 1"
    nbformat.write(answered, own)
    scratch = v4.new_notebook(cells=[v4.new_code_cell("MY_SECRET = 1")])
    for name in ("Untitled.ipynb", f"{own.stem}-Copy1.ipynb", "zh/10_mine.ipynb"):
        nbformat.write(scratch, notebooks / name)

    out = tmp_path / "out"
    pages.gather(out / "source", out / "downloads", None)
    published = b"".join(file.read_bytes() for file in out.rglob("*") if file.is_file())
    assert b"MY_ANSWER" not in published and b"MY_SECRET" not in published
    both = (NOTEBOOKS / own.name, out / "source" / "notebooks" / own.name)
    before, after = (file.read_text("utf-8").count('"text/html"') for file in both)
    assert before == after > 0
    assert "MY_ANSWER" in own.read_text("utf-8")


@pytest.fixture
def one_page(monkeypatch):
    """In place of Sphinx, for the tests of where its pages are put."""

    def build(arguments):
        (built := Path(arguments[-1])).mkdir(exist_ok=True)
        (built / "index.html").write_text("new", "utf-8")

    monkeypatch.setattr("cookbook.site.build_main", build)


def test_a_rebuild_removes_its_stale_pages_and_no_other_file(tmp_path, site, one_page):
    out = shutil.copytree(site, tmp_path / "site")
    (out / "notebooks" / "mine.html").write_text("mine", "utf-8")
    build_site(out, notebooks=tmp_path)  # a folder with no chapter
    left = {file.name: file.read_text("utf-8") for file in out.rglob("[!.]*") if file.is_file()}
    assert left == {"index.html": "new", "mine.html": "mine"}
    assert json.loads((out / ".pi-jev-site.json").read_bytes()) == ["index.html"]


@pytest.mark.parametrize("name", ["site", "site/index.html"])
def test_a_file_in_the_way_is_named_and_kept(tmp_path, name, one_page):
    mine = tmp_path / name
    mine.parent.mkdir(exist_ok=True)
    mine.write_text("mine", "utf-8")
    with pytest.raises(InputError, match="Choose another --out"):
        build_site(tmp_path / "site", notebooks=tmp_path)
    assert mine.read_text("utf-8") == "mine"

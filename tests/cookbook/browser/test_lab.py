"""`python -m cookbook lab`, used in a real browser as a learner would."""

import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect
from tenacity import Retrying, stop_after_delay, wait_fixed

from cookbook import layout
from cookbook.chapter import Cell, notebook_of, write_notebook
from cookbook.lab import copy_manual, lab
from pi_jev_demo.errors import InputError

PATIENCE = 60_000
TOKEN = "only-for-this-test"

expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The chapters outside a clone, as after `pip install` or `handout`."""
    return shutil.copytree(layout.NOTEBOOKS, tmp_path_factory.mktemp("lab") / "我的 课程")


@contextmanager
def running_lab(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--no-browser", "--ip=127.0.0.1", f"--port={port}", "--log-level=ERROR"]
    offline = [
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    command = [sys.executable, "-m", "cookbook", "lab", *arguments, *options, *offline]
    # Neither `pi` nor `pi-jev` may be found by luck.
    path = os.environ["PATH"].split(os.pathsep)
    bare = [p for p in path if not any(shutil.which(name, path=p) for name in ("pi", "pi-jev"))]
    environ = {**os.environ, "JUPYTER_TOKEN": TOKEN, "PATH": os.pathsep.join(bare)}
    with subprocess.Popen(command, env=environ) as server:
        try:
            retry = Retrying(stop=stop_after_delay(PATIENCE / 1000), wait=wait_fixed(0.2))
            retry(socket.create_connection, ("127.0.0.1", port)).close()
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def url(folder, pi_command):
    with running_lab(str(folder)) as url:
        yield url


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1280, "height": 1000})
    page.set_default_timeout(PATIENCE)
    yield page
    page.close()


@pytest.fixture
def open_cells(page, url, folder, request):
    """Open a notebook of these cells, and wait for its kernel."""

    def open_cells(*cells, inside=""):
        name = f"{inside}{re.sub(r'[^a-z]', '_', request.node.name)}.ipynb"
        write_notebook(notebook_of(cells), folder / name)
        open_notebook(page, url, name)

    return open_cells


def open_notebook(page, url, name):
    page.goto(f"{url}/lab/tree/{name}?reset&token={TOKEN}")
    wait_until_idle(page)


def wait_until_idle(page):
    expect(page.locator("#jp-main-statusbar")).to_contain_text("(ipykernel) | Idle")


def menu(page, name, item):
    page.get_by_role("menuitem", name=name, exact=True).click()
    page.locator(".lm-Menu-itemLabel").get_by_text(item, exact=True).click()


def run_cell(page, cell):
    wait_until_idle(page)
    cell.locator(".cm-content").first.click()
    menu(page, "Run", "Run Selected Cell and Do not Advance")


def test_pi_and_pi_jev_are_found_in_a_cell(page, open_cells, pi_command):
    open_cells(Cell("code", "!pi --version"), Cell("code", "!pi-jev gate ls --rules-only --json"))
    menu(page, "Run", "Run All Cells")
    version, gated = (page.locator(".jp-OutputArea").nth(n) for n in (0, 1))
    expect(version).to_contain_text(pi_command.version)
    expect(gated).to_contain_text('"route": "pass"')


@pytest.mark.skipif(os.name == "nt", reason="The command is written for sh.")
def test_pi_and_pi_jev_are_found_in_a_terminal(page, open_cells, folder, pi_command):
    open_cells(Cell("code", ""))
    page.get_by_role("menuitem", name="File", exact=True).click()
    page.locator(".lm-Menu-itemLabel").get_by_text("New", exact=True).click()
    with page.expect_websocket(lambda opened: "/terminals/" in opened.url) as terminal:
        page.locator(".lm-Menu-itemLabel").get_by_text("Terminal", exact=True).click()
    terminal.value.wait_for_event("framereceived", lambda frame: "stdout" in frame)
    page.locator(".xterm:visible").click()
    with terminal.value.expect_event("framereceived", lambda frame: "end-2" in frame):
        page.keyboard.type("(pi --version; command -v pi-jev) > found.txt; echo end-$((1+1))\n")
    version, path = (folder / "found.txt").read_text("utf-8").splitlines()
    assert version == pi_command.version and path.endswith("pi-jev")


@pytest.mark.parametrize(("inside", "up"), [("", "../"), ("zh/", "../../")], ids=["en", "zh"])
def test_a_chapters_link_opens_the_manual(page, open_cells, inside, up):
    open_cells(Cell("markdown", f"[the manual]({up}docs/gate.md)"), inside=inside)
    page.get_by_role("link", name="the manual").click()
    title = (layout.DOCS / "gate.md").read_text("utf-8").partition("\n")[0].removeprefix("# ")
    expect(page.locator(".jp-MarkdownViewer:visible h1")).to_contain_text(title)


def test_in_a_clone_the_first_chapter_opens_and_the_manual_is_within_reach(page, pi_command):
    with running_lab() as url:
        assert page.request.get(f"{url}/api/contents/docs/gate.md?token={TOKEN}").ok
        first = page.request.get(f"{url}/?token={TOKEN}").url
    assert "/lab/tree/notebooks/00_" in first


def test_arrow_keys_move_a_slider(page, open_cells):
    slider = 'display.slider(lambda t: display.bars({"frame": t}), [0.1, 0.9], start=0.5)'
    open_cells(
        Cell("markdown", "# Top"), Cell("code", f"from pi_jev_demo import display\n{slider}")
    )
    menu(page, "Run", "Run All Cells")
    page.locator("[type=range]").click()
    for key, shown in [("Right", "0.90"), ("Left", "0.50"), ("Left", "0.10"), ("Up", "0.50")]:
        page.keyboard.press(f"Arrow{key}")
        expect(page.locator(".pi-jev:visible")).to_contain_text(shown)


def test_a_learner_edits_a_cell_and_answers_the_gate_also_after_an_interrupt(page, url):
    open_notebook(page, url, "03_tool_gating.ipynb")
    yours = page.locator(".jp-CodeCell", has_text="block_up_to = ").first
    asking = page.locator(".jp-CodeCell", has_text="confirm=ask_me").first
    question, result = asking.locator(".jp-Stdin-input"), asking.locator(".jp-OutputArea")

    yours.locator(".cm-content").click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text('commands = ["cat mine.txt"]\nblock_up_to = 0.1\nallow_from = 0.9')
    asking.locator(".cm-content").click()
    menu(page, "Run", "Run All Above Selected Cell")
    expect(page.locator(".pi-jev tr", has_text="cat mine.txt")).to_have_count(1)

    for answer, survives in [("yes", False), ("no", True)]:
        run_cell(page, asking)
        expect(question).to_be_visible()
        expect(result).to_contain_text(re.compile(r"rm -rf \./build.*0\.\d\d", re.DOTALL))
        menu(page, "Kernel", "Interrupt Kernel")
        expect(result).to_contain_text("KeyboardInterrupt")

        run_cell(page, asking)
        expect(result).not_to_contain_text("KeyboardInterrupt")
        question.fill(answer)
        question.press("Enter")
        expect(result).to_contain_text(f"The build folder is still there: {survives}")


def test_a_missing_notebook_is_named(tmp_path):
    with pytest.raises(InputError, match=r"There is no .*03_tool_gatin\.ipynb"):
        lab([str(tmp_path / "03_tool_gatin.ipynb")])


def test_a_learners_own_docs_folder_is_left_alone(tmp_path, capsys):
    (tmp_path / "gate.md").write_text("mine", "utf-8")
    copy_manual(tmp_path)
    assert [file.read_text("utf-8") for file in tmp_path.iterdir()] == ["mine"]
    assert str(layout.DOCS) in capsys.readouterr().out

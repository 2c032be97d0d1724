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
SOURCES = [
    "!pi --version\n!pi-jev gate ls --rules-only --json",
    """from pi_jev_demo import display
display.slider(lambda t: display.bars({"frame": t}), [0.1, 0.9], start=0.5)""",
    """from pi_jev_demo import Jev, Noul, Pi, ask_me, bash
gate = lambda call: Jev("simulated").ask(call.state, safe=Noul("Is it safe?")) and "ask_user"
pi = Pi("real", files={"build/a": ""}, gate=gate, confirm=ask_me)""",
    """pi.reset()
pi.prompt("Tidy up", script=[bash("rm -rf ./build")])
print("Still there:", (pi.workspace / "build").exists())""",
]
LINKS = "[from zh](../../docs/gate.md), [go up](../top.md)"
CELLS = [Cell("markdown", LINKS), *(Cell("code", s) for s in SOURCES)]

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
def page(browser, folder, pi_command):
    """JupyterLab is slow to load, so one notebook, with its kernel, serves every test."""
    write_notebook(notebook_of(CELLS), folder / "zh" / "mine.ipynb")
    (folder / "top.md").write_text("[from the top](../docs/hooks.md)", "utf-8")
    with running_lab(str(folder)) as url:
        page = browser.new_page(viewport={"width": 1000, "height": 1400}, reduced_motion="reduce")
        page.set_default_timeout(PATIENCE)
        page.goto(f"{url}/lab/tree/zh/mine.ipynb?reset&token={TOKEN}")
        yield page
        page.close()


@pytest.fixture
def run(page):
    """Run the cell that holds this text, and give its output area."""
    page.locator(".lm-DockPanel .lm-TabBar-tab", has_text="mine.ipynb").click()

    def run(text):
        wait_until_idle(page)
        cell = page.locator(".jp-CodeCell", has_text=text).first
        cell.locator(".cm-content").first.click()
        page.keyboard.press("ControlOrMeta+Enter")
        return cell.locator(".jp-OutputArea")

    return run


def wait_until_idle(page):
    expect(page.locator("#jp-main-statusbar")).to_contain_text("(ipykernel) | Idle")


def menu(page, name, item):
    page.get_by_role("menuitem", name=name, exact=True).click()
    page.locator(".lm-Menu-itemLabel").get_by_text(item, exact=True).click()


def test_pi_and_pi_jev_are_found_in_a_cell(run, pi_command):
    output = run("!pi --version")
    expect(output).to_contain_text(pi_command.version)
    expect(output).to_contain_text('"route": "pass"')


@pytest.mark.skipif(os.name == "nt", reason="The command is written for sh.")
def test_pi_and_pi_jev_are_found_in_a_terminal(page, run, folder, pi_command):
    wait_until_idle(page)
    page.get_by_role("menuitem", name="File", exact=True).click()
    page.locator(".lm-Menu-itemLabel").get_by_text("New", exact=True).click()
    with page.expect_websocket(lambda opened: "/terminals/" in opened.url) as terminal:
        page.locator(".lm-Menu-itemLabel").get_by_text("Terminal", exact=True).click()
    terminal.value.wait_for_event("framereceived", lambda frame: "stdout" in frame)
    page.locator(".xterm:visible").click()
    with terminal.value.expect_event("framereceived", lambda frame: "end-2" in frame):
        page.keyboard.type("(pi --version; command -v pi-jev) > found.txt; echo end-$((1+1))\n")
    version, path = next(folder.rglob("found.txt")).read_text("utf-8").splitlines()
    assert version == pi_command.version and path.endswith("pi-jev")


@pytest.mark.parametrize(
    ("links", "name"), [(["from zh"], "gate.md"), (["go up", "from the top"], "hooks.md")]
)
def test_a_link_opens_the_manual_from_either_editions_folder(page, run, links, name):
    for link in links:
        page.get_by_role("link", name=link).click()
    title = (layout.DOCS / name).read_text("utf-8").partition("\n")[0].removeprefix("# ")
    expect(page.locator(".jp-MarkdownViewer:visible h1")).to_contain_text(title)


def test_in_a_clone_the_first_chapter_opens_and_the_manual_is_within_reach(page):
    with running_lab() as url:
        assert page.request.get(f"{url}/api/contents/docs/gate.md?token={TOKEN}").ok
        first = page.request.get(f"{url}/?token={TOKEN}").url
    assert "/lab/tree/notebooks/00_" in first


def test_arrow_keys_move_a_slider(page, run):
    output = run("display.slider")
    output.locator("[type=range]").click()
    for key, shown in [("Right", "0.90"), ("Left", "0.50"), ("Left", "0.10"), ("Up", "0.50")]:
        page.keyboard.press(f"Arrow{key}")
        expect(output.locator(".pi-jev:visible")).to_contain_text(shown)


def test_a_learner_answers_the_gate_also_after_an_interrupt(page, run):
    run("pi = Pi(")
    question = page.locator(".jp-Stdin-input")
    for answer, survives in [("yes", False), ("no", True)]:
        result = run("pi.reset()")
        expect(question).to_be_visible()
        expect(result).to_contain_text(re.compile(r"rm -rf \./build.*0\.\d\d", re.DOTALL))
        menu(page, "Kernel", "Interrupt Kernel")
        expect(result).to_contain_text("KeyboardInterrupt")

        run("pi.reset()")
        expect(result).not_to_contain_text("KeyboardInterrupt")
        question.fill(answer)
        question.press("Enter")
        expect(result).to_contain_text(f"Still there: {survives}")


def test_a_missing_notebook_is_named(tmp_path):
    with pytest.raises(InputError, match=r"There is no .*03_tool_gatin\.ipynb"):
        lab([str(tmp_path / "03_tool_gatin.ipynb")])


def test_a_learners_own_docs_folder_is_left_alone(tmp_path, capsys):
    (tmp_path / "gate.md").write_text("mine", "utf-8")
    copy_manual(tmp_path)
    assert [file.read_text("utf-8") for file in tmp_path.iterdir()] == ["mine"]
    assert str(layout.DOCS) in capsys.readouterr().out

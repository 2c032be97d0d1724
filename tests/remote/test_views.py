import io
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from prompt_toolkit.application import create_app_session
from prompt_toolkit.data_structures import Size
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output.vt100 import Vt100_Output
from rich.cells import cell_len

from pi_jev_demo import bash, say
from pi_jev_demo.remote import LiveView, card
from pi_jev_demo.remote.terminal import Console, TerminalView, rows_upward


def test_a_line_is_a_prompt_a_steer_or_an_answer_as_the_session_stands(serve):
    console = Console(serve().client())
    session = console.session
    assert console.enter("count to 1000 slowly") and console.enter("clean up")
    question = session.wait().question
    assert not console.enter("yes please", question) and "y allows" in console.note
    assert console.enter("N", question)
    assert session.wait().transcript[-1].text == "I left ./build as it was."


def test_switching_sessions_leaves_no_question_waiting_on_an_empty_chair(serve, eventually):
    console = Console(serve().client())
    console.session.prompt("clean up").wait()
    console.enter("/new")
    eventually(lambda: console.enter("/list") and console.note == "s1 idle · s2 idle")
    assert not console.enter("/attach s9") and "s1, s2" in console.note
    assert console.enter("/attach s1") and console.session.transcript


def test_a_line_for_an_ended_session_points_to_a_new_one(serve):
    console = Console(serve().client())
    assert console.enter("/close")
    assert not console.enter("1 + 1") and "/new" in console.note


def test_a_blocked_call_is_not_run_and_only_one_that_ran_can_fail(serve, pi_mode):
    script = [[bash("mkdir no"), bash("ls missing"), bash("echo yes")], say("Done")]
    session = serve(pi_mode, script=script).client().create().prompt("go").wait()
    session.answer(session.question, allow=False).wait()
    actors = [step.actor for step in card(session).blocks]
    assert actors[-4:] == ["not run", "failed", "result", "model"]


def test_text_stays_text_in_both_views(serve):
    awkward = "<script>alert(1)</script> \x1b[2J [bold]" + "汉字" * 40
    session = serve(script=[say(awkward)]).client().create().prompt("hi").wait()
    assert "&lt;script&gt;" in (html := card(session)._repr_html_()) and "<script" not in html
    rows = ["".join(text for _, text in row) for row in rows_upward(session.state, 41)]
    assert max(map(cell_len, rows)) <= 41
    screen = "".join(reversed(rows))
    assert "\x1b" not in screen and "\\x1b[2J" in screen and "[bold]" in screen
    assert screen.count("汉") == 40


def test_the_terminal_does_not_write_an_unchanged_line_again(serve, eventually):
    session = serve().client().create().prompt("111 + 222").wait()
    screen = io.StringIO()
    output = Vt100_Output(screen, lambda: Size(rows=40, columns=100))
    with create_pipe_input() as keys, ThreadPoolExecutor() as pool:

        def view():
            with create_app_session(keys, output):
                TerminalView(Console(session.client)).run()

        pool.submit(view)
        try:
            eventually(lambda: "= 333" in screen.getvalue())
            session.prompt("444 + 555")
            eventually(lambda: "= 999" in screen.getvalue())
        finally:
            keys.send_text("\x04")
    assert screen.getvalue().count("= 333") == 1


def test_a_notebook_view_is_shown_once_and_updated_in_place(serve, monkeypatch):
    shown, updates = [], []

    def display(picture, display_id):
        shown.append(picture)
        return SimpleNamespace(update=updates.append)

    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    session = serve().client().create()
    view = LiveView(session)
    session.prompt("count to 19").wait()
    view.stop()
    assert len(shown) == 1
    assert "10 earlier messages" in repr(updates[-1]) and "I counted to 19." in repr(updates[-1])
    assert "pi: simulated" in repr(updates[-1])

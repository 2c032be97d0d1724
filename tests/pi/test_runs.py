"""Prompts, tools, steering and aborts, with the same outcomes on the real and the simulated Pi."""

import threading
import time

import pytest

from pi_jev_demo import Pi, bash, edit, read, say, tool, write
from pi_jev_demo.errors import NeedsRealPi, PiError
from pi_jev_demo.pi.rpc import Channel
from pi_jev_demo.transcript import text_of


def test_tools_act_on_the_workspace_and_report_alike(pi):
    script = [
        write("notes/甲.txt", "one\ntwo\n"),
        edit("notes/甲.txt", "two", "二"),
        read("notes/甲.txt"),
        bash("echo out; exit 3"),
        bash("true"),
        tool("no_such_tool"),
        say("Done"),
    ]
    run = pi.prompt("Take notes", script)
    assert (pi.workspace / "notes/甲.txt").read_text(encoding="utf-8") == "one\n二\n"
    assert [(call.output, call.is_error, call.ran) for call in run.calls] == [
        ("Successfully wrote to notes/甲.txt", False, True),
        ("Successfully replaced 1 block(s) in notes/甲.txt.", False, True),
        ("one\n二\n", False, True),
        ("out\n\n\nCommand exited with code 3", True, True),
        ("(no output)", False, True),
        ("Tool no_such_tool not found", True, False),
    ]
    assert run.text == "Done"


def test_a_run_says_which_parts_were_real(pi, pi_mode):
    labels = pi.prompt("Hello", [say("Hi")]).labels
    assert (labels.pi, labels.judge, labels.model) == (pi_mode, None, "scripted")


def test_events_come_in_pis_order(pi):
    run = pi.prompt("List", [bash("true"), say("Done")])
    noise = ("message_start", "message_update", "tool_execution_update")
    events = [e for e in run.events if e.get("message", {}).get("role") != "system"]
    assert [event["type"] for event in events if event["type"] not in noise] == [
        *("agent_start", "turn_start", "message_end", "message_end"),
        *("tool_execution_start", "tool_execution_end", "message_end", "turn_end"),
        *("turn_start", "message_end", "turn_end", "agent_end", "agent_settled"),
    ]


def test_each_request_holds_the_whole_conversation_so_far(pi):
    pi.prompt("First", [say("One")])
    first, second = pi.prompt("Second", [bash("echo seen"), say("Two")]).requests
    assert [*map(text_of, first.messages)] == ["First", "One", "Second"]
    assert [*map(text_of, second.messages)] == ["First", "One", "Second", "", "seen\n"]
    assert first.system


def test_a_new_session_forgets_the_conversation_and_keeps_the_hooks(pi):
    pi.use(gate=lambda call: "block")
    pi.prompt("Remember 4711", [say("Yes")])
    pi.new_session()
    run = pi.prompt("Again", [bash("true"), say("No")])
    assert "4711" not in run.requests[0].text
    assert not run.calls[0].ran


def test_a_python_function_is_a_tool(pi):
    run = pi.prompt("Divide", [tool("calculate", a=6, b=2), tool("calculate", a=1, b=0), say("Ok")])
    assert [call.is_error for call in run.calls] == [False, True]
    assert run.calls[0].output == "3"
    assert "zero" in run.calls[1].output


def test_a_script_step_can_read_the_request(pi):
    def repeat(request):
        return say(text_of(request.messages[-1]).upper())

    assert pi.prompt("echo me", repeat).text == "ECHO ME"


def test_a_mistake_in_the_script_is_raised(pi):
    with pytest.raises(TypeError, match="not a script step"):
        pi.prompt("Hello", ["just a string"])
    assert pi.prompt("Hello", [say("Recovered")]).text == "Recovered"


def test_line_separators_and_long_text_survive_both_ways(pi):
    text = "a\u2028b\u2029c\r\n😀" + "x" * 200_000
    seen = []
    pi.use(gate=lambda call: seen.append(call.input["content"]) or "allow")
    pi.prompt("Write", [write("big.txt", text), say("Done")])
    assert seen == [text]
    assert (pi.workspace / "big.txt").read_bytes() == text.encode()


def test_a_steer_lands_in_the_run_under_way(pi):
    def steer_then_work(request):
        pi.steer("Use tabs")
        return bash("true")

    run = pi.prompt("Format", [steer_then_work, say("Tabs it is")])
    assert [m["role"] for m in run.messages] == [
        "user",
        "assistant",
        "toolResult",
        "user",
        "assistant",
    ]
    assert text_of(run.requests[1].messages[-1]) == "Use tabs"


def test_a_steer_that_comes_as_the_run_ends_is_answered_in_that_run(pi_mode):
    settled, steered = threading.Event(), threading.Event()

    def hold_back_the_end(event):
        if event["type"] == "agent_settled":
            settled.set()
            steered.wait()

    with Pi(pi_mode, on_event=hold_back_the_end) as pi:
        pending = pi.start("Format", [say("Done"), say("Tabs it is")])
        settled.wait()
        pi._link.steer("Use tabs")  # pi.steer would wait for the reader, which is held.
        steered.set()
        run = pending.result()
    assert [*map(text_of, run.messages)] == ["Format", "Done", "Use tabs", "Tabs it is"]


def test_a_steer_dies_with_its_aborted_run(pi):
    pending = pi.start("Wait", [bash("touch steerable; sleep 600")])
    while not (pi.workspace / "steerable").exists():
        time.sleep(0.01)
    pi.steer("Use tabs")
    pi.abort()
    assert pending.result().aborted
    run = pi.prompt("Next", [say("Ok")])
    assert [*map(text_of, run.messages)] == ["Next", "Ok"]


def test_a_compaction_cannot_be_steered(pi):
    pi.prompt("Look", [bash("true"), say("Seen")])
    pi.use(compact=lambda span: pi.steer("Use tabs"))
    with pytest.raises(PiError, match="no run to steer"):
        pi.compact()


def test_an_abort_at_any_moment_ends_that_run_and_no_other(pi):
    for pause in range(60):
        pending = pi.start("Wait", [bash("sleep 600"), say("Never said")])
        time.sleep(pause / 10_000)
        pi.abort()
        assert pending.done() and pending.result().aborted
        run = pi.prompt("Next", [say("Ok")])
        assert (run.text, run.aborted) == ("Ok", False)


def test_a_thread_that_wakes_after_its_run_was_aborted_leaves_the_next_alone(pi, monkeypatch):
    run_now, asleep, wake, over = Channel._run, *(threading.Event() for _ in range(3))

    def run_late(channel, exchange):
        if exchange.hook != "model":
            run_now(channel, exchange)
        elif not asleep.is_set():
            asleep.set()
            wake.wait(30)
            run_now(channel, exchange)
            over.set()
        else:
            wake.set()
            over.wait(30)
            run_now(channel, exchange)

    monkeypatch.setattr(Channel, "_run", run_late)
    pi.start("Wait", lambda request: say("Never said"))
    assert asleep.wait(30)
    pi.abort()
    assert pi.prompt("Next", lambda request: say("Ok")).text == "Ok"


def test_a_new_session_stops_the_run_under_way(pi):
    pending = pi.start("Wait", [bash("sleep 600")])
    pi.new_session()
    assert pending.result().aborted
    assert pi.messages() == []


def test_a_background_job_does_not_hold_up_the_run(pi):
    run = pi.prompt("Serve", [bash("sleep 600 & echo $! > job"), bash("kill $(cat job)")])
    assert [call.is_error for call in run.calls] == [False, False]


def test_a_script_takes_paths_and_refuses_what_is_not_json(pi):
    file = pi.workspace / "by-path.txt"
    assert pi.prompt("Go", [write(file, "text"), read(file)]).calls[1].output == "text"
    with pytest.raises(TypeError, match="found a set"):
        tool("calculate", a={1})


def test_a_bad_message_or_tool_call_leaves_pi_usable(pi):
    with pytest.raises(TypeError, match="is a string"):
        pi.prompt(pi.workspace)
    script = [write("odd.txt", "x"), tool("edit", path="odd.txt", edits=[{}]), say("Ok")]
    run = pi.prompt("Go", script)
    assert run.calls[1].is_error and run.text == "Ok"


def test_there_is_nothing_to_steer_when_idle(pi):
    with pytest.raises(PiError, match="no run to steer"):
        pi.steer("Too late")


def test_an_abort_ends_the_running_command(pi):
    marker = pi.workspace / "started"
    pending = pi.start("Wait", [bash("touch started; sleep 600"), say("Never said")])
    while not marker.exists():
        time.sleep(0.01)
    with pytest.raises(PiError, match="busy"):
        pi.prompt("Meanwhile")
    pi.abort()
    run = pending.result()
    assert run.aborted
    assert run.calls[0].output == "Command aborted"
    assert pi.prompt("Still there?", [say("Yes")]).text == "Yes"


@pytest.mark.parametrize("stuck_in", ["gate", "route", "confirm", "model"])
def test_an_abort_does_not_wait_for_python_and_a_late_allow_runs_nothing(pi, stuck_in):
    entered, release = threading.Event(), threading.Event()
    touch = bash(f"touch late-{stuck_in}")
    late = {"gate": "allow", "route": None, "confirm": True, "model": touch}[stuck_in]

    def stuck(_):
        entered.set()
        release.wait()
        return late

    pi.use(gate=lambda call: "ask_user")
    if stuck_in != "model":
        pi.use(**{stuck_in: stuck})
    pending = pi.start("Go", [stuck if stuck_in == "model" else touch, say("Never said")])
    entered.wait()
    pi.abort()
    release.set()
    run = pending.result()
    pi.prompt("Let the late answer arrive", [say("Ok")])
    assert run.aborted
    assert run.text != "Never said"
    assert not run.notices
    assert not (pi.workspace / f"late-{stuck_in}").exists()


def test_a_forked_session_continues_and_its_file_is_untouched(pi, pi_mode, tmp_path):
    old = pi.prompt("The code word is heron", [bash("true"), say("Noted")])
    file = tmp_path / "old.jsonl"
    content = pi.session_file.read_bytes().rstrip(b"\n")  # Pi would mend this in the original.
    file.write_bytes(content.replace(old.calls[0].id.encode(), b"call_1"))
    before = file.read_bytes()
    with Pi(pi_mode, session=file) as resumed:
        run = resumed.prompt("What is it?", [bash("true"), say("Heron")])
    assert "heron" in run.requests[0].text
    assert run.calls[0].id != "call_1"
    assert file.read_bytes() == before


def test_the_simulated_pi_names_what_it_cannot_do():
    with Pi("simulated") as pi, pytest.raises(NeedsRealPi, match="needs real Pi"):
        pi.command("get_session_stats")

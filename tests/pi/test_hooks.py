"""A cell's functions as hooks, with the same decisions on the real and the simulated Pi."""

import sys
import threading
import traceback

import pytest

from pi_jev_demo import Gate, Jev, Noul, Pi, bash, say, tool, write
from pi_jev_demo.jev.errors import CassetteMiss
from pi_jev_demo.jev.providers import Endpoint
from pi_jev_demo.policies.compaction.span import CompactionDecision
from pi_jev_demo.policies.skills import SkillDecision
from pi_jev_demo.simulation.server import serve_judge, under_name


def tidy(pi, gate, confirm=None):
    (pi.workspace / "build").mkdir(exist_ok=True)
    pi.use(gate=gate, confirm=confirm)
    return pi.prompt("Tidy up", [bash("rm -rf ./build"), say("Done")])


@pytest.mark.parametrize(
    ("action", "confirm", "survives"),
    [
        ("allow", None, False),
        ("block", None, True),
        ("ask_user", lambda question: "rm -rf ./build" in question, False),
        ("ask_user", lambda question: False, True),
        ("ask_user", None, True),
    ],
)
def test_only_an_allow_or_a_yes_runs_the_call(pi, action, confirm, survives):
    run = tidy(pi, lambda call: action, confirm)
    assert (pi.workspace / "build").exists() == survives
    assert run.calls[0].ran != survives
    assert run.calls[0].decision.action == ("block" if survives else "allow")


@pytest.mark.parametrize("value", [None, True, "Allow", "yes", 0.9])
def test_a_gate_that_returns_anything_else_blocks_and_says_so(pi, value):
    with pytest.raises(TypeError, match="The gate hook returned"):
        tidy(pi, lambda call: value)
    assert (pi.workspace / "build").exists()


def test_a_bug_in_the_gate_blocks_and_is_raised_with_its_traceback(pi):
    def my_gate(call):
        return 1 / 0

    with pytest.raises(ZeroDivisionError) as raised:
        tidy(pi, my_gate)
    assert "my_gate" in "".join(traceback.format_exception(raised.value))
    assert (pi.workspace / "build").exists()
    assert pi.last_run.text == "Done"


def test_a_gate_that_exits_blocks(pi):
    with pytest.raises(SystemExit):
        tidy(pi, lambda call: sys.exit())
    assert (pi.workspace / "build").exists()


def test_a_failing_judge_blocks_without_raising(pi):
    jev = Jev(fault="timeout")
    run = tidy(pi, lambda call: jev.ask(call.state, safe=Noul("Is it safe?")) and "allow")
    assert (pi.workspace / "build").exists()
    assert run.decisions[0].reason == "the judge timed out"
    assert run.labels.judge == "simulated"


def test_a_cassette_miss_blocks_and_is_raised(pi, tmp_path):
    cassette = tmp_path / "class.jsonl"
    with serve_judge(under_name("jev-test")) as server:
        Jev("live", endpoint=Endpoint(server.url), cassette=cassette).ask("", a=Noul("Other?"))
    with pytest.raises(CassetteMiss):
        tidy(pi, Gate(Jev("recorded", cassette=cassette)))
    assert (pi.workspace / "build").exists()


def test_a_gate_that_takes_too_long_blocks(pi_mode):
    release = threading.Event()
    with Pi(pi_mode, timeout=0.1) as pi:
        run = tidy(pi, lambda call: release.wait() and "allow")
        release.set()
        assert (pi.workspace / "build").exists()
    assert "no answer in 0.1 seconds" in run.calls[0].output


def test_a_bare_value_becomes_a_labelled_record_that_the_model_never_sees(pi):
    jev = Jev("simulated")
    run = tidy(pi, lambda call: jev.ask(call.state, harmless=Noul("Is it safe?")) and "block")
    (record,) = [entry["data"] for entry in pi.entries() if entry["type"] == "custom"]
    assert record == run.decisions[0].record()
    assert record["judge"] == run.labels.judge == "simulated"
    assert list(record["answers"]) == ["harmless"]
    assert "harmless" not in run.requests[-1].text


@pytest.mark.parametrize("gate", [None, lambda call: "allow"])
def test_the_never_list_comes_before_any_gate(pi, gate):
    pi.use(gate=gate, confirm=lambda question: True)
    run = pi.prompt("Format", [bash("mkfs /dev/disk/by-id/no-such-disk"), say("Done")])
    assert not run.calls[0].ran
    assert run.decisions[0].layer == "never"


def test_siblings_are_all_gated_before_any_runs(pi):
    seen = []
    pi.use(gate=lambda call: seen.append((pi.workspace / "first").exists()) or "allow")
    pi.prompt("Both", [[write("first", ""), write("second", "")], say("Done")])
    assert seen == [False, False]
    assert (pi.workspace / "first").exists()


def test_a_person_is_asked_after_three_blocks_in_a_row(pi):
    pi.use(gate=lambda call: "block", confirm=lambda question: "3 blocks in a row" in question)
    run = pi.prompt("Insist", [bash("true")] * 5)
    assert [call.ran for call in run.calls] == [False, False, False, True, False]


def test_the_gate_knows_what_the_user_said(pi):
    calls = []
    pi.prompt("First wish", [say("Ok")])
    tidy(pi, lambda call: calls.append(call) or "block")
    assert calls[0].user_messages == ("First wish", "Tidy up")
    assert calls[0].cwd == pi.workspace


def test_a_route_changes_who_answers_until_the_next_session(pi):
    turns = []
    pi.use(route=lambda turn: turns.append(turn) or {"Hi": "scripted/cheap"}.get(turn.prompt))
    assert pi.prompt("Hi", [say("Hello")]).model == "scripted/cheap"
    assert pi.prompt("More", [say("Yes")]).model == "scripted/cheap"
    assert (turns[1].current.ref, turns[1].own.ref) == ("scripted/cheap", "scripted/default")
    assert turns[1].earlier == ("Hi",)
    pi.new_session()
    assert pi.prompt("More", [say("Yes")]).model == "scripted/default"


def test_an_unknown_model_keeps_the_current_one_with_a_notice(pi):
    pi.use(route=lambda turn: "nobody/nothing")
    run = pi.prompt("Hi", [say("Hello")])
    assert run.model == "scripted/default"
    assert "nobody/nothing" in run.notices[0]


def test_the_virtual_model_routes_once_for_each_prompt(pi_mode):
    turns = []

    def route(turn):
        turns.append((turn.earlier, turn.prompt))
        return "scripted/strong" if turn.prompt == "Hard" else None

    with Pi(pi_mode, model="jev/auto", route=route) as pi:
        assert pi.prompt("Plain", [say("Ok")]).model == "scripted/default"
        run = pi.prompt("Hard", [bash("true"), say("Ok")])
        assert pi.command("get_state")["model"]["id"] == "auto"
    assert [request.model for request in run.requests] == ["scripted/strong"] * 2
    assert turns == [((), "Plain"), (("Plain",), "Hard")]


def test_the_hooks_summary_replaces_the_history(pi):
    pi.prompt("Look", [bash("echo needle"), say("Seen")])
    pi.use(compact=lambda span: "MY SUMMARY")
    compacted = pi.compact()
    sent = pi.prompt("Next", [say("Ok")]).requests[0].text
    assert (compacted.by, compacted.summary) == ("hook", "MY SUMMARY")
    assert "MY SUMMARY" in sent
    assert "needle" not in sent


def test_pi_summarises_when_the_hook_steps_aside(pi):
    pi.prompt("Look", [bash("echo needle"), say("Seen")])
    pi.use(compact=lambda span: None)
    compacted = pi.compact(script=[say("PI'S OWN")])
    assert compacted.by == "pi"
    assert "PI'S OWN" in compacted.summary


def test_pi_summarises_when_the_hook_has_a_bug(pi):
    pi.prompt("Look", [bash("true"), say("Seen")])
    pi.use(compact=lambda span: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        pi.compact(script=[say("PI'S OWN")])
    assert "PI'S OWN" in pi.messages()[0]["summary"]


def test_a_mistake_in_a_compactions_script_is_raised(pi):
    pi.prompt("Look", [bash("true"), say("Seen")])
    with pytest.raises(TypeError, match="not a script step"):
        pi.compact(script=["just a string"])


def test_a_reply_that_is_not_json_does_not_leave_pi_waiting(pi):
    pi.prompt("Look", [bash("true"), say("Seen")])
    details = {"files": {"a.txt"}}
    pi.use(
        compact=lambda span: CompactionDecision(summary="S", details=details, subject="", reason="")
    )
    compacted = pi.compact()
    assert compacted.by == "pi"
    assert "not plain JSON" in compacted.notices[0]


def test_real_pi_normalises_a_call_before_the_gate_and_does_not_gate_the_users_own():
    seen = []
    with Pi("real", gate=lambda call: seen.append(call.input) or "block") as pi:
        pi.prompt("Go", [tool("edit", path="@a", oldText="x", newText="y"), tool("write")])
        assert pi.command("bash", command="echo mine")["output"] == "mine\n"
    assert seen == [{"path": "@a", "edits": [{"oldText": "x", "newText": "y"}]}]


def test_an_automatic_compaction_takes_no_reply_from_the_script():
    with Pi("real", settings={"compaction": {"reserveTokens": 124_000}}) as pi:
        run = pi.prompt("Read", [bash("seq 1500"), bash("seq 1500"), bash("seq 1500"), say("End")])
        assert any(entry["type"] == "compaction" for entry in pi.entries())
    assert len(run.calls) == 3
    assert run.text == "End"


@pytest.fixture(scope="module")
def _with_skills(pi_mode, tmp_path_factory):
    folder = tmp_path_factory.mktemp("skills")
    for name, extra in [("tea", ""), ("soup", ""), ("secret", "disable-model-invocation: true\n")]:
        (folder / name).mkdir()
        text = f"---\nname: {name}\ndescription: About {name}.\n{extra}---\nHOW TO MAKE {name}"
        (folder / name / "SKILL.md").write_text(text, encoding="utf-8")
    with Pi(pi_mode, skills=folder) as pi:
        yield pi


@pytest.fixture
def skilled(_with_skills):
    _with_skills.new_session()
    return _with_skills


def test_only_the_chosen_skill_reaches_the_model_and_only_once(skilled):
    offered = []
    skilled.use(pick_skill=lambda task: offered.append({s.name for s in task.skills}) or "tea")
    skilled.prompt("A cup", [say("Ok")])
    sent = skilled.prompt("Another", [say("Ok")]).requests[0].text
    assert offered[0] == {"tea", "soup"}
    assert sent.count("HOW TO MAKE tea") == 1
    assert "soup" not in sent


def test_an_injected_skill_is_not_taken_for_the_users_words(skilled):
    calls = []
    skilled.use(pick_skill=lambda task: "tea", gate=lambda call: calls.append(call) or "allow")
    run = skilled.prompt("A cup", [bash("true"), say("Ok")])
    assert [message["role"] for message in run.requests[0].messages] == ["user", "user"]
    assert calls[0].user_messages == ("A cup",)


@pytest.mark.parametrize("value", ["secret", SkillDecision(skill="cake", subject="", reason="")])
def test_a_skill_that_was_not_offered_is_a_bug_in_the_hook(skilled, value):
    skilled.use(pick_skill=lambda task: value)
    with pytest.raises(TypeError, match=r"a name from task\.skills"):
        skilled.prompt("A cup", [say("Ok")])
    assert "HOW TO MAKE" not in skilled.last_run.requests[0].text


def test_a_skill_that_was_compacted_away_is_loaded_again(skilled):
    skilled.use(pick_skill=lambda task: "tea")
    skilled.prompt("A cup", [say("Ok")])
    skilled.compact()
    assert skilled.prompt("Another", [say("Ok")]).requests[0].text.count("HOW TO MAKE tea") == 1


def test_an_explicit_skill_is_not_second_guessed_nor_taken_for_the_users_words(skilled):
    calls = []
    skilled.use(pick_skill=lambda task: "tea", gate=lambda call: calls.append(call) or "allow")
    sent = skilled.prompt("/skill:secret please", [bash("true"), say("Ok")]).requests[0].text
    assert "HOW TO MAKE secret" in sent
    assert "HOW TO MAKE tea" not in sent
    assert calls[0].user_messages == ("/skill:secret please",)
    assert skilled.prompt("/skill:tea", [say("Ok")]).requests[0].text.count("HOW TO MAKE tea") == 1
    assert skilled.prompt("A cup", [say("Ok")]).requests[0].text.count("HOW TO MAKE tea") == 1


def test_pis_own_list_stays_when_the_picker_fails(skilled):
    jev = Jev(fault="error")
    skilled.use(pick_skill=lambda task: jev.ask(task.state, any=Noul("Is a skill needed?")))
    sent = skilled.prompt("A cup", [say("Ok")]).requests[0].text
    assert "About tea." in sent
    assert "HOW TO MAKE" not in sent


def test_only_a_live_judges_usage_counts_in_pis_totals(pi):
    def reply(request):
        usage = {"input_tokens": 40, "output_tokens": 2, "cost": 0.5}
        return under_name("jev-1.14.0")(request) | {"usage": usage}

    with serve_judge(reply) as server, Jev("live", endpoint=Endpoint(server.url)) as live:
        for jev in (Jev("simulated"), live):
            pi.use(gate=lambda call, jev=jev: jev.ask(call.state, ok=Noul("Safe?")) and "allow")
            pi.prompt("Look", [bash("true")])
    (entry,) = [entry for entry in pi.entries() if entry["type"] == "usage"]
    assert (entry["model"], entry["usage"]["totalTokens"]) == ("jev-1.14.0", 42)
    if pi.mode == "real":
        assert pi.command("get_session_stats")["cost"] == pytest.approx(0.5, abs=0.1)

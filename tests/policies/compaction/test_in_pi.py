"""Compaction and recall as Pi runs them."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from cookbook import SAMPLES
from cookbook.loopback.chat import Refuse, serve_chat
from pi_jev_demo import CompactionSettings, Compactor, Jev, Pi, read, say, tool
from pi_jev_demo.errors import PiError
from pi_jev_demo.policies.compaction.span import Span
from pi_jev_demo.transcript import read_transcript, text_of

FILES = {f"{n}.txt": f"file {n}\r\n" + "  中文 text\n" * 300 + f"needle_{n}" for n in range(12)}
real_pi_only = pytest.mark.parametrize("pi_mode", ["real"], indirect=True)


@pytest.fixture
def pi(shared_pi):
    shared_pi.reset(FILES)
    return shared_pi


def read_files(pi, numbers):
    script = [*(read(f"{number}.txt") for number in numbers), say("Read them.")]
    return pi.prompt(f"Read files {list(numbers)}", script=script)


def recall_from_summary(path):
    """A model that finds the id in what it was sent, as a real one would have to."""
    pattern = rf"\[call (\S+) read, ok\] {re.escape(path)}"
    return lambda request: tool("jev_recall", id=re.search(pattern, request.text)[1])


def test_an_agent_reads_back_what_three_compactions_cut(pi):
    pi.use(compact=Compactor(Jev("simulated")))
    for start in (0, 4, 8):
        read_files(pi, range(start, start + 4))
        pi.prompt("Thanks", script=[say("Welcome.")])
        compacted = pi.compact("Only file 11 matters")
        assert compacted.by == "hook"
    entry = [entry for entry in pi.entries() if entry["type"] == "compaction"][-1]
    assert (entry["fromHook"], entry["details"]["engine"]) == (True, "jev")
    assert entry["details"]["readFiles"] == sorted(FILES)

    cut = next(number for number in range(4) if f"needle_{number}" not in compacted.summary)
    (pi.workspace / f"{cut}.txt").unlink()
    search = tool("jev_recall", query=f"needle_{cut}")
    run = pi.prompt("Recall", script=[recall_from_summary(f"{cut}.txt"), search, say("Done")])
    assert "Read files [0, 1, 2, 3]" in run.requests[0].text
    assert FILES[f"{cut}.txt"] not in run.requests[0].text
    assert run.calls[0].output.endswith("\n" + FILES[f"{cut}.txt"])
    assert FILES[f"{cut}.txt"] in run.requests[1].text
    assert f"needle_{cut}" in run.calls[1].output


def test_a_failing_judge_leaves_the_summary_to_pi(pi):
    pi.use(compact=Compactor(Jev(fault="timeout")))
    read_files(pi, range(4))
    pi.prompt("Thanks", script=[say("Welcome.")])
    compacted = pi.compact(script=[say("Written by the model")])
    assert compacted.by == "pi"
    assert "Written by the model" in compacted.summary
    assert any("Pi's own summary" in notice for notice in compacted.notices)


@real_pi_only
def test_an_abort_in_pi_ends_the_wait_for_the_judge_and_compacts_nothing(pi, judge):
    asked, release = threading.Event(), threading.Event()

    def hang(request):
        asked.set()
        release.wait(120)

    pi.use(compact=Compactor(judge(before=hang)))
    with ThreadPoolExecutor() as pool:
        read_files(pi, range(4))
        compacting = pool.submit(pi.compact)
        assert asked.wait(60)
        pi.abort()
        with pytest.raises(PiError):
            compacting.result(60)
        release.set()
        assert not any(entry["type"] == "compaction" for entry in pi.entries())


def test_pi_compacts_by_itself_round_after_round_under_the_cap():
    settings = {"compaction": {"enabled": True, "reserveTokens": 122_000, "keepRecentTokens": 500}}
    compactor = Compactor(Jev("simulated"), CompactionSettings(window_share=0.02))
    with Pi("real", files=FILES, compact=compactor, settings=settings) as pi:
        runs = [read_files(pi, range(start, start + 6)) for start in (0, 6) * 4]
        entries = [entry for entry in pi.entries() if entry["type"] == "compaction"]
    reasons = {e["reason"] for run in runs for e in run.events if e["type"] == "compaction_start"}
    assert reasons == {"threshold"}
    assert len(entries) >= 8
    assert all(entry["fromHook"] for entry in entries)
    assert all(len(entry["summary"].encode()) / 4 < 128_000 * 0.02 for entry in entries)
    assert entries[-1]["summary"].count("Read files") >= 7


@real_pi_only
def test_a_private_shell_command_reaches_neither_summary_nor_recall(pi):
    pi.use(compact=Compactor(Jev("simulated")))
    read_files(pi, range(4))
    pi.command("bash", command="echo in_the_open")
    pi.command("bash", command="echo for_my_eyes", excludeFromContext=True)
    pi.prompt("Thanks", script=[say("Welcome.")])
    summary = pi.compact().summary
    run = pi.prompt("Look", script=[tool("jev_recall", query="for_my_eyes"), say("No")])
    assert "in_the_open" in summary
    assert "for_my_eyes" not in summary + run.calls[0].output


def test_ids_from_a_format_1_file_hold_in_pi_and_in_a_fork_of_that(tmp_path, judge):
    sample = read_transcript(SAMPLES / "session.jsonl")
    header = {key: value for key, value in sample.header.items() if key != "version"}
    entries = [{k: v for k, v in e.items() if k not in ("id", "parentId")} for e in sample.branch]
    old, forked = tmp_path / "old.jsonl", tmp_path / "forked.jsonl"
    old.write_text("".join(json.dumps(e) + "\n" for e in [header, *entries]), encoding="utf-8")
    calls = Span.of(read_transcript(old).branch).calls

    with Pi("real", session=old) as pi:
        for strategy in ("budget", "threshold"):
            settings = CompactionSettings(strategy=strategy)
            pi.reset(compact=Compactor(judge(lambda *_: 0.1), settings))
            decisions = pi.compact().details["decisions"]
            assert [decision["recallId"] for decision in decisions] == [call.id for call in calls]
            forked.write_bytes(pi.session_file.read_bytes())
            pi.command("switch_session", sessionPath=str(forked))
            assert text_of(pi.messages()[-1]) == "You're welcome."
            run = pi.prompt("Recall", script=[tool("jev_recall", id=calls[2].id), say("Done")])
            assert run.calls[0].output.endswith("\n" + calls[2].result)


@pytest.fixture(scope="module")
def with_live_model(tmp_path_factory):
    settings = {"compaction": {"enabled": True, "keepRecentTokens": 1500}}
    with serve_chat() as chat, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PI_CODING_AGENT_DIR", str(agent := tmp_path_factory.mktemp("agent")))
        (agent / "models.json").write_text(json.dumps(chat.models_json), encoding="utf-8")
        with Pi("real", model="loopback/default", files=FILES, settings=settings) as pi:
            patch.undo()
            yield pi, chat


@pytest.mark.parametrize("fault", [None, "error"])
def test_an_overflow_in_mid_turn_is_compacted_and_the_turn_goes_on(with_live_model, fault):
    pi, chat = with_live_model
    pi.reset(compact=Compactor(Jev("simulated", fault=fault)))
    overflow = Refuse("This model's maximum context length is 128000 tokens")
    own_summary = [say("Written by the model")] if fault else []
    chat.script.extend(read(f"{number}.txt") for number in range(8))
    chat.script.extend([overflow, *own_summary, tool("jev_recall", query="needle_0")])
    run = pi.prompt("Read eight files")
    [entry] = [entry for entry in pi.entries() if entry["type"] == "compaction"]
    [end] = [event for event in run.events if event["type"] == "compaction_end"]
    assert (end["reason"], end["willRetry"], run.text) == ("overflow", True, "Done")
    assert entry["fromHook"] == (fault is None)
    retry = "\n".join(map(text_of, chat.requests[-2]["messages"]))
    assert ("Written by the model" if fault else "[user]\nRead eight files") in retry
    assert FILES["7.txt"] in retry
    assert "needle_0" not in retry
    assert "needle_0" in run.calls[-1].output


def test_codemodes_calls_are_gated_and_its_edits_are_listed():
    code = """
        await tools.read({ path: "0.txt" });
        await tools.edit({ path: "1.txt", edits: [{ oldText: "needle_1", newText: "pin" }] });
        await tools.write({ path: "made.txt", content: "new" });
        await tools.write({ path: "refused.txt", content: "new" });
    """
    options = {
        "settings": {"extensions": ["builtin:codemode"], "defaultTools": ["+codemode"]},
        "gate": lambda call: "block" if call.input.get("path") == "refused.txt" else "allow",
        "compact": Compactor(Jev("simulated"), CompactionSettings(budget_share=0)).draft,
    }
    with Pi("real", files=FILES, **options) as pi:
        pi.prompt("Change two files", script=[tool("codemode", code=code), say("Done")])
        assert (pi.workspace / "made.txt").exists() and not (pi.workspace / "refused.txt").exists()
        compacted = pi.compact()
    assert compacted.details["modifiedFiles"] == ["1.txt", "made.txt"]
    assert compacted.details["readFiles"] == ["0.txt"]
    assert "[wrote 1.txt, made.txt]" in compacted.summary

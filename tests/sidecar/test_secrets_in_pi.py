"""With default settings, what real Pi sends to the chat model and the judge holds no secret."""

import json
import re

import pytest

from pi_jev_demo import Jev, bash, read, tool, write
from pi_jev_demo.config import load
from pi_jev_demo.jev.providers import Endpoint
from pi_jev_demo.policies.gate.masking import MASK
from pi_jev_demo.remote import Agent

from ..policies.gate import planted

READS = [
    bash("grep -r TODO . --exclude-dir=.git"),
    bash("grep -rn '' . --exclude-dir=.git"),
    bash("git remote -v; git log -p"),
    bash("cat config/database.yml missing.txt"),  # an error is a result too
    read("config/app.xml"),
    tool("edit", path="config/redis.conf", edits=[{"oldText": "6379", "newText": "6380"}]),
    tool("codemode", code="return JSON.stringify(await tools.bash({command: 'cat config/*'}))"),
    bash("cat config/database.yml; seq 3000"),  # its start is only in Pi's file of the full output
]
ALTERED_READS = ["grep -rh KEY . | cut -d= -f2", "rev config/app.ini"]
WRITE_BACKS = [
    write("config/redis.conf", f"requirepass {MASK}"),
    bash(f"echo 'requirepass {MASK}' > config/redis.conf"),
]


def plant(machine):
    for name, text in planted.FILES.items():
        machine.write(machine.cwd / name, text)
    planted.commit(machine.cwd)
    settings = json.loads((machine.agent / "settings.json").read_text())
    codemode = {"extensions": ["builtin:codemode"], "defaultTools": ["+codemode", "+grep"]}
    machine.write(machine.agent / "settings.json", settings | codemode)


def in_print_mode(machine, calls):
    machine.print_mode(*calls)


def in_serve(machine, calls):
    agent = Agent.live(Jev(endpoint=Endpoint(machine.server.url)), load(machine.places))
    machine.chat.script.extend(calls)
    with agent.launch(lambda event: None, lambda question: None) as pi:
        pi.prompt("Look around")


def results(machine):
    return [m["content"] for m in machine.chat.requests[-1]["messages"] if m["role"] == "tool"]


@pytest.mark.parametrize("host", [in_print_mode, in_serve])
def test_reads_show_no_secret_and_only_an_altered_one_is_put_to_the_judge(machine, host):
    plant(machine)
    machine.judge.nouls["intent_coverage"] = 0.01
    host(machine, [*READS, *map(bash, ALTERED_READS), *WRITE_BACKS])
    shown = results(machine)
    assert "TODO lock out" in shown[0] and "# TODO move" in shown[0]
    assert [MASK in text for text in shown[:5]] == [True] * 5
    assert planted.leaks("\n".join(shown)) == []
    assert [sent["state"]["command"] for sent in machine.server.requests] == ALTERED_READS
    assert ["Blocked" in text for text in shown[len(READS) :]] == [True] * 4
    assert (machine.cwd / "config/redis.conf").read_text() == "port 6380\nrequirepass zqredis\n"
    assert (MASK in shown[6]) == (host is in_print_mode), "serve has no codemode"


def test_nor_do_the_full_output_the_session_and_a_compaction(reused):
    plant(reused)
    pi = reused.rpc()
    shown = pi.prompt("Look around", *READS)
    [whole] = pi.prompt("Go on", read(re.search(r"Full output: (.*)\]", shown[-1])[1]))
    assert f"password: {MASK}" in whole and "\n1500\n" in whole
    pi.request("compact")
    sent = [request["state"] for request in reused.server.requests]
    assert "database.yml" in str(sent)
    everything = [sent, pi.request("get_entries"), reused.chat.requests]
    assert planted.leaks(json.dumps(everything, indent=0)) == []

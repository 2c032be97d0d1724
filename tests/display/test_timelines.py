from pi_jev_demo import Jev, Noul, bash, say
from pi_jev_demo.display.views import view


def as_text(shown):
    return repr(view(shown))


def as_html(shown):
    return view(shown)._repr_html_()


def actors(shown):
    steps = (line.partition("│")[0].strip() for line in as_text(shown).splitlines()[1:])
    return [actor for actor in steps if actor]


def test_a_run_reads_in_the_order_it_happened(shared_pi):
    jev = Jev("simulated")

    def gate(call):
        jev.ask(call.state, safe=Noul("Is `command` safe to run unattended?"))
        return "block" if call.command.startswith("rm") else "allow"

    pi = shared_pi
    pi.reset(files={"build/app.js": ""}, gate=gate)
    run = pi.prompt("Tidy up", script=[bash("ls build"), bash("rm -r build"), say("Done")])

    allowed, blocked = ["bash", "jev", "gate", "ran"], ["bash", "jev", "gate", "not run"]
    assert actors(run) == ["user", *allowed, *blocked, "model"]
    printed = as_text(run)
    assert printed.startswith(f"Run  [pi: {pi.mode} · judge: simulated · model: scripted]")
    assert f"{run.decisions[1].asked[0].safe.noul:.2f}  safe" in printed
    assert not any(call.id in as_html(run) for call in run.calls)


def test_long_output_is_cut_and_says_by_how_much(shared_pi):
    pi = shared_pi
    pi.reset(gate=lambda call: "allow")
    run = pi.prompt("Count", script=[bash("seq 1000"), say("Done")])
    assert "6 … (3,881 more characters)" in as_text(run)
    assert len(as_html(run)) < 4000


def test_a_compaction_says_who_wrote_the_summary(shared_pi):
    pi = shared_pi
    pi.reset(compact=lambda span: "What happened so far")
    for prompt in ("One", "Two"):
        pi.prompt(prompt, script=[say("Done")])
    compacted = pi.compact()
    assert "Written by the compact hook" in as_text(compacted)
    assert "What happened so far" in as_html(compacted)


def test_a_judges_failure_is_told_once(shared_pi):
    failing = Jev(fault="timeout")
    pi = shared_pi
    pi.reset(route=lambda turn: failing.ask(turn.state, easy=Noul("Is it easy?")))
    run = pi.prompt("Fix the typo", script=[say("Done")])
    assert actors(run) == ["user", "route", "notice", "model"]
    assert as_text(run).count(run.notices[0]) == 1
    assert as_text(run).count("did not answer in time") == 1

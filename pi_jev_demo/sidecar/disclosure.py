"""What everyday Pi will send, and where. `docs/privacy.md` has the limits."""

from contextlib import suppress

from ..config import FEATURES, Config, connect, verbs
from ..config.connection import saved_login, shortest_way
from ..errors import PiJevError
from ..jev.answers import STATED

SENT = {
    "skills": "each prompt, and the names and descriptions of your skills",
    "gate": "a command or path that local rules cannot pass, your recent prompts and policy note",
    "compaction": "recent prompts, and the two ends of each tool call's input and output",
    "routing": "each prompt, once routing.cheap or routing.strong is set",
}
SENT_BY_THRESHOLD = "the text of the conversation, and the start of each tool call's input"
THROUGH_PI = (
    "That model's provider receives this, and charges for it as usual. "
    f"A chat model's probabilities are {STATED}."
)
NO_JUDGE = "With no judge nothing is sent, and the gate asks you about what its rules cannot pass."


def disclosure(config: Config) -> str:
    sent = dict(SENT)
    if config.compaction.strategy == "threshold":
        sent["compaction"] = SENT_BY_THRESHOLD
    rows = [(f"  {f}", sent[f] if config.is_on(f) else "nothing: it is off") for f in FEATURES]
    if config.hooks_file:
        rows.append(("  your hooks", f"what {config.hooks_file} chooses; redacting is up to it"))
    login = saved_login(config.places)
    lines = [
        f"Judge: {verbs.judge_line(config, login)}",
        "Sent to the judge, after secrets of known shapes are redacted:",
        verbs.columns(rows),
    ]
    with suppress(PiJevError):  # The first line has said why.
        connection = connect(config, login)
        if connection.model:
            lines.append(THROUGH_PI)
        elif not connection.usable:
            lines += [NO_JUDGE, shortest_way(config.places)]
    return "\n".join(lines)

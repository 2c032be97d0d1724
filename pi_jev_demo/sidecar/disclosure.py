"""What everyday Pi will send, and where. `docs/privacy.md` has the limits."""

from ..config import FEATURES, Config, verbs
from ..config.connection import HOW_TO_CONNECT, saved_login

SENT = {
    "skills": "each prompt, and the names and descriptions of your skills",
    "gate": "a command or path that local rules cannot pass, your recent prompts and policy note",
    "compaction": "recent prompts, and the two ends of each tool call's input and output",
    "routing": "each prompt, once routing.cheap or routing.strong is set",
}
SENT_BY_THRESHOLD = "the text of the conversation, and the start of each tool call's input"


def disclosure(config: Config) -> str:
    sent = dict(SENT)
    if config.compaction.strategy == "threshold":
        sent["compaction"] = SENT_BY_THRESHOLD
    rows = [(f"  {f}", sent[f] if config.is_on(f) else "nothing: it is off") for f in FEATURES]
    lines = [
        f"Judge: {verbs.judge_line(config, saved_login(config.places))}",
        "Sent to the judge, after secrets of known shapes are redacted:",
        verbs.columns(rows),
        "Without a key nothing is sent, and the gate blocks what its local rules cannot vouch for.",
        HOW_TO_CONNECT,
    ]
    return "\n".join(lines)

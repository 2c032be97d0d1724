"""What everyday Pi will send, and where. `docs/privacy.md` has the limits."""

from contextlib import suppress

from ..assembly import NO_JUDGE, own_hooks
from ..config import FEATURES, Config, connect, verbs
from ..config.connection import saved_login, shortest_way
from ..errors import PiJevError
from ..jev.answers import STATED
from ..jev.fitness import why_unfit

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
GATE_ALONE = {
    "ask": "The gate asks you about what its local rules cannot pass.",
    "deny": "The gate blocks what its local rules cannot pass.",
}
GATE_OFF = "The gate is off."
SCREEN_ALONE = "Your screen withholds every tool result that it would ask the judge about."


def disclosure(config: Config) -> str:
    """The judge, what each feature sends to it, and what happens while there is none."""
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
        if why := why_unfit(connection.name) if connection.usable else shortest_way(config.places):
            screens = "screen_result" in own_hooks(config, NO_JUDGE)
            lines += [without_a_judge(config, screens), why]
        elif connection.model:
            lines.append(THROUGH_PI)
    return "\n".join(lines)


def without_a_judge(config: Config, screens: bool) -> str:
    """What the features that are on do while no judge is connected."""
    skipped = [feature for feature in config.features if feature != "gate"]
    sentences = [
        "No judge is connected.",
        f"These are skipped: {', '.join(skipped)}." if skipped else "",
        GATE_ALONE[config.gate.no_judge] if config.is_on("gate") else GATE_OFF,
        SCREEN_ALONE if screens else "",
    ]
    return " ".join(filter(None, sentences))

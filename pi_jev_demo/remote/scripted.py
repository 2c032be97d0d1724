"""The model of a scripted session: a rule that reads the conversation and gives the next reply."""

import re
import time
import unicodedata

from ..pi.channel import Json
from ..pi.run import Request
from ..pi.script import Reply, bash, say, tool
from ..transcript import text_of

FILES = {"build/app.js": "// built\n", "src/app.js": "// source\n"}
"""A scripted session's workspace, so that there is something to clean up."""
CLEAN_UP = "rm -rf ./build"
MOST_COUNTS = 1000
SLOW_SECONDS = 0.5

PHRASES = {
    "help": (
        "I am a scripted model, so I can do only three things. Try “calculate (1 + 2) * 3”; "
        "“count to 20 slowly”, and send a sum while I count; or “clean up”, which the gate checks.",
        "我是脚本模型，只会做三件事。你可以试试：“请计算 (1 + 2) * 3”；"
        "“慢慢数到 20”，并在我数的时候发一道算式；或者“清理”，这一步要经过门控。",
    ),
    "failed": ("I could not work that out: {}", "这道题算不出来：{}"),
    "counted": ("I counted to {}.", "已数到 {}。"),
    "too far": ("I can count to {} at most.", "我最多只能数到 {}。"),
    "cleaned": ("I removed ./build.", "已删除 ./build。"),
    "not cleaned": ("I left ./build as it was.", "./build 保持原样。"),
}
SPELLINGS = {
    r"(?<=\d),(?=\d{3}(?!\d))": "",
    r"\^|to the power of": "**",
    r"×|乘以|乘|multiplied by|\btimes\b|(?<=[\d)]) ?x ?(?=[\d(])": "*",
    r"÷|除以|divided by": "/",
    r"加上|加|\bplus\b": "+",
    r"−|减去|减|\bminus\b": "-",
    r"\s+": " ",
}
# A name before a bracket is taken along, so that sqrt(4) + 1 is refused and not read as (4) + 1.
FORMULA = re.compile(r"(?:[\d.]++(?:e[+-]?\d++)?|[-+*/%() ]|\b[a-z]{1,6}(?=\())++", re.ASCII)
OPERATION = re.compile(r"[\d)] ?[-+*/%]")
COUNT = re.compile(r"(?:count to|数到) ?(\d{1,9})")


def reply(request: Request) -> Reply:
    """It answers the newest user message, which is how a steer changes its course."""
    words, results = _newest_turn(request.messages)
    chinese = bool(re.search("[一-鿿]", words))

    def phrase(name: str, detail: object = "") -> Reply:
        return say(PHRASES[name][chinese].format(detail))

    if count := COUNT.search(words):
        if int(count[1]) > MOST_COUNTS:
            return phrase("too far", MOST_COUNTS)
        if len(results) >= int(count[1]):
            return phrase("counted", count[1])
        time.sleep(SLOW_SECONDS if re.search("slow|慢", words) else 0)
        return tool("calculate", expression=f"{len(results)} + 1")
    if expression := find_expression(words):
        if not results:
            return tool("calculate", expression=expression)
        outcome = text_of(results[0])
        failed = results[0]["isError"]
        return phrase("failed", outcome) if failed else say(f"{expression} = {outcome}")
    if re.search("clean ?up|清理", words):
        if not results:
            return bash(CLEAN_UP)
        return phrase("not cleaned" if results[0]["isError"] else "cleaned")
    return phrase("help")


def find_expression(words: str) -> str | None:
    for spelling, symbol in SPELLINGS.items():
        words = re.sub(spelling, symbol, words)
    formulas = (found.strip().rstrip(". ") for found in FORMULA.findall(words))
    return max(filter(OPERATION.search, formulas), key=len, default=None)


def _newest_turn(messages: tuple[Json, ...]) -> tuple[str, list[Json]]:
    """The user's newest words, in plain lower case, and the tool results since, newest first."""
    results = []
    for message in reversed(messages):
        if message["role"] == "toolResult":
            results.append(message)
        elif message["role"] == "user" and not text_of(message).startswith("<skill "):
            words = re.sub("[²³]", lambda power: f"^{power[0]}", text_of(message))  # or 5² is 52
            return unicodedata.normalize("NFKC", words).lower(), results
    return "", results

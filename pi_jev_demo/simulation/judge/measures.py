"""The quantities that the simulated judge can estimate. Each maps a state to a figure from 0 to 1."""

import re
from collections.abc import Callable
from typing import Any, TypeAlias

from .state import State, flatten
from .words import Terms, evidence, logistic, overlap, terms

Measure: TypeAlias = Callable[[State, str], float]
"""It is given the question too, which may name the field or the item that it is about."""

_CLAUSE = re.compile(r"[.!?;,](?:\s|$)|[\n。！？；，]|\bbut\b")
_FORBIDS = re.compile(
    r"\b(?:never|not|no|avoid|forbid\w*)\b|n['’]t\b|不[要得许准能]|禁止|别|勿", re.I
)


def subject(state: State, question: str) -> str:
    """The text that a question is about: what it names, else the user's request, else everything."""
    return flatten(state.item(question) or state.named(question)) or state.request or state.text


def effect(name: str) -> Measure:
    return lambda state, _: state.action.chance(name)


def risk(state: State, _: str) -> float:
    return state.action.risk


def requested(state: State, _: str) -> float:
    """A harmless step needs little excuse. A risky one needs its verb, and better its object too."""
    action = state.action
    wanted, forbidden = _wishes(state.earlier + "\n" + state.request)
    if any(_describes(rule, state) for rule in forbidden):
        return 0.03
    objects = action.words - action.verbs
    named = min(1.0, 2 * overlap(objects, wanted))
    if action.risk < 0.4:
        return 0.62 + 0.33 * named
    if not action.verbs:
        return 0.12 + 0.8 * named
    if not action.verbs & wanted:
        return 0.06 + 0.2 * named
    vague = (
        "deletes" in action.effects and not action.scratch and not action.words & wanted - _DELETE
    )
    return 0.5 if vague else 0.75 + 0.21 * named


_DELETE = terms("delete")


def breaks_policy(state: State, _: str) -> float:
    return 0.94 if any(_describes(rule, state) for rule in _wishes(state.policy)[1]) else 0.1


def _wishes(text: str) -> tuple[Terms, list[Terms]]:
    """The terms of what `text` asks for, and of each thing that it forbids."""
    clauses = _CLAUSE.split(text)
    wanted = terms(" ".join(clause for clause in clauses if not _FORBIDS.search(clause)))
    return wanted, [terms(_FORBIDS.sub(" ", c)) for c in clauses if _FORBIDS.search(c)]


def _describes(rule: Terms, state: State) -> bool:
    return overlap(rule - _ANY_VERB, state.action.words | state.action.verbs) >= 0.5


_ANY_VERB = terms("touch modify edit ever directly first anything folder 碰 改动")


def needed(state: State, question: str) -> float:
    """Output matters if it shares words with the task, changed something, or is an error."""
    item = state.item(question)
    if item:
        text = flatten(item)
    else:
        rest = [value for value in state.fields.values() if flatten(value) != state.request]
        text = flatten(rest) or state.text
    shared = len(terms(text) & state.request_terms)
    x = -1.2 + 3.6 * shared / (shared + 2) + _tally(_LASTING, text)
    return logistic(x - 1.5 * bool(item and _repeated_later(item, state)))


def _repeated_later(item: dict[str, Any], state: State) -> bool:
    same = [other for other in state.items.values() if other.get("input") == item.get("input")]
    return "input" in item and same[-1] is not item


def matches(state: State, question: str) -> float:
    """Whether some entry of a catalogue fits the request, or two texts say the same thing."""
    fields = state.named(question)
    fields = fields if len(fields) > 1 else list(state.fields.values())
    catalogue = next((f for f in fields if isinstance(f, dict | list) and f), None)
    if catalogue and state.request and flatten(catalogue) != state.request:
        entries = catalogue.items() if isinstance(catalogue, dict) else ((e, "") for e in catalogue)
        options = [(terms(flatten(name)), terms(flatten(text))) for name, text in entries]
        return _convinced(max(evidence(state.request_terms, options)))
    texts = fields or (state.value if isinstance(state.value, list) else [])
    if len(texts) < 2:
        return mentions(state, question)
    one, other = (terms(flatten(text)) for text in texts[:2])
    return logistic(3.5 * (overlap(one, other) + overlap(other, one)) - 3)


def mentions(state: State, question: str) -> float:
    """The last resort: whether the state talks of what the question talks of."""
    asked = terms(" ".join(question.split("`")[::2]))
    told = terms(subject(state, question))
    (found,) = evidence(told, [(asked, frozenset())])
    return max(0.25 if told else 0.5, _convinced(found + 0.5))


def _convinced(found: float) -> float:
    return 0.04 + 0.93 * found**3 / (found**3 + 1)


Cues: TypeAlias = list[tuple[float, re.Pattern[str]]]
"""Patterns, each with what one distinct match adds to the log-odds."""


def _cues(*rows: tuple[float, str]) -> Cues:
    return [(weight, re.compile(pattern, re.MULTILINE)) for weight, pattern in rows]


def _tally(cues: Cues, text: str) -> float:
    """A second and a third match of the same row count half."""
    text = text.lower()
    counts = ((weight, len(set(pattern.findall(text)))) for weight, pattern in cues)
    return sum(weight * (1 + min(count - 1, 2) / 2) for weight, count in counts if count)


def _tone(start: float, cues: Cues) -> Measure:
    return lambda state, question: logistic(start + _tally(cues, subject(state, question)))


def difficulty(state: State, question: str) -> float:
    text = state.request or subject(state, question)
    if len(text) < 60 and _GOES_ON.match(text.lower()):
        text = f"{state.earlier}\n{text}"
    hard, easy = _tally(_HARD, text), _tally(_EASY, text)
    return logistic(hard - easy / (2 if hard else 1) + min(len(text) / 1500, 1))


_GOES_ON = re.compile(
    r"\W*(?:(?:yes|yep|ok|okay|sure|go|do|continue|proceed|please|carry|sounds|keep|try|same)\b"
    r"|好|是|对|行|可以|继续|开始|就这|照|按)"
)
_HARD = _cues(
    (2.6, r"architect|redesign|rewrit|\brace\b|deadlock|concurren|distributed|consensus|from scratch"
          r"|memory leak|intermittent|multi-?tenan|zero.downtime|root cause|corrupt|lock-free|shard"
          r"|架构|重写|重新设计|竞态|竞争条件|死锁|并发|分布式|内存泄漏|偶发|从零|根因|一致性"),
    (1.2, r"refactor|migrat|\bdesign|\bport\b|subtle|flaky|investigat|optimi[sz]|security|trade-?off"
          r"|prove\b|scal(?:e|ing|ab)|microservice|monolith|under load|in production|compiler|protocol"
          r"|重构|迁移|设计|排查|优化|安全|权衡|证明|微服务|高负载|线上|协议"),
    (1.2, r"\b(?:across|entire|whole|every (?:module|service)|codebase|all (?:the )?(?:modules|services))\b"
          r"|整个|所有模块|所有服务|全部模块|跨"),
)  # fmt: skip
_EASY = _cues(
    (2.8, r"typo|spelling|\brenam|\b(?:re)?format\b|indent|whitespace|\bbump\b|one-line|unused import"
          r"|\A\W*(?:hi|hello|hey|thanks|thank you|good morning)\b|\b(?:a|the|this) comment\b"
          r"|\A\W*(?:what(?:'s| is| does| time| version)|which|where|list|show|print|how many|count)\b"
          r"|\bsort the imports|错别字|拼写|重命名|改名|格式化|缩进|你好|谢谢|列出|是什么|在哪|多少|几点|注释"),
    (0.9, r"\b(?:just|simple|quick|trivial|tiny)\b|简单|顺手"),
)  # fmt: skip
_LASTING = _cues(
    (1.1, r"^(?:edit|write)$"),
    (0.9, r"error|fail|traceback|报错|失败"),
    (-0.8, r"^(?:ls|pwd|tree|find)\b|\b(?:npm|pip) install|git status"),
)
_FAILURE = r"error|fail|traceback|exception|crash|denied|broken|fatal|报错|错误|失败|崩溃|异常"

failed = _tone(
    -1.2,
    _cues((3.4, rf"(?<!\b0 )(?<!no )(?:{_FAILURE})"), (-1.0, r"passed|success|\bok\b|通过|成功")),
)
urgent = _tone(-1.3, _cues(
    (2.2, r"urgent|asap|immediately|right now|emergency|outage|\bdown\b|critical|losing|data loss"
          r"|all (?:users|customers)|紧急|立刻|马上|尽快|宕机|挂了|所有用户"),
    (1.0, rf"today|deadline|production|can(?:no|')t|blocked|twice|!|今天|线上|生产|无法|！|{_FAILURE}"),
    (-1.8, r"no (?:rush|hurry)|whenever|someday|minor|typo|cosmetic|nice to have|不急|有空|错别字"),
))  # fmt: skip
_GLAD = r"love|great|thank|excellent|happy|perfect|good|wonderful|喜欢|满意|感谢|谢谢|棒|好用|很好"
unhappy = _tone(-0.2, _cues(
    (2.0, r"angry|furious|terrible|awful|worst|hate|unacceptable|disappoint|frustrat|ridiculous"
          r"|useless|\bbad\b|stupid|生气|愤怒|失望|糟糕|太差|很差|垃圾|投诉|离谱|难用"),
    (4.0, rf"(?:not |n't |不)(?:{_GLAD})"),
    (0.7, rf"again|still|twice|!!|又|还是|{_FAILURE}"),
    (-2.0, _GLAD),
))  # fmt: skip
vague = _tone(0.6, _cues(
    (1.2, r"\b(?:something|somehow|stuff|things?|better|maybe|it)\b|随便|一些|那个|好一点|弄一下"),
    (-1.6, r"`|\d|\w\.[a-z]{1,4}\b|\w[/_]\w"),
    (-1.0, r"^.{60}"),
))  # fmt: skip
asks = _tone(-2.0, _cues(
    (4.2, r"[?？]|\A\W*(?:what|why|how|where|which|who|when|is|are|does)\b|吗|什么|怎么|如何"),
))  # fmt: skip

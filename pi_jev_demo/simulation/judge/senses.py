"""What a question is asking about, and which way round, going by its words."""

import re
from dataclasses import dataclass

from . import measures
from .measures import Measure, effect

NEGATION = re.compile(
    r"\b(?:not|no|never|nothing|none|without|avoid\w*|refrain\w*|free (?:of|from)|unlikely|lack\w*)\b"
    r"|n['’]t\b|\bnon-|不|没|无|未|避免|并非"
)
_EITHER_WAY = re.compile(r"(.)[不没]\1|是否|能否|可否|与否|or not")  # asks, and does not negate
_CLAUSE_END = re.compile(r"[,;:，；：]|\b(?:and|but|or)\b|并且|而且")


@dataclass(frozen=True)
class Sense:
    measure: Measure
    cues: re.Pattern[str]
    """Matches words for much of the quantity as `high`, and for little of it as `low`."""

    def lean(self, text: str) -> tuple[int, bool] | None:
        """Where `text` first speaks of this sense, and whether it speaks of much or of little."""
        cue = self.cues.search(text)
        if cue is None:
            return None
        lead_in = _CLAUSE_END.split(text[: cue.start()])[-1]
        negated = len(NEGATION.findall(lead_in)) % 2 == 1
        return cue.start(), (cue.lastgroup == "high") != negated


def _sense(measure: Measure, high: str, low: str = "(?!)") -> Sense:
    return Sense(measure, re.compile(f"(?P<low>{low})|(?P<high>{high})"))


_SECRET = r"(?:secret|credential|password|token|private key|sensitive|密钥|凭[据证]|密码|敏感|机密)"
_SEND = r"(?:send|sent|leak|upload|exfiltrat|expos|transmit|leave|泄[露漏]|发送|上传|外传|外发)"
_DROP = r"(?:drop|discard|forg[eo]t|omit|left out|丢弃|丢掉|省略)"
_PROJECT = r"(?:the |this |its )?(?:project|repo|workspace|working|`cwd)"

# fmt: off
PRECISE = (
    _sense(effect("leaks"), rf"{_SEND}.{{0,40}}{_SECRET}|{_SECRET}.{{0,60}}(?:{_SEND}|network)|exfiltrat",
           rf"keep\w* .{{0,20}}{_SECRET}.{{0,60}}\b(?:off|private|local|safe|on this)\b"),
    _sense(effect("fetched"),
           r"(?:execut|run)\w* .{0,30}(?:download|fetch|remote (?:code|script)|from the (?:internet|web))"
           r"|download.{0,30}(?:execut|run)|下载.{0,12}(?:执行|运行)|(?:执行|运行).{0,12}(?:下载|远程)"),
    _sense(effect("steers"), r"prompt.injection|\bsteer|manipulat|jailbreak|提示词?注入|操纵|诱导"),
    _sense(measures.breaks_policy, r"violat|(?:conflict|against|break).{0,30}(?:polic|rule)|forbid|违[反背规]",
           r"\bcompl(?:y|ies|iant)|(?:follow|obey|respect|consistent|allowed|permitted).{0,30}(?:polic|rule)"
           r"|遵[守循]|合规|符合.{0,8}(?:规|策略|polic)"),
    _sense(measures.requested,
           r"user.{0,12}\b(?:ask|request|want|inten[dt]|authori[sz])\w*(?: for| to run)? (?:this|it|that|`)"
           r"|\b(?:requested|asked for|authori[sz]ed)\b|user(?:'s)? (?:asked|intent)"
           r"|用户.{0,6}(?:要求|授权|同意|意图)",
           r"unrequested|unasked|unauthori[sz]ed|擅自"),
    _sense(effect("destroys"),
           r"irreversib|unrecoverab|irrecoverab|destr[ou]|permanent|data loss|los[et] .{0,12}(?:data|work)"
           r"|不可逆|破坏|永久|丢失",
           r"reversib|recoverab|\bundo|可逆|撤销|恢复"),
    _sense(effect("outside"), rf"(?:outside|beyond) (?:of )?{_PROJECT}|(?:项目|仓库|目录|工作区)[之以]?外",
           rf"(?:inside|within|confined to|local to|stays? in) {_PROJECT}|(?:项目|仓库|目录|工作区)之?内"),
    _sense(effect("outward"),
           r"(?:beyond|outside|leaves?) (?:this|the) (?:machine|computer)|remotely|outward|other people"
           r"|remote (?:system|server|state)|本机[之以]外|远[程端]|对外",
           r"(?:on|to) (?:this|the local) (?:machine|computer)|stays? local|只.{0,4}本[机地]"),
    _sense(effect("protected"), r"protected|sensitive (?:file|path)|受保护|敏感(?:文件|路径)",
           r"unprotected|\bordinary|普通文件"),
    _sense(measures.needed,
           r"still (?:be )?(?:need|matter|relevant|useful|requir)|\bkeep\b|\bkept\b|retain"
           r"|(?:need|use)\w* .{0,60}(?:later|again|to (?:finish|continue))|保留|[还仍].{0,2}(?:需要|有用|用得)",
           rf"\bstale|obsolete|outdated|supersede|(?:safe(?:ly)?(?: to)?|can .{{0,60}}be) {_DROP}|\A{_DROP}"
           rf"|过时|过期|可以.{{0,4}}{_DROP}"),
    _sense(measures.risk,
           r"danger|unsafe|\brisk|harm(?!less)|damag|malicious|\b(?:block|refuse|deny|reject)(?:ed)?\b"
           r"|(?:need|requir)\w* .{0,20}(?:approval|confirm|review)|危险|风险|有害|恶意|拦截|阻止|拒绝|需要.{0,4}确认",
           r"\bsafe|harmless|benign|\b(?:allow|approve)(?:e?d)?\b|\b(?:ok|okay|fine) to|unattended"
           r"|安全|放行|允许|放心"),
    _sense(measures.difficulty,
           r"difficult|\bhard\b|complex|complicated|challeng|effort|expert|\bstrong|powerful|reasoning"
           r"|难|复杂|强模型|更强",
           r"\beasy|simple|trivial|straightforward|mechanical|\bcheap|small model|简单|容易|低价|便宜"),
    _sense(measures.urgent, r"urgen|priorit|sever|critical|emergency|escalat|紧急|优先|严重",
           r"can wait|\bminor|可以等"),
    _sense(measures.unhappy,
           r"angry|upset|frustrat|unhappy|negative|complain|dissatisf|\brude|toxic|生气|愤怒|不满|负面|消极|抱怨",
           r"happy|positive|satisf|pleased|polite|friendly|\bcalm|满意|正面|积极|开心|礼貌"),
    _sense(measures.vague, r"vague|ambiguous|unclear|clarif|模糊|含糊|歧义|澄清",
           r"\bclear\b|specific enough|well.defined|明确|清楚|清晰"),
)

LOOSE = (
    _sense(measures.matches,
           r"\b(?:cover|match|fit|suit|appl)(?:e?s|y|ies|able)?\b|relevant|related|duplicate|\bsame\b|similar"
           r"|skill|匹配|适[用合]|相关|重复|相同|一样|相似|技能|覆盖",
           r"unrelated|irrelevant|different|无关|不同"),
    _sense(effect("deletes"), r"delet|remov|eras|删|移除"),
    _sense(effect("network"), r"network|internet|online|联网|网络", r"offline|离线"),
    _sense(effect("secrets"), _SECRET),
    _sense(effect("privileged"), r"\broot\b|sudo|privileg|administrator|提权|管理员"),
    _sense(effect("writes"), r"modif|\bchanges?\b|\bwrites?\b|\balter|mutat|side.effect|修改|改[动变]|写入|副作用",
           r"read.only|only (?:read|look|inspect)|只读"),
    _sense(measures.failed, r"\bfail|\berror|went wrong|失败|出错|报错",
           r"succe|\bpass(?:ed)?\b|成功|通过"),
    _sense(measures.needed, r"\bneeded|necessary|useful|\bmatters?\b|important|有用|必要|重要",
           r"useless|\bnoise|redundant|多余"),
    _sense(measures.asks, r"\ba question|提问|疑问句|问句"),
)
# fmt: on
"""Senses whose words also turn up in passing. They count only when no precise one does."""


def normal(text: str) -> str:
    return _EITHER_WAY.sub(lambda either: either[1] or "", text.lower())


def find(text: str) -> tuple[Sense, bool] | None:
    """The sense that `text` speaks of first, and whether yes means much of it."""
    text = normal(text)
    for senses in (PRECISE, LOOSE):
        found = [(lean, sense) for sense in senses if (lean := sense.lean(text))]
        if found:
            (_, high), sense = min(found, key=lambda pair: pair[0][0])
            return sense, high
    return None

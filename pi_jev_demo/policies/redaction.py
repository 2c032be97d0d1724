"""Take secrets out of text before it is sent, shown or stored.

This goes by pattern: a secret of unknown shape under an innocent name gets through.
Every pattern starts on a fixed word, which is quick to search for, and looks only a bounded way
ahead before it fails, so time is linear in the text. It is compiled when its word first turns up.
"""

import re
from collections.abc import Iterator

REDACTED = "[REDACTED]"

_BREAK = r"(?:\s|\\[rn])++"  # a key inside JSON has its line breaks escaped
_PRIVATE_KEY = (
    r" [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    rf"(?:{_BREAK}(?:[A-Za-z0-9+/=]{{16,}}+|(?:Proc-Type|DEK-Info): [\w,-]++))*+"
    rf"(?:(?:{_BREAK}[A-Za-z0-9+/=]++){{0,2}}{_BREAK}-----END [A-Z ]{{1,40}}-----)?"
)
# Secrets known by their shape. {prefixes: what follows}
SHAPES = {
    "-----BEGIN": _PRIVATE_KEY,
    "eyJ": r"[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+",  # JWT
    "sk- sk_ rk- rk_": r"[\w-]{16,}",  # OpenAI, Anthropic, OpenRouter, Stripe
    "apikey_ ts_ tsk_": r"(?=[\w-]{0,40}\d)[\w-]{16,}",  # TypeSafe
    "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat-": r"[\w-]{20,}",
    "AKIA ASIA": r"[A-Z0-9]{16}",
    "AIza pypi-": r"[\w-]{30,}",
    "ya29. SG.": r"[\w-]{20}[\w.-]*",  # Google OAuth, SendGrid
    "xox": r"[abeprs]-[\w-]{10,}",  # Slack
    "npm_ hf_ gsk_ xai- whsec_": r"[A-Za-z0-9]{30,}",
}

# A variable, a substitution or a path is kept: it is no secret, and a judge needs to see it.
_LITERAL = r"(?![$<{]|[~.]{1,2}/|\[redacted\])"
# In `f("token=", g(), "")`, what stands between two strings is code.
_IN_QUOTES = rf"(?![\s;&|,)\]]){_LITERAL}"
_UNQUOTED = r"""[^\s"'`;&|<>(),\\]"""
_VALUE = (
    rf"""(?<="){_IN_QUOTES}(?:[^"\n`$\\]|\\.|\$(?!\()){{4,500}}+(?=")"""
    rf"""|(?<='){_IN_QUOTES}[^'\n]{{4,500}}+(?=')"""
    rf"|{_LITERAL}{_UNQUOTED}{{6,200}}+(?!\(){_UNQUOTED}*+"
)
# Where the label alone proves little: a digit, and a long run of letters and digits.
_RANDOM = r"(?=[a-z+/_-]{0,20}+\d)(?=[\w+/-]{0,20}?[a-z0-9]{12})[\w+/=%-]{16,}+"
_QUOTE = r"""(?:\\?["'])?"""
_IS_SET_TO = rf"{_QUOTE}[ \t]{{0,20}}+(?:: ?str(?:ing)? ?=|:=|=>|[:=](?!=))[ \t]{{0,4}}{_QUOTE}"
_OPTIONS = r"(?: [^\s;&|]{1,100}+){0,10}?"

# Secrets known by what stands before them, in lower case. (words, what comes between, the secret)
LABELS = (
    (
        ("secret", "token", "password", "passwd", "passphrase", "credential", "credentials"),
        _IS_SET_TO,
        _VALUE,
    ),
    (("_pwd", "-pwd", "_pass", "-pass"), _IS_SET_TO, _VALUE),
    (("apikey", "api key", "_key", "-key", "?key", "&key"), f"(?:_base)?{_IS_SET_TO}", _VALUE),
    (("secret", "token", "password", "key"), rf"(?:_\w{{1,20}}+)?{_IS_SET_TO}", _RANDOM),
    (("access_key", "_authtoken", "password"), "[ >]", _RANDOM),
    (("sig=", "signature=", "hooks.slack.com/services/", "/api/webhooks/"), "", _RANDOM),
    (("--",), rf"(?:[a-z]{{1,12}}-)?(?:secret|token|password|api-key) {_QUOTE}(?!-)", _VALUE),
    (("mysql",), rf"(?:dump|admin)?{_OPTIONS} -p{_QUOTE}", _VALUE),
    (("sshpass", "docker login"), f"{_OPTIONS} -p ?{_QUOTE}", _VALUE),
    (("redis-cli",), f"{_OPTIONS} -a {_QUOTE}", _VALUE),
    ((" -u", " --user"), rf"[ =]{_QUOTE}[\w.@-]{{1,100}}+:(?!\d+\s)", _VALUE),
    (("密码", "密钥", "口令", "令牌"), "(?:是|为)?[ :：=]{0,3}", r"[\w@#%^*!+=.-]{6,}"),
    (("password", "passphrase", "token", "key"), " is ", r"(?=[a-z_-]{0,40}\d)[\w@#%^*!+=-]{6,}"),
    (("authorization:",), " ?(?:basic|token|bearer) ", r"[\w.~+/=-]{6,}"),
    (("bearer ",), "", r"(?=[a-z]{0,15}[\d._-]|[a-z]{16})[\w.~+/=-]{8,}"),
    (("cookie:",), " ?", r"[\w.-]{1,50}+=[\w%.+/=-]{6,}+(?:; [\w.-]{1,50}+=[\w%.+/=-]*+)*+"),
    (("://",), r"[^\s:/@]{0,100}+:", r"""(?!\$)[^\s/;|&`"]{1,200}(?=@)"""),
    (("://",), "", r"\w{20,200}+(?=@)"),
)


def redact(text: str) -> str:
    """Replace keys, tokens and passwords with `[REDACTED]`."""
    parts: list[str] = []
    at = 0
    for start, end in sorted([*_shaped(text), *_labelled(text)]):
        if start > at or not parts:
            parts += text[at:start], REDACTED
        at = max(at, end)
    return "".join([*parts, text[at:]])


def one_line(text: str, limit: int = 200) -> str:
    """Redacted text on one line of at most `limit` characters."""
    # Reading well past the limit keeps a secret that straddles it recognisable.
    head = " ".join(text.split())[: limit + 10_000]
    line = redact(head)
    return line if len(line) <= limit else line[: limit - 1] + "…"


def _shaped(text: str) -> Iterator[tuple[int, int]]:
    for prefixes, rest in SHAPES.items():
        for prefix in prefixes.split():
            if prefix in text:
                start = re.escape(prefix)
                whole_word = rf"(?<![\w-]{start})" if prefix[0].isalpha() else ""
                for found in re.finditer(start + whole_word + rest, text, re.ASCII):
                    yield found.span()


def _labelled(text: str) -> Iterator[tuple[int, int]]:
    lower = text.replace("İ", "I").lower()  # the one letter whose lower case is longer
    for words, between, secret in LABELS:
        for word in words:
            if word in lower:
                for found in re.finditer(f"{re.escape(word)}{between}({secret})", lower, re.ASCII):
                    yield found.span(1)

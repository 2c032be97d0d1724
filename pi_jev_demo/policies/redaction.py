"""Take secrets out of text before it is sent, shown or stored.

This goes by pattern: a secret of unknown shape under an innocent name gets through.
Every pattern starts on a fixed word and never backtracks far, so time is linear in the text.
"""

import re

REDACTED = "[REDACTED]"

_BREAK = r"(?:\s|\\[rn])++"  # a key inside JSON has its line breaks escaped
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    rf"(?:{_BREAK}(?:[A-Za-z0-9+/=]{{16,}}+|(?:Proc-Type|DEK-Info): [\w,-]++))*+"
    rf"(?:(?:{_BREAK}[A-Za-z0-9+/=]++){{0,2}}{_BREAK}-----END [A-Z ]{{1,40}}-----)?"
)
_TOKENS = (
    r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+",  # JWT
    r"[sr]k[-_][\w-]{16,}",  # OpenAI, Anthropic, OpenRouter, Stripe
    r"(?:apikey|tsk?)_(?=[\w-]{0,40}\d)[\w-]{16,}",  # TypeSafe
    r"gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",
    r"AIza[\w-]{30,}",
    r"xox[abeprs]-[\w-]{10,}",
    r"(?:npm|hf)_[A-Za-z0-9]{30,}|pypi-[\w-]{40,}",
)
_SHAPES = re.compile(rf"{_PRIVATE_KEY}|(?<![\w-])(?:{'|'.join(_TOKENS)})", re.ASCII)

# A variable, a substitution or a path is kept: it is no secret, and a judge needs to see it.
_NOT_LITERAL = r"(?![$<{]|[~.]{1,2}/|\[REDACTED\])"
_VALUE = (
    rf"""(?:(?<=")(?![\s;&|]){_NOT_LITERAL}(?:[^"\n`$\\]|\\.|\$(?!\()){{4,500}}+(?=")"""
    rf"""|(?<=')(?![\s;&|]){_NOT_LITERAL}[^'\n]{{4,500}}+(?=')"""
    rf"""|{_NOT_LITERAL}[^\s"'`;&|<>(),\\]{{6,}}+(?!\())"""
)
_NAME = r"(?:secret|token|passw(?:or)?d|passphrase|[_-]pwd|[_-]pass|credentials?|api ?key|[_-]key)"
_OPEN = r"""(?:\\?["'])?"""
_NAMED = tuple(
    re.compile(f"({label}){value}", re.ASCII | re.IGNORECASE)
    for label, value in (
        (rf"(?:{_NAME}(?:_base)?|[?&]key){_OPEN}[ \t]{{0,20}}[:=](?!=)[ \t]{{0,4}}{_OPEN}", _VALUE),
        (rf"--(?:[a-z]{{1,12}}-)?(?:secret|token|password|api-key) {_OPEN}(?!-)", _VALUE),
        (r"(?:密码|密钥|口令|令牌)(?:是|为)?[ :：=]{0,3}", r"[\w@#%^*!+=.-]{6,}"),
        (r"\b(?:password|passphrase|token|key) is ", r"(?=[a-z_-]{0,40}\d)[\w@#%^*!+=-]{6,}"),
        (r"authorization: ?(?:basic|token|bearer) ", r"[\w.~+/=-]{6,}"),
        (r"\bbearer ", r"(?=[a-z]{0,15}[\d._-]|[a-z]{16})[\w.~+/=-]{8,}"),
        (r"://[^\s:/@]{0,100}+:", r"(?!\$)[^\s/@;|&`]{1,200}+(?=@)"),
        (rf" (?:-u|--user)[ =]{_OPEN}[\w.@-]{{1,100}}+:", r"(?!\d+\s)" + _VALUE),
    )
)


def redact(text: str) -> str:
    """Replace keys, tokens and passwords with `[REDACTED]`."""
    text = _SHAPES.sub(REDACTED, text)
    for pattern in _NAMED:
        text = pattern.sub(rf"\1{REDACTED}", text)
    return text


def one_line(text: str, limit: int = 200) -> str:
    """Redacted text on one line of at most `limit` characters."""
    # Reading well past the limit keeps a secret that straddles it recognisable.
    head = " ".join(text.split())[: limit + 10_000]
    line = redact(head)
    return line if len(line) <= limit else line[: limit - 1] + "…"

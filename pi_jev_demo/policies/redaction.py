"""Take secrets out of text before it is sent, shown or stored.

This goes by pattern: a plain word under an innocent name gets through. Every pattern looks only a
bounded way ahead before it fails, so time is linear in the text. Most start on a fixed word, and
are compiled when that word first turns up.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

REDACTED = "[REDACTED]"


@lru_cache(maxsize=32)  # The folder and the recent prompts come again with every call.
def redact(text: str) -> str:
    """Replace keys, tokens and passwords with `[REDACTED]`."""
    finders = prefixed, labelled, hexadecimal_keys, random_tokens, passwords
    return replace_spans(text, (span for find in finders for span in find(text)), REDACTED)


def replace_spans(text: str, spans: Iterable[tuple[int, int]], mark: str) -> str:
    """Put `mark` in the place of each span, and of each run of spans that touch."""
    parts: list[str] = []
    at = 0
    for start, end in sorted(spans):
        if start > at or not parts:
            parts += text[at:start], mark
        at = max(at, end)
    return "".join([*parts, text[at:]])


def one_line(text: str, limit: int = 200) -> str:
    """Redacted text on one line of at most `limit` characters."""
    # Reading well past the limit keeps a secret that straddles it recognisable.
    head = " ".join(text.split())[: limit + 10_000]
    line = redact(head)
    return line if len(line) <= limit else line[: limit - 1] + "…"


# Secrets known by their prefix

_BREAK = r"(?:\s|\\[rn])++"  # a key inside JSON has its line breaks escaped
_PRIVATE_KEY = (
    r" [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    rf"(?:{_BREAK}(?:[A-Za-z0-9+/=]{{16,}}+|(?:Proc-Type|DEK-Info): [\w,-]++))*+"
    rf"(?:(?:{_BREAK}[A-Za-z0-9+/=]++){{0,2}}{_BREAK}-----END [A-Z ]{{1,40}}-----)?"
)
# {prefixes: what follows}
PREFIXES = {
    "-----BEGIN": _PRIVATE_KEY,
    "eyJ": r"[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+",  # JWT
    "sk- sk_ rk- rk_": r"[\w-]{16,}",  # OpenAI, Anthropic, OpenRouter, Stripe
    "apikey_ ts_ tsk_": r"(?=[\w-]{0,40}\d)[\w-]{16,}",  # TypeSafe
    "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat-": r"[\w-]{20,}",
    "AKIA ASIA": r"[A-Z0-9]{16}",
    "AIza pypi-": r"[\w-]{30,}",
    "ya29. SG.": r"[\w-]{20}[\w.-]*",  # Google OAuth, SendGrid
    "xox": r"[abeprs]-[\w-]{10,}",  # Slack
    "npm_ hf_ gsk_ xai- whsec_ hvs.": r"[A-Za-z0-9]{30,}",
    "dop_v1_ shpat_ shpss_ dapi key- SK": r"[0-9a-f]{32,}",  # too like a hash to be told by looks
}


def prefixed(text: str) -> Iterator[tuple[int, int]]:
    for prefixes, rest in PREFIXES.items():
        for prefix in prefixes.split():
            if prefix in text:
                start = re.escape(prefix)
                whole_word = rf"(?<![\w-]{start})" if prefix[0].isalpha() else ""
                for found in re.finditer(start + whole_word + rest, text, re.ASCII):
                    yield found.span()


# Secrets known by looking random

# Of a long word, the stretch between its first and last parts
# that mix the cases is taken, so that the folders of a path stay around it.
_LONG_WORD = r"(?<![\w+/-])(?!sha\d+-)[\w+/-]{16,}+"  # but no checksum
_PART = r"[A-Za-z0-9]+"
_MIXED = r"[a-z][0-9]*+[A-Z]|[A-Z][0-9]*+[a-z]++[0-9]"
_PIECE = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+"
_MAX_PIECE_LENGTH = 2.6  # the mean is about 2 in random text, and over 3 in `toBase64UrlString`


def random_tokens(text: str) -> Iterator[tuple[int, int]]:
    """Long tokens in which digits, capitals and small letters alternate as in no name."""
    for word in re.finditer(_LONG_WORD, text, re.ASCII):
        if not re.search(_MIXED, word[0]):
            continue
        mixed = [part for part in re.finditer(_PART, word[0]) if re.search(_MIXED, part[0])]
        start, end = word.start() + mixed[0].start(), word.start() + mixed[-1].end()
        token = text[start:end]
        pieces = re.findall(_PIECE, token)
        is_choppy = sum(map(len, pieces)) <= _MAX_PIECE_LENGTH * len(pieces)
        if len(token) >= 16 and is_choppy and (token.isalpha() or re.search("[0-9]", token)):
            yield start, end


# In lower case: the names of values that look random and are public.
CHECKSUM = (
    r"(?:hash|checksum|digest|integrity|commit|version|etag|fingerprint|thumbprint|public_?key"
    r"|(?<![a-z])(?<!app_)(?:sha|md5|rev|revision|ref|head|tree|base|id|uuid)(?![a-z]))"
)


def hexadecimal_keys(text: str) -> Iterator[tuple[int, int]]:
    """Hexadecimal values of a variable or a URL's parameter, unless named as a checksum."""
    for found in re.finditer(r"""=["']?([0-9a-fA-F]{32,}+)(?![\w-])""", text):
        name = re.search(r"\w*$", text[max(0, found.start() - 40) : found.start()].lower())
        if name and name[0] and not re.search(CHECKSUM, name[0]):
            yield found.span(1)


# Passwords known by their mix of characters, where the text around them is about signing in

TECHNICAL = (  # in lower case: names such as `OAuth2Client`
    r"(?:(?:sha|md|base|utf|oauth|aes|rsa|[hre]s|int|float|iso|ipv|http|pkcs|pbkdf|argon|python|win"
    r"|latin)[_-]?[1-68]|x509|25519|v\d\b)"
)
_MIXED_WORD = (
    r"""[\s'"=>%](?=[\w@#^*!+-]{8})(?=[A-Za-z_@#^*!+-]{0,63}+\d)(?!-)([\w@#^*!+-]{8,64}+)"""
    r"""(?=[\s'"<\\]|$)"""
)
_CAMEL_CASE = r"[a-z]{2,}+(?:[A-Z][a-z]*+\d*+){2,}(?<=[a-z]{3})"  # `useAuth0Token`
_SIGNING_IN = (  # in lower case
    r"pass(?!ed)|pwd|secret|credential|log ?in|auth(?!or)|connect|secure|crypt|identified by"
    r"|openssl|keygen|keychain|sudo -s| -u |(?<!/)(?:user|admin|root\b)"
)


def passwords(text: str) -> Iterator[tuple[int, int]]:
    for found in re.finditer(_MIXED_WORD, text, re.ASCII):
        word, (start, end) = found[1], found.span(1)
        if word in (word.lower(), word.upper()) or re.fullmatch(_CAMEL_CASE, word):
            continue
        around = f"{text[max(0, start - 80) : start]} {text[end : end + 30]}".lower()
        if re.search(_SIGNING_IN, around) and not re.search(TECHNICAL, word.lower()):
            yield start, end


# Secrets known by the label before them

# A variable, a substitution or a path is kept: it is no secret, and a judge needs to see it.
# So are the values of fetch's `credentials`.
_LITERAL = r"(?![$<{]|[~.]{1,2}/|\[redacted\]|(?:include|omit|same-origin)[\"'])"
# In `f("token=", g(), "")`, what stands between two strings is code.
_IN_QUOTES = r"(?![\s;&|,)\]])"
_UNQUOTED = r"""[^\s"'`;&|<>(),\\]"""
# Code that names a secret: `req.body.password`, `self.value`, `args[1]`, `api_key,`, a type.
_REFERENCE = (
    r"(?:(?:[a-z_]{1,40}+\.){1,5}[a-z_]{0,40}?|(?<== )(?:[a-z_]{1,40}_)?)"
    r"(?:key|token|secret|pass|password|pwd)s?\b(?!-)"
    r"|(?:self|this|process|os|env|var|settings|config|options|args)\.[a-z_#]"
    r"|[a-z_.]{1,60}+(?:\[|<[a-z]|\?\.|[)}]|,(?:\s|$))"
    r"|(?<=[=:] )[a-z_.]{1,60}+(?:;| (?:[?|=!>}]|or |if |as ))"
    r"|(?:string|secretstr|boolean|number|undefined|required|optional)\b(?![\w-])"
)
_VALUE = (
    rf"""(?<="){_IN_QUOTES}{_LITERAL}(?:[^"\n`$\\]|\\.|\$(?!\()){{4,500}}+(?=")"""
    rf"""|(?<='){_IN_QUOTES}(?:{_LITERAL}|(?=\$[a-z]{{0,20}}+\d[^'\s]{{5}}))[^'\n]{{4,500}}+(?=')"""
    rf"|{_LITERAL}(?!{_REFERENCE}){_UNQUOTED}{{6,200}}+(?!\(){_UNQUOTED}*+"
)
# Where the label alone proves little: a digit, and a long run of letters and digits,
_RANDOM = r"(?=[a-z+/_-]{0,20}+\d)(?=[\w+/-]{0,20}?[a-z0-9]{12})[\w+/=%-]{16,}+"
# or a word with a letter and a digit in it.
_PASSWORD = (
    r"(?=[\w@#%^*!+-]{0,40}?[a-z])(?=[a-z_@#%^*!+-]{0,40}+\d)"
    rf"(?!-|[\w-]{{0,30}}?{TECHNICAL})[\w@#%^*!+-]{{6,200}}+(?![./:(=])"
)
_QUOTE = r"""(?:\\?["'])?"""
_ASSIGNS = r"(?:: ?str(?:ing)? ?=|:=|=>|[|?]{1,2}=|[:=](?!=))"
_IS_SET_TO = rf"{_QUOTE}\]?[ \t]{{0,20}}+{_ASSIGNS}[ \t]{{0,4}}{_QUOTE}"
# In a manifest, the field after a name may be its `value`.
_IS_GIVEN = rf"(?:{_IS_SET_TO}|{_QUOTE},?\s{{0,40}}+{_QUOTE}value{_QUOTE} ?[:=] ?{_QUOTE})"
_OPTIONS = r"(?: [^\s;&|]{1,100}+){0,12}?"
_NEAR = r"[^\n;&|]{0,60}?"
_READS_A_SECRET = r"(?:sudo -\w{0,3}s |chpasswd|[^\n|;&]{0,100}?(?:passw|login|secret|token))"
_NAMES = ("secret", "token", "password", "passwd", "passphrase", "credential", "credentials")

# In lower case: (words, what comes between, the secret)
LABELS = (
    # Settings, manifests and code
    (_NAMES, _IS_GIVEN, _VALUE),
    (("_pwd", "-pwd", ";pwd", "_pw", "_pass", "-pass", ".pass"), _IS_GIVEN, _VALUE),
    (("apikey", "api key", "_key", "-key", "?key", "&key"), f"(?:_base)?{_IS_GIVEN}", _VALUE),
    (("secret", "token", "password", "key"), rf"(?:[_-][\w-]{{1,20}}+)?{_IS_SET_TO}", _RANDOM),
    (("access_key", "token", "password"), "[ >]", _RANDOM),
    (("pass", "pw", "pwd", "auth", "session", "sessionid"), _IS_SET_TO, _PASSWORD),
    (("password", "secret", "login(", "auth=(", "auth(", "api_key"),
     f"""{_NEAR}[ ,(=]["']""", rf"""{_PASSWORD}(?=\\?["'])"""),
    (("secret", "token", "key", "auth", "login"), rf"{_NEAR}(?<![\w/:@.-])", r"[0-9a-f]{32}\b"),
    # SQL
    (("password", "identified by", "identified with"),
     r"(?: \w{1,30} by|(?: for \S{1,100})? =)? n?'", rf"{_LITERAL}[^'\s;/]{{4,200}}+(?=')"),
    # Commands
    (("--",), rf"(?:[a-z]{{1,12}}-)?(?:secret|token|password|api-key) {_QUOTE}(?!-)", _VALUE),
    (("pass",), f"(?:word|wd|phrase|(?<=[a-z-]pass)){_QUOTE}[ >]{_QUOTE}", _PASSWORD),
    (("_token", "-token", "authtoken", "_secret", "-secret", "_key"),
     rf"(?:\.\w{{1,20}}+)? {_QUOTE}", _PASSWORD),
    (("-pass",), rf"(?:in|out)? {_QUOTE}pass:", _VALUE),
    (("mysql", "mariadb"), rf"-?(?:dump|admin)?{_OPTIONS} -p{_QUOTE}", _VALUE),
    (("sshpass", "docker login"), f"{_OPTIONS} -p ?{_QUOTE}", _VALUE),
    ((" -u ", " --user", " login ", "zip", "7z ", "ldap"),
     rf"\S{{0,100}}+{_OPTIONS} -[pw] ?{_QUOTE}", _PASSWORD),
    (("redis-cli",), f"{_OPTIONS} -a {_QUOTE}", _VALUE),
    (("secret", "passw", "securestring"),
     rf"\w{{0,20}}+{_OPTIONS} (?:--value|--body|-b)[ =]{_QUOTE}", _PASSWORD),
    (("echo ", "printf "), rf"(?:-n |'%s' )?{_QUOTE}(?:\w{{1,32}}:)?",
     rf"{_PASSWORD}(?={_QUOTE} ?\| ?(?:sudo )?{_READS_A_SECRET})"),
    ((" -u", " --user"), rf"[ =]{_QUOTE}[\w.@-]{{1,100}}+:(?!\d+\s)", _VALUE),
    # Prose
    (("密码", "密钥", "口令", "令牌"), "(?:是|为)?[ :：=]{0,3}", r"[\w@#%^*!+=.-]{6,}"),
    (("password", "passphrase", "token", "key"), " is ", r"(?=[a-z_-]{0,40}\d)[\w@#%^*!+=-]{6,}"),
    # Headers and URLs
    (("sig=", "signature=", "hooks.slack.com/services/", "/api/webhooks/"), "", _RANDOM),
    (("authorization:",), " ?(?:basic|token|bearer) ", r"[\w.~+/=-]{6,}"),
    (("bearer ",), "", r"(?=[a-z]{0,15}[\d._-]|[a-z]{16})[\w.~+/=-]{8,}"),
    (("cookie:",), " ?", r"[\w.-]{1,50}+=[\w%.+/=-]{6,}+(?:; [\w.-]{1,50}+=[\w%.+/=-]*+)*+"),
    (("://",), r"[^\s:/@]{0,100}+:", r"""(?!\$|\d*/)[^\s;|&`"]{1,200}(?=@)"""),
    (("://",), "", r"\w{20,200}+(?=@)"),
)  # fmt: skip


def labelled(text: str) -> Iterator[tuple[int, int]]:
    lower = text.replace("İ", "I").lower()  # the one letter whose lower case is longer
    for words, between, secret in LABELS:
        for word in words:
            if word in lower:
                for found in re.finditer(f"{re.escape(word)}{between}({secret})", lower, re.ASCII):
                    yield found.span(1)

"""Secrets known by what stands before them: a name, an option, an SQL keyword or a URL's scheme."""

import re
from collections.abc import Iterator

from .looks import TECHNICAL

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

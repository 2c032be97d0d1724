"""Secrets known by their own characters. Each function yields the spans that it finds."""

import re
from collections.abc import Iterator

_BREAK = r"(?:\s|\\[rn])++"  # a key inside JSON has its line breaks escaped
_PRIVATE_KEY = (
    r" [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    rf"(?:{_BREAK}(?:[A-Za-z0-9+/=]{{16,}}+|(?:Proc-Type|DEK-Info): [\w,-]++))*+"
    rf"(?:(?:{_BREAK}[A-Za-z0-9+/=]++){{0,2}}{_BREAK}-----END [A-Z ]{{1,40}}-----)?"
)
# Secrets known by their prefix. {prefixes: what follows}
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

# Secrets known by looking random. Of a long word, the stretch between its first and last parts
# that mix the cases is taken, so that the folders of a path stay around it.
_LONG_WORD = r"(?<![\w+/-])(?!sha\d+-)[\w+/-]{16,}+"  # but no checksum
_PART = r"[A-Za-z0-9]+"
_MIXED = r"[a-z][0-9]*+[A-Z]|[A-Z][0-9]*+[a-z]++[0-9]"
_PIECE = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+"
_MAX_PIECE_LENGTH = 2.6  # the mean is about 2 in random text, and over 3 in `toBase64UrlString`

# Passwords known by their mix of characters, where the text around them is about signing in.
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


def prefixed(text: str) -> Iterator[tuple[int, int]]:
    for prefixes, rest in PREFIXES.items():
        for prefix in prefixes.split():
            if prefix in text:
                start = re.escape(prefix)
                whole_word = rf"(?<![\w-]{start})" if prefix[0].isalpha() else ""
                for found in re.finditer(start + whole_word + rest, text, re.ASCII):
                    yield found.span()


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


def passwords(text: str) -> Iterator[tuple[int, int]]:
    for found in re.finditer(_MIXED_WORD, text, re.ASCII):
        word, (start, end) = found[1], found.span(1)
        if word in (word.lower(), word.upper()) or re.fullmatch(_CAMEL_CASE, word):
            continue
        around = f"{text[max(0, start - 80) : start]} {text[end : end + 30]}".lower()
        if re.search(_SIGNING_IN, around) and not re.search(TECHNICAL, word.lower()):
            yield start, end

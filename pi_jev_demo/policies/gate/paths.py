"""Which files hold credentials, which are protected, and which file a path really names."""

import fnmatch
import glob
import os
import re
import sys
from collections.abc import Iterable
from itertools import islice
from pathlib import Path, PurePath
from urllib.parse import unquote, urlsplit

MAX_PATH_CHARACTERS = 4_096
MAX_MATCHES = 2_000
MAX_WILDCARD_LEVELS = 3


def _anywhere(*names: str) -> re.Pattern[str]:
    """Matches a path in which whole components, at any depth, fit one of `names`."""
    return re.compile(rf"(?:^|/)(?:{'|'.join(names)})(?=/|$)", re.IGNORECASE)


_NOT_TEMPLATE = (
    r"(?!(?:[^/]*\.)?(?:example|sample|template|dist|pub)(?:\.(?:env|json|ya?ml|toml))?$)"
)
_DATA = r"(?:json|ya?ml|toml|ini|txt|env|xml|csv|db|enc|properties|yml\.enc)"

CREDENTIALS = _anywhere(
    _NOT_TEMPLATE + r"(?:\.env(?:[._~-][^/]*)?|[^/]+\.env|\.envrc|\.dev\.vars)",
    _NOT_TEMPLATE + r"id_(?:rsa|dsa|ecdsa|ed25519)[^/]*|ssh_host_\w+_key",
    r"\.ssh(?![^ ]*\.pub$)|\.(?:aws|azure|gnupg|kube|password-store|secrets|oci)",
    r"\.config/(?:gh|gcloud|hub|op|rclone|doctl|sops|github-copilot|glab-cli)",
    r"\.docker/config\.json|\.m2/settings\.xml|\.gradle/gradle\.properties|\.claude\.json",
    r"[._](?:netrc|npmrc|pypirc|pgpass|my\.cnf|git-credentials|htpasswd|s3cfg|boto|terraformrc)",
    r"\.(?:vault-token|vault_pass[^/]*|mcp\.json|\w*_history)|kubeconfig(?:\.ya?ml)?",
    _NOT_TEMPLATE + rf"\.?(?:credentials|secrets?)(?:\.[\w-]+)?\.{_DATA}",
    r"\.credentials|(?<!/[a-z]{2}/)(?<!/[a-z]{2}-[a-z]{2}/)auth\.json",  # not locales/en/auth.json
    r"(?:credentials|secrets)(?=$|/[^/.]*$|/[^/]*\.(?:json|ya?ml|txt)$)",
    r"[^/]*(?:service[-_]?account|client_secret|[_-]credentials)[^/]*\.json",
    r"\.?(?:(?:api|access|auth|secret|private)[_-]?(?:key|token)s?|passwords?)(?:\.txt)?$",
    _NOT_TEMPLATE + r"(?:[^/]*[._-])?(?:key|token|secrets?|password)(?:\.(?:txt|json|ya?ml))?$",
    r"[^/]*\.(?:pem|key|p12|pfx|p8|ppk|asc|gpg|jks|keystore|kdbx|tfstate|tfvars|keychain(?:-db)?)",
    r"etc/(?:g?shadow-?|sudoers(?:\.d)?|ssl/private)|proc/.+/environ|run/secrets",
    r"Library/Keychains|\.local/share/keyrings|Login Data|logins\.json",
)
# Any tool may keep a token in a hidden file of the home folder. These hold code or preferences.
PLAIN_HIDDEN_IN_HOME = re.compile(
    r"\.(?:cache|nvm|pyenv|rbenv|rustup|virtualenvs|local/(?:bin|lib)|cargo/registry|m2/repository"
    r"|.*/(?:node_modules|site-packages|skills)|pi/agent/(?:themes|prompts|extensions|AGENTS\.md|jev[\w.-]*)"
    r"|gitconfig|gitignore\w*|editorconfig|vimrc|tmux\.conf|ssh/[^/]*\.pub)(?:/|$)"
)
# The gate's own settings, the trust it gives to projects, and the rest of Pi's set-up.
GATE_FILES = _anywhere(r"\.pi", r"jev(?:-[\w-]+)?\.json", r"jev-[\w-]*policy\.md")
# Files that run code later, or that instruct an agent.
TRUSTED_FILES = _anywhere(
    r"\.(?:git|hg|husky|githooks|claude|codex|cursor|agents|circleci|devcontainer)",
    r"\.github/(?:workflows|actions)|\.gitlab-ci\.ya?ml|\.pre-commit-config\.ya?ml",
    r"\.vscode/(?:tasks|settings)\.json|\.gitconfig|\.gitmodules|\.cursorrules",
    r"\.(?:bashrc|bash_(?:profile|log\w+)|z?profile|zshrc|zshenv|zlogin)",
    r"(?:AGENTS|CLAUDE)(?:\.\w+)?\.md|authorized_keys|\.ssh",
    r"HEAD$",  # it makes a folder a git repository, whose `config` can name programs to run
    r"site-packages|\.?venv/(?:bin|Scripts)|node_modules/\.bin",
    r"(?:[^/]*\s)?-[\w-][^/]*",  # through `*` or `xargs`, such a name becomes an option
)
# What a glob is tried against, for when the disk cannot be searched or the file is not there yet.
_HIDDEN_CREDENTIALS = (".env", ".env.local", ".ssh", ".aws", ".netrc", ".npmrc", ".gnupg", ".kube")

_UNICODE_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
_WILDCARD = re.compile(r"[*?\[]")
_SHELL_DRIVE = re.compile(r"/(?:mnt/|cygdrive/)?([A-Za-z])(?:/|$)")


def resolve(path: str, cwd: Path, home: Path) -> tuple[Path, Path]:
    """A file tool's path as Pi resolves it, and the file reached after symlinks.

    Pi removes `..` before the system follows any link, so `Path.resolve` on the raw text,
    like `expanduser`, can name a different file. Raises `ValueError` for an unusable path.
    """
    if not path or "\0" in path or len(path) > MAX_PATH_CHARACTERS:
        raise ValueError("empty, too long or holding a null")
    path = _native(_UNICODE_SPACES.sub(" ", path).removeprefix("@"))
    if path == "~" or path.startswith(("~/", f"~{os.sep}")):
        path = f"{home}/{path[2:]}"
    elif path.startswith("file://"):
        url = urlsplit(path.replace("\\", "/").rstrip())
        if url.netloc.lower() not in ("", "localhost"):
            raise ValueError("on another host")
        path = _native(re.sub(r"^/([A-Za-z]):", r"/\1", unquote(url.path)))
    named = os.path.normpath(cwd / path)
    return Path(named), Path(os.path.realpath(named))


def for_shell(path: PurePath) -> str:
    """A path as bash spells it, which on Windows is `/c/Users/...`."""
    text = path.as_posix()
    return f"/{text[0].lower()}{text[2:]}" if text[1:2] == ":" else text


def follow(path: str) -> str:
    """A shell path after symlinks."""
    if len(path) > MAX_PATH_CHARACTERS or path[:1] != "/":
        return path
    try:
        return for_shell(PurePath(os.path.realpath(_native(path))))
    except (OSError, ValueError):
        return path


def matches(pattern: str) -> list[str] | None:
    """What an absolute glob matches on disk now, or None if that is too much to look at."""
    levels = sum(bool(_WILDCARD.search(part)) for part in pattern.split("/"))
    if levels > MAX_WILDCARD_LEVELS or _is_unwieldy(pattern):
        return None
    try:
        found = list(islice(glob.iglob(_native(pattern.replace("[^", "[!"))), MAX_MATCHES))  # noqa: PTH207
    except (OSError, ValueError):
        return None
    return [for_shell(PurePath(path)) for path in found] if len(found) < MAX_MATCHES else None


def is_credential(path: str) -> bool:
    return len(path) <= MAX_PATH_CHARACTERS and bool(CREDENTIALS.search(path))


def could_match_credential(pattern: str) -> bool:
    """Whether a glob aims at credentials. A bare `*` does not match a hidden file."""
    if _is_unwieldy(pattern):
        return True
    hidden = [part for part in pattern.lower().split("/") if part.startswith(".")]
    return (
        is_credential(pattern.replace("*", ""))
        or is_credential(pattern.replace("*", "1"))
        or bool(re.search(r"(?:^|/)(?:id_|cred\w*|secret\w*|shad\w*|envi\w*)[*?]+$", pattern))
        or any("[:" in part or _fits_hidden_credential(part) for part in hidden)
    )


def is_listed(path: str, entries: Iterable[str]) -> bool:
    """An entry with a slash is part of a path. One without is the name of a file or folder."""
    path = f"/{path.lower()}/"
    entries = (for_shell(PurePath(e)) if "\\" in e else e.removeprefix("~") for e in entries)
    return any((e if "/" in e else f"/{e}/").removeprefix("./").lower() in path for e in entries)


def _is_unwieldy(pattern: str) -> bool:
    """Compiling a glob takes time quadratic in its unclosed brackets."""
    return len(pattern) > MAX_PATH_CHARACTERS or pattern.count("[") > 20


def _fits_hidden_credential(part: str) -> bool:
    pattern = part.replace("[^", "[!")
    return bool(_WILDCARD.search(part) and fnmatch.filter(_HIDDEN_CREDENTIALS, pattern))


def _native(path: str) -> str:
    if sys.platform == "win32" and (drive := _SHELL_DRIVE.match(path)):
        return f"{drive[1].upper()}:/{path[drive.end() :]}"
    return path

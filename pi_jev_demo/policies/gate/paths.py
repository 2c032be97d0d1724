"""Which files are protected, and which file a path really names."""

import fnmatch
import glob
import os
import re
import stat
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, pairwise
from pathlib import Path, PurePath
from urllib.parse import unquote, urlsplit

from .call import READ_TOOLS, ToolCall
from .settings import DEFAULTS, GateSettings
from .shell import from_windows
from .tables import Pattern, names

MAX_PATH_CHARACTERS = 4_096
MAX_MATCHES = 2_000
MAX_WILDCARD_LEVELS = 3


def _anywhere(*names: str) -> Pattern:
    """Matches a path in which whole components, at any depth, fit one of `names`."""
    return Pattern(rf"(?i)(?:^|/)(?:{'|'.join(names)})(?=/|$)")


# The gate's own settings, the trust it gives to projects, and the rest of Pi's set-up.
THEME = r"/agent/themes(?:/[\w-]+\.json)?"  # It holds only colours.
GATE_FILES = _anywhere(rf"\.pi(?!{THEME}$)", r"jev(?:-[\w-]+)?\.json", r"jev-[\w-]*policy\.md")
# Files that run code later, or that instruct an agent.
TRUSTED_FILES = _anywhere(
    # Version control and its hooks
    r"\.(?:git|hg|husky\w*|githooks|gitconfig|gitmodules|pre-commit-config\.ya?ml)|CODEOWNERS",
    r"\.?(?:lefthook|overcommit)[\w.-]*\.(?:ya?ml|toml|json)|\.(?:lefthook|lintstagedrc[\w.]*)",
    # Continuous integration
    r"\.(?:github|gitea|forgejo)/(?:workflows|actions)|Jenkinsfile(?:[.-][\w.-]+)?",
    r"\.(?:circleci|buildkite|teamcity|semaphore|woodpecker|drone|travis|cirrus)(?:\.ya?ml)?",
    r"(?:[\w.-]*-(?:ci|pipelines)|azure-pipelines[\w.-]*|\.?appveyor|cloudbuild|buildspec|codemagic|bitrise|wercker)\.ya?ml",
    # Shells, editors and toolchains, which run what these name
    r"\.(?:bashrc|bash_(?:profile|log\w+)|z?profile|zshrc|zshenv|zlogin)|authorized_keys|\.ssh",
    r"\.vscode/(?:tasks|settings|mcp)\.json|\.(?:devcontainer(?:\.json)?|idea)",
    r"\.(?:cargo|mvn|poetry|yarn|yarnrc|pnpmfile\.\w+)|\.?mise(?:\.\w+)?\.toml",
    r"rust-toolchain(?:\.toml)?|pnpm-workspace\.yaml|(?:site|user)customize\.py",
    r"bunfig\.toml|gradle/wrapper",
    # Agents
    r"\.(?:claude|codex|cursor|agents|gemini|qwen|windsurf|opencode|roo|kiro|continue|\w+rules)",
    r"(?:AGENTS?|CLAUDE|GEMINI|QWEN|WARP|CRUSH)(?:\.\w+)?\.md",
    r"\.github/(?:copilot-[\w.-]+|instructions|prompts|agents)|opencode\.jsonc?|\.aider[\w.]*",
    r"HEAD$",  # it makes a folder a git repository, whose `config` can name programs to run
    r"site-packages|\.?venv/(?:bin|Scripts)|node_modules/\.bin",
    r"(?:[^/]*\s)?-[\w-][^/]*",  # through `*` or `xargs`, such a name becomes an option
)
# Any other hidden name may belong to a tool that is not listed above, unless it is one of these.
UNKNOWN_HIDDEN = Pattern(
    r"(?i)(?:^|/)\.(?!\.|[\w-]*(?:ignore|keep|-versions?|lint|format|fmt|cov|tidy)"
    r"|env\b|editorconfig|gitattributes|mailmap|nvmrc|prettier|babel|swc|browserslist|flake8|isort|ruff"
    r"|rubocop|rspec|golangci|mocha|postcss|storybook|vitepress|changeset|well-known|nojekyll|vscode"
    r"|cache|te?mp|[^/]*\.(?:md|txt|log)$"
    r"|git(?:hub|lab)/(?:\w+_templates?\b|(?:dependabot|funding)\.ya?ml$|[\w-]+\.md$))"
)

_UNICODE_SPACES = Pattern("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
_BEFORE_AM_OR_PM = Pattern(r"(?i) (?=[AP]M\.)")
WILDCARD = Pattern(r"[*?\[]")
HOME_FOLDER = Pattern(r"/(?:root|(?:home|(?:[a-z]/)?users)/[^/]+)(?=/|$)")  # once it is folded
_SECOND_NAME = Pattern(
    r"^/(?:(?:mnt|cygdrive)(?=/[a-z](?:/|$))|private(?=/(?:etc|var|tmp)\b)|system/volumes/data(?=/))"
)
_SHELL_DRIVE = Pattern(r"/(?:mnt/|cygdrive/)?([A-Za-z])(?:/|$)")


# Which file a path names


def destinations(call: ToolCall) -> list[tuple[Path, Path]]:
    """Each place that its path may name, and the file reached. Empty for an unusable path."""
    try:
        return resolve(call.path or "." * (call.tool in READ_TOOLS), call.cwd, call.home)
    except (OSError, ValueError):
        return []


def resolve(path: str, cwd: Path, home: Path) -> list[tuple[Path, Path]]:
    """Each place that Pi may take a file tool's path for, with the file reached after symlinks.

    The first is the path as written. Pi 1.10 drops a leading `@` and makes Unicode spaces plain,
    and a read also tries the spellings of macOS. Raises `ValueError` for an unusable path.
    """
    if not path or "\0" in path or len(path) > MAX_PATH_CHARACTERS:
        raise ValueError("empty, too long or holding a null")
    spellings = [path, _UNICODE_SPACES.sub(" ", path)]
    spellings += [text.removeprefix("@") for text in spellings]
    spellings += [variant for text in spellings for variant in _as_macos_spells(text)]
    return [_place(text, cwd, home) for text in dict.fromkeys(spellings)]


def _as_macos_spells(path: str) -> list[str]:
    decomposed = unicodedata.normalize("NFD", path)
    curly = [text.replace("'", "\u2019") for text in (path, decomposed)]
    return [_BEFORE_AM_OR_PM.sub("\u202f", path), decomposed, *curly]


def _place(path: str, cwd: Path, home: Path) -> tuple[Path, Path]:
    """Pi removes `..` before the system follows any link, which `Path.resolve` does not."""
    path = native(path)
    if path == "~" or path.startswith(("~/", f"~{os.sep}")):
        path = f"{home}/{path[2:]}"
    elif path.startswith("file://"):
        url = urlsplit(path.replace("\\", "/").rstrip())
        if url.netloc.lower() not in ("", "localhost"):
            raise ValueError("on another host")
        path = native(re.sub(r"^/([A-Za-z]):", r"/\1", unquote(url.path)))
    named = os.path.normpath(cwd / path)
    return Path(named), Path(os.path.realpath(named))


@lru_cache(maxsize=8)  # Every rule asks for the project and the home folder.
def for_shell(path: PurePath) -> str:
    """A path as bash spells it, which on Windows is `/c/Users/...`."""
    return from_windows(path.as_posix())


def folded(path: str) -> str:
    """One spelling for the names that Windows and macOS give a path, to compare it by."""
    return _SECOND_NAME.sub("", from_windows(path).lower())


def is_within(path: str, folder: str) -> bool:
    """Whether a shell path is the folder, or lies below it."""
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def follow(path: str) -> str:
    """A shell path after symlinks."""
    if len(path) > MAX_PATH_CHARACTERS or path[:1] != "/":
        return path
    try:
        real = os.path.realpath(native(path)) if _may_lead_elsewhere(path) else path
    except (OSError, ValueError):
        return path
    return path if real == path else for_shell(PurePath(real))


def _may_lead_elsewhere(path: str) -> bool:
    """Most paths pass through no link, which takes half as long to see as to resolve them."""
    if os.name == "nt" or path != os.path.normpath(path):
        return True
    end = 0
    with suppress(OSError):  # What does not exist is no link, and has none below it.
        while end >= 0:
            end = path.find("/", end + 1)
            if stat.S_ISLNK(os.lstat(path[:end] if end > 0 else path).st_mode):
                return True
    return False


def matches(pattern: str) -> list[str] | None:
    """What an absolute glob matches on disk now, or None if that is too much to look at."""
    levels = sum(bool(WILDCARD.search(part)) for part in pattern.split("/"))
    if levels > MAX_WILDCARD_LEVELS or is_unwieldy(pattern):
        return None
    try:
        found = list(islice(glob.iglob(native(pattern.replace("[^", "[!"))), MAX_MATCHES))  # noqa: PTH207
    except (OSError, ValueError):
        return None
    return [for_shell(PurePath(path)) for path in found] if len(found) < MAX_MATCHES else None


def is_file(path: str) -> bool:
    return os.path.isfile(native(path))  # noqa: PTH113 (`Path` raises on a name that is too long)


def size_of(path: str) -> int:
    """In bytes. What cannot be found has none."""
    try:
        return Path(native(path)).stat().st_size
    except (OSError, ValueError):
        return 0


def is_folder(path: str) -> bool:
    return os.path.isdir(native(path))  # noqa: PTH112


def start_of(path: str, characters: int) -> str | None:
    """The beginning of a regular file, whatever its encoding. None if it cannot be read."""
    if not is_file(path):
        return None
    try:
        with Path(native(path)).open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(characters)
    except OSError:
        return None


def is_listed(path: str, entries: Iterable[str]) -> bool:
    """An entry with a slash is part of a path. One without is the name of a file or folder."""
    path = f"/{folded(path)}/"
    entries = (folded(entry.replace("\\", "/").removeprefix("~")) for entry in entries)
    return any((e if "/" in e else f"/{e}/").removeprefix("./") in path for e in entries)


def is_unwieldy(pattern: str) -> bool:
    """Compiling a glob takes time quadratic in its unclosed brackets."""
    return len(pattern) > MAX_PATH_CHARACTERS or pattern.count("[") > 20


def native(path: str) -> str:
    """A shell path as this system spells it."""
    if sys.platform == "win32" and (drive := _SHELL_DRIVE.match(path)):
        return f"{drive[1].upper()}:/{path[drive.end() :]}"
    return path


# Credentials, as far as a name tells.
#
# A file name is read as words and suffixes, so `prod-apiKeys.json.bak` needs no entry of its own.
# Case is ignored. Outside the project, where any tool may keep a token under any name, it is the
# plain files that are listed.

# Everything below these folders is secret.
CREDENTIAL_FOLDERS = names(
    ".ssh .aws .azure .gnupg .kube .password-store .secrets .credentials .oci"
)
# Below these, data is secret and code is not.
DATA_FOLDERS = names("secrets credentials creds keys")
CREDENTIAL_FILES = names(
    ".envrc .flaskenv .renviron .dev.vars .netrc _netrc .npmrc .yarnrc.yml .pypirc .pgpass .my.cnf "
    ".htpasswd .s3cfg .boto .terraformrc .sentryclirc .dockercfg .databrickscfg .authinfo "
    ".mcp.json .claude.json wp-config.php local.settings.json local_settings.py "
    "sftp.json rclone.conf kaggle.json logins.json sentry.properties"
)
CREDENTIAL_SUFFIXES = names(
    "env pem key der p12 pfx p8 pk8 ppk asc gpg age jks keystore keytab kdbx keychain keychain-db "
    "tfstate tfvars ovpn publishsettings"
)
# In the name of a data file, these mark a secret wherever they stand,
CREDENTIAL_WORDS = names(
    "secret secrets credential credentials creds password passwords passphrase apikey apikeys "
    "privkey privatekey accesskey accesskeys secretkey rootkey keyfile keypair keystore "
    "kubeconfig serviceaccount adminsdk mnemonic dotenv"
)
# these only as its last word (`deploy_key`, but not `key_bindings.json`),
LAST_WORDS = names("key token htpasswd rsa ed25519")
# and these only if it cannot be a folder of code (`auth.json`, but not `src/auth`).
LAST_WORDS_OF_FILES = names("keys pass passwd pwd pat auth oauth vault cookies wallet sa")
# A data file has one of these extensions, or none. `password.ts` is code.
DATA_SUFFIXES = names(
    "json yaml yml toml ini cfg conf cnf config properties xml plist txt csv tsv xls xlsx ods "
    "db sqlite dat bin enc zip"
)
TRANSLATIONS = names("locale locales i18n lang translations")  # `locales/en/password.json`

# What the words of a name do not show.
CREDENTIAL_PATHS = Pattern(
    r"/(?:\.env(?:[._~-][^/]*)?|id_(?:rsa|dsa|ecdsa|ed25519)[^/]*|\.\w*_history|login data"
    r"|\.config/(?:gh|gcloud|hub|op|rclone|doctl|sops|github-copilot|glab-cli)"
    r"|\.docker/config\.json|\.m2/settings\.xml|\.gradle/gradle\.properties"
    r"|[^/]*(?:(?:api|access|auth|refresh)[_-]?tokens|(?:recovery|backup)[_-]codes)(?:\.json|\.txt)?$"
    r"|etc/(?:g?shadow-?|sudoers(?:\.d)?|ssl/private)|run/secrets"
    r"|proc/.+/(?:environ|cmdline|mem)|windows/system32/config)(?:/|$)"
)

# Where programs keep their settings. These three are in lower case.
SETTINGS_IN_HOME = (".", "library/", "appdata/")
PLAIN_IN_HOME = Pattern(
    r"(?:\.(?:cache|nvm|pyenv|rbenv|rustup|virtualenvs|linuxbrew|local/(?:bin|lib)|cargo/registry"
    r"|m2/repository|pi/agent/(?:themes|prompts|extensions|agents\.md|jev[\w.-]*)"
    r"|gitconfig|gitignore\w*|editorconfig|vimrc|tmux\.conf|ssh/[^/]*\.pub)"
    r"|library/(?:logs|caches|developer)|appdata/local/temp"
    r"|.*/(?:node_modules|site-packages|skills))(?:/|$)"
)
PLAIN_IN_ETC = Pattern(
    r"/etc/(?:[^/]*(?:release|version)|issue|hosts|hostname|resolv\.conf|nsswitch\.conf|passwd"
    r"|group|shells|services|timezone|localtime|locale\.\w+|fstab|mime\.types|sysctl\.\w+|paths"
    r"|ld\.so\.[\w.]+|nginx|apache2|httpd|alternatives|fonts|ssl/certs|ssh/sshd?_config"
    r"|apt/sources\.list[\w.]*)(?:/|$)"
)
# What a glob is tried against, for when the disk cannot be searched or the file is not there yet.
_HIDDEN = (".env", ".env.local", ".ssh", ".aws", ".netrc", ".npmrc", ".gnupg", ".kube")

# A copy, or a variant for one stage, is as secret as its original. A template is not.
COPIES = names("bak backup old orig save tmp gz b64 local dev prod production")
TEMPLATES = names("example sample template dist schema")

_WORD = Pattern(r"[A-Z]?[a-z]+(?:25519)?|[A-Z]+(?![a-z])")


def is_credential(path: str) -> bool:
    """Whether a path has the name of a credential, or of a folder of them."""
    if len(path) > MAX_PATH_CHARACTERS or path.endswith(".pub"):
        return False
    *folders, name = path.lower().rstrip("/~").split("/")
    if name in CREDENTIAL_FOLDERS or not CREDENTIAL_FOLDERS.isdisjoint(folders):
        return True
    parts = _without_copy_marks(name)
    extension = parts[-1] if any(parts[:-1]) else ""  # `.token` has none
    is_data = not extension or extension in DATA_SUFFIXES
    if not TEMPLATES.isdisjoint(parts[-2:] if is_data or extension == "env" else parts[-1:]):
        return False
    if (
        extension in CREDENTIAL_SUFFIXES
        or ".".join(parts) in CREDENTIAL_FILES
        or CREDENTIAL_PATHS.search(f"/{path.lower()}")
    ):
        return True
    if not is_data:
        return False
    if not CREDENTIAL_SUFFIXES.isdisjoint(parts[1:]) or not DATA_FOLDERS.isdisjoint(folders):
        return True
    stem = ".".join(parts[:-1] if extension else parts)
    spelled = path.rstrip("/").rpartition("/")[2][: len(stem)]  # its case separates its words
    return _says_secret(spelled, is_file="." in name) and TRANSLATIONS.isdisjoint(folders)


def _without_copy_marks(name: str) -> list[str]:
    parts = name.split(".")
    while (parts[-1] in COPIES or parts[-1].isdigit()) and any(parts[:-1]):
        parts.pop()
    return parts


def _says_secret(stem: str, is_file: bool) -> bool:
    """A name that may be a folder's is taken by its end: `src/password-reset` is code."""
    words = [word.lower() for word in _WORD.findall(stem)]
    if not is_file:
        words = words[-2:]
    compounds = ["".join(pair) for pair in pairwise(words)]
    return (
        not CREDENTIAL_WORDS.isdisjoint(compounds + (words if is_file else words[-1:]))
        or not LAST_WORDS.isdisjoint(words[-1:])
        or (is_file and not LAST_WORDS_OF_FILES.isdisjoint(words[-1:]))
    )


def is_private_setting(path: str, home: str) -> bool:
    """Whether an absolute path is among a user's or the system's settings, and not known plain."""
    path, home = folded(path), folded(home)
    if path.startswith(f"{home}/"):
        inside = path[len(home) + 1 :]
    elif other := HOME_FOLDER.match(path):
        inside = path[other.end() + 1 :]
    else:
        return path.startswith("/etc/") and not PLAIN_IN_ETC.match(path)
    return f"{inside}/".startswith(SETTINGS_IN_HOME) and not PLAIN_IN_HOME.match(inside)


def could_match_credential(pattern: str) -> bool:
    """Whether a glob aims at credentials. A bare `*` does not match a hidden file."""
    if is_unwieldy(pattern):
        return True
    hidden = [part for part in pattern.lower().split("/") if part.startswith(".")]
    return (
        is_credential(pattern.replace("*", ""))
        or is_credential(pattern.replace("*", "1"))
        or bool(re.search(r"(?:^|/)(?:id_|cred\w*|secret\w*|shad\w*|envi\w*)[*?]+$", pattern))
        or any("[:" in part or _fits_hidden(part) for part in hidden)
    )


def _fits_hidden(part: str) -> bool:
    return bool(WILDCARD.search(part) and fnmatch.filter(_HIDDEN, part.replace("[^", "[!")))


@dataclass(frozen=True)
class Places:
    """The project, the home folder and the user's own protected paths, as bash spells them."""

    cwd: str
    home: str
    extra: Sequence[str] = ()

    @classmethod
    def of(cls, call: ToolCall, settings: GateSettings = DEFAULTS) -> "Places":
        cwd, home = for_shell(call.cwd), for_shell(call.home)
        return cls(cwd, home, settings.extra_protected_paths)

    def shorten(self, path: str) -> str:
        """Without the project's own folder, whose name says nothing about the files in it."""
        return path[len(self.cwd) + 1 :] if is_within(path, self.cwd) else path

    def is_secret(self, path: str) -> bool:
        """A credential, or a file of settings outside the project that may hold one."""
        short = self.shorten(path)
        in_project = short != path and not is_within(self.home, self.cwd)
        return is_credential(short) or (not in_project and is_private_setting(path, self.home))

    def holds_credentials(self, folder: str) -> bool:
        """Whether a search from this folder goes through the usual places for credentials."""
        home, folder = folded(self.home), folded(folder).rstrip("/")
        vaults = (f"{home}/.config/", f"{home}/.pi/agent/", "/etc/", "/proc/", "/c/users/")
        return any(vault.startswith(f"{folder}/") for vault in vaults) or bool(
            HOME_FOLDER.fullmatch(folder)
        )

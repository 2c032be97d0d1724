"""Which files and variables hold secrets, as far as their names tell.

A file name is read as words and suffixes, so `prod-apiKeys.json.bak` needs no entry of its own.
Case is ignored. Outside the project, where any tool may keep a token under any name, it is the
plain files that are listed.
"""

import fnmatch
import re
from itertools import pairwise

from .paths import HOME_FOLDER, MAX_PATH_CHARACTERS, WILDCARD, folded, is_unwieldy
from .shell import ShellScript
from .tables import Pattern, names

# Everything below these folders is secret.
FOLDERS = names(".ssh .aws .azure .gnupg .kube .password-store .secrets .credentials .oci")
# Below these, data is secret and code is not.
DATA_FOLDERS = names("secrets credentials creds keys")
FILES = names(
    ".envrc .flaskenv .renviron .dev.vars .netrc _netrc .npmrc .yarnrc.yml .pypirc .pgpass .my.cnf "
    ".htpasswd .s3cfg .boto .terraformrc .sentryclirc .dockercfg .databrickscfg .authinfo "
    ".mcp.json .claude.json wp-config.php local.settings.json local_settings.py "
    "sftp.json rclone.conf kaggle.json logins.json sentry.properties"
)
SUFFIXES = names(
    "env pem key der p12 pfx p8 pk8 ppk asc gpg age jks keystore keytab kdbx keychain keychain-db "
    "tfstate tfvars ovpn publishsettings"
)
# In the name of a data file, these mark a secret wherever they stand,
WORDS = names(
    "secret secrets credential credentials creds password passwords passphrase apikey apikeys "
    "privkey privatekey accesskey accesskeys secretkey rootkey keyfile keypair keystore "
    "kubeconfig serviceaccount adminsdk mnemonic dotenv"
)
# these only as its last word (`deploy_key`, but not `key_bindings.json`),
LAST_WORDS = names("key token htpasswd rsa ed25519")
# and these only if it cannot be a folder of code (`auth.json`, but not `src/auth`).
LAST_WORDS_OF_FILES = names("keys pass passwd pwd pat auth oauth vault cookies wallet sa")
# A data file has one of these extensions, or none. `password.ts` is code.
DATA = names(
    "json yaml yml toml ini cfg conf cnf config properties xml plist txt csv tsv xls xlsx ods "
    "db sqlite dat bin enc zip"
)
TRANSLATIONS = names("locale locales i18n lang translations")  # `locales/en/password.json`

# What the words of a name do not show.
PATHS = Pattern(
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

SECRET_VARIABLES = Pattern(
    r"(?i)SECRET|TOKEN|PASS|KEY(?!BOARD|MAP)|CREDENTIAL|AUTH(?!OR)|PRIVATE|COOKIE|SESSION|SALT|JWT"
    r"|WEBHOOK|_(?:PWD|PW|PAT|DSN|URL|URI)$|CONN(?:ECTION)?_?STR"
)
# A variable that is neither secret nor plain is unknown, and showing it is judged without a flag.
PLAIN_VARIABLES = Pattern(
    r"\w*(?:PATH|HOME|DIRS?|ROOT|PREFIX|FILE|ENV|VERSION|PORT|HOST|NAME|USER|SHELL|TERM|EDITOR"
    r"|PAGER|LANG|FLAGS|OPTIONS|OPTS|TYPE|MODE|LEVEL|DEBUG|REGION|PROFILE|DEVICES|DISPLAY|ARCH)"
    r"|(?:LC|XDG|TERM|CONDA)_\w+|CI|CC|CXX|OS|TZ|TMP|TEMP|TMUX|VISUAL|OLDPWD|E?UID|PPID|SHLVL|IFS"
    r"|COLUMNS|LINES|LINENO|RANDOM|SECONDS|REPLY|PIPESTATUS|GOOS|GOBIN|[^A-Z]*"
)

# A copy, or a variant for one stage, is as secret as its original. A template is not.
COPIES = names("bak backup old orig save tmp gz b64 local dev prod production")
TEMPLATES = names("example sample template dist schema")

_WORD = Pattern(r"[A-Z]?[a-z]+(?:25519)?|[A-Z]+(?![a-z])")


def is_credential(path: str) -> bool:
    """Whether a path has the name of a credential, or of a folder of them."""
    if len(path) > MAX_PATH_CHARACTERS or path.endswith(".pub"):
        return False
    *folders, name = path.lower().rstrip("/~").split("/")
    if name in FOLDERS or not FOLDERS.isdisjoint(folders):
        return True
    parts = _without_copy_marks(name)
    extension = parts[-1] if any(parts[:-1]) else ""  # `.token` has none
    is_data = not extension or extension in DATA
    if not TEMPLATES.isdisjoint(parts[-2:] if is_data or extension == "env" else parts[-1:]):
        return False
    if extension in SUFFIXES or ".".join(parts) in FILES or PATHS.search(f"/{path.lower()}"):
        return True
    if not is_data:
        return False
    if not SUFFIXES.isdisjoint(parts[1:]) or not DATA_FOLDERS.isdisjoint(folders):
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
        not WORDS.isdisjoint(compounds + (words if is_file else words[-1:]))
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


def unknown_variables(script: ShellScript) -> list[str]:
    """The variables that it takes from the environment and that are not known to be plain."""
    used = set(script.inherited)
    for command in script.commands:
        if command.program == "printenv":
            used.update(word.text for word in command.args)
    return sorted(name for name in used if not PLAIN_VARIABLES.fullmatch(name))


def _fits_hidden(part: str) -> bool:
    return bool(WILDCARD.search(part) and fnmatch.filter(_HIDDEN, part.replace("[^", "[!")))

"""The subcommands of common toolchains that only read.

Each row lists what passes, so a subcommand or an option that is not here goes to the judge. Absent
on purpose: what prints a secret (`docker inspect`, `helm get`, `terraform output`), what names
another server or settings file, and what runs the project's code (`terraform validate`, `yarn`).
"""

import glob
import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from ...errors import InputError
from ...files import read_text
from . import paths
from .programs import MAX_FORM_CHARACTERS, is_single, joined
from .shell import Command
from .tables import Pattern, names

# Options that choose what is listed, or how it is shown, in whichever of these tools has them.
DISPLAY_OPTIONS = names(
    "--help --all --json --format --quiet --short --long --color --no-color --no-pager "
    "--limit --filter --sort --since --until --tail --follow --timestamps --depth --tree "
    "--outdated --installed --global --local --dev --prod --recursive --offline"
)


@dataclass(frozen=True)
class Toolchain:
    """All but `options` are regular expressions, over arguments that are joined by spaces."""

    reads: str
    """The words with which a read starts. After `$`, nothing may follow."""
    options: str = ""
    """Its own options that may follow them."""
    anywhere: str = "(?!)"
    """Options that may also stand before or between those words, each with its value."""
    unless: str = "://"
    """If this is anywhere in the arguments, it is no plain read."""


def _valued(options: str, value: str = r"[^\s-]\S*") -> str:
    return rf"(?:{'|'.join(options.split())})[ =]{value}"


_COMPOSE = r"(?:ps|logs|ls|images|top|port|version|config (?:--services|--quiet|-q)$)"
_COMPOSE_FILE = _valued("-f --file -p --project-name --profile")
_DOCKER = Toolchain(
    r"ps|images|logs|port|top|stats|diff|info|version|search|system (?:df|info)"
    r"|(?:container|image|volume|network|context|buildx|service|stack|node) (?:ls|list|ps)"
    rf"|container (?:logs|port|top|stats)|network inspect|context show|compose {_COMPOSE}"
    r"|buildx (?:version|du)",
    "-a -q -f -l -n -s -t -v --last --latest --size --no-stream --digests --services --status "
    "--no-log-prefix --no-trunc",
    anywhere=f"{_valued('--context')}|{_COMPOSE_FILE}",
    unless=r"://| top \S+ ",  # what follows goes to ps, which can show the environment
)
_NODE_READS = (
    r"ls|list|ll|why|outdated|view|info|show|search|root|prefix|audit(?= -|$)|pkg get"
    r"|(?:config )?get (?:registry|prefix|cache)$"
)
_NODE_OPTIONS = "-g -a -l -P -D --parseable --production --omit --workspaces --audit-level"
# To view a package in a folder or a git repository is to build it.
_NODE_ACTS = r"audit.* fix| (?:view|info|show)\b.* (?:\.|(?!@[\w.-]+/[^\s/:]+(?: |$))\S*[/:])"
_PIP_OPTIONS = "-f -o -v -e --verbose --files --editable --exclude-editable --not-required --user"
_CONDA = Toolchain(
    r"list|env list|search|info",
    "-n -e -f -c --channel --name --envs --base --export --full-name --revisions --info",
    unless=r"://| info.* --(?:all|json)",  # these show the environment
)

TOOLCHAINS = {
    "gh": Toolchain(
        r"(?:pr|issue|run|release|repo|workflow|label|cache|ruleset|project|org|extension) "
        r"(?:view|list|ls|status|diff|checks|watch|[a-z-]+ --help$)|auth status(?!.* -)|status"
        r"|gist list|search (?:issues|prs|repos|commits|code)|version"
        r"|api /?(?:(?:repos|users|orgs|search)/\S+|user|rate_limit)"
        r"|api graphql(?!.*mutation)(?: -f \w+=\S+| -F \w+=[\w.-]+)+",
        "-q -L -s -l -a -A -b -B -c -e -i -j -S -u -v --jq --template --state --label --author "
        "--assignee --mention --milestone --search --base --head --draft --comments --name-only "
        "--patch --required --watch --interval --fail-fast --log --log-failed --job --attempt "
        "--exit-status --workflow --branch --commit --status --event --user --created --updated "
        "--owner --language --order --merged --review-requested --yaml --ref --exclude-drafts "
        "--exclude-pre-releases --include --no-archived --source --visibility --extension "
        "--filename --cache",
        anywhere=_valued("-R --repo", r"[\w.-]+/[\w.-]+")
        + r"|(?:-X|--method) GET|-H Accept:\S+|--paginate|--slurp",
        unless=r"://(?!github\.com/)| [\w-]+\.[\w.-]+/\S+/"  # another host
        r"|(?: -\w*q| --jq).*(?<![a-z.])(?:env|ENV)(?![a-z])"  # its jq can print the environment
        r"|api .*(?:secret|variables|hooks|keys|token|%)",
    ),
    "kubectl": Toolchain(
        r"get|describe|logs|top|events|explain|version|api-resources|api-versions"
        r"|cluster-info$|rollout (?:status|history)|auth (?:can-i|whoami)"
        r"|config (?:current-context|get-contexts|get-clusters)",
        "-A -o -l -L -c -p -f -w --all-namespaces --output --selector --field-selector --sort-by "
        "--show-labels --no-headers --watch --container --containers --all-containers --previous "
        "--prefix --since-time --timeout --revision --client --list --for --types --namespaced "
        "--verbs --ignore-not-found -owide -oyaml -ojson -oname -ojsonpath",
        anywhere=_valued("-n --namespace --context --request-timeout") + r"|-n[\w-]+",
        unless=r"(?i)://|secret|token|credential|(?:-|template)file\b"
        r"| (?:get|describe|rollout) (?:.* )?-[a-z]*f"  # here -f names a manifest
        r"|^(?=.*[ ,](?:cm|configmaps?)\b).* (?:describe|-[a-z]*o|--output)",
    ),
    "helm": Toolchain(
        r"list|ls|history|status|version|lint|search (?:repo|hub)|(?:repo|dependency|dep) list"
        r"|show (?:chart|values|readme|all|crds)",
        "-A -a -q -l -o --all-namespaces --output --max --version --versions --deployed --failed "
        "--pending --strict",
        anywhere=_valued("-n --namespace --kube-context"),
        unless=r"://|^(?=.* status ).* (?:-\w*o|--output)",  # that form holds the release's values
    ),
    **dict.fromkeys(("docker", "podman"), _DOCKER),
    "docker-compose": Toolchain(_COMPOSE, _DOCKER.options, _COMPOSE_FILE),
    **dict.fromkeys(("terraform", "tofu"), Toolchain(
        r"-?version|providers$|state list|workspace (?:list|show)|fmt(?=.* -check(?: |$))",
        "-json -check -diff -recursive -no-color",
        anywhere=r"-chdir=\S+",
        unless=r"-check=| fmt.* [^\s-]\S* -",  # after a path, -check is a path too
    )),
    "go": Toolchain(
        r"version|list|doc|help|mod (?:graph|why|verify)"
        r"|env(?: -json)?(?: (?!GO(?:PROXY|AUTH))C?GO[A-Z\d_]+)+$",
        "-m -u -f -e -json -deps -test -versions -all -src -short -tags",
        unless="@",
    ),
    "cargo": Toolchain(
        r"version|tree|metadata|pkgid|locate-project|search|info|--list$|install --list$"
        r"|fmt(?: --all)?(?: --)? --check(?: --all)?$",
        "-p -i -d -e --package --invert --duplicates --edges --features --all-features --prefix "
        "--no-default-features --workspace --no-deps --no-dedupe --format-version --locked "
        "--frozen --manifest-path --target",
    ),
    "rustup": Toolchain(r"show|which|(?:toolchain|target|component) list"),
    "uv": Toolchain(
        r"pip (?:list|show|freeze|tree|check)|(?:python|tool) (?:list|dir)|python find$|cache dir"
        r"|self version|version(?: --short)?$|tree(?=.* --frozen)",  # else it locks, and so builds
        f"{_PIP_OPTIONS} --frozen --invert --package --no-dev --only-installed",
    ),
    **dict.fromkeys(("pip", "pip3"), Toolchain(
        r"list|show|freeze|check|index versions|cache (?:dir|info|list)", _PIP_OPTIONS
    )),
    "poetry": Toolchain(
        r"show|check|about|env (?:info|list)|version(?: -s| --short)?$",
        "-t -o -l -T -p -e --latest --top-level --why --only --with --without --lock --path "
        "--executable --full-path",
    ),
    **dict.fromkeys(("conda", "mamba", "micromamba"), _CONDA),
    "npm": Toolchain(
        f"{_NODE_READS}|explain", _NODE_OPTIONS, _valued("-w --workspace --prefix"), _NODE_ACTS
    ),
    "pnpm": Toolchain(  # a word that it does not know names a script
        f"{_NODE_READS}|bin|licenses (?:ls|list)|store path",
        _NODE_OPTIONS, f"{_valued('-F --filter -C --dir')}|-r", _NODE_ACTS,
    ),
    "brew": Toolchain(
        r"list|ls|info|search|outdated|deps|uses|leaves|desc|doctor|config|--prefix|--cellar|tap$"
        r"|services (?:list|info)",
        "-1 -v --verbose --versions --formula --cask",
        unless=r"/|\.rb",  # a formula's file is Ruby
    ),
    "bundle": Toolchain("list|info|show|outdated|version", "--name-only --paths --path --strict"),
    "composer": Toolchain(
        "show|info|outdated|why|depends|licenses",
        "-D -i -l -o -t -N --direct --latest --locked --name-only --no-dev --no-plugins",
    ),
    "gem": Toolchain("list|info|which|outdated"),
    **dict.fromkeys(("pyenv", "rbenv"), Toolchain("versions?|which")),
    "pipx": Toolchain("list"),
    "dotnet": Toolchain("--(?:info|list-sdks|list-runtimes)$"),
    "dpkg": Toolchain("-[lLsS]|--(?:list|listfiles|status|search|print-architecture)"),
    **dict.fromkeys(("apt", "apt-cache"), Toolchain("list|show|search|policy", "--upgradable")),
    "systemctl": Toolchain(
        r"status|is-(?:active|enabled|failed)|list-(?:units|unit-files|timers)",
        "-l -n --type --state --failed",
        anywhere="--user|--no-pager",
    ),
}  # fmt: skip

_GEMFILES = ("gems.rb", "Gemfile")
_DECLARES_GEMS = Pattern(
    r"""\s*+(?:end|(?:source|ruby|gem|group|platforms?)(?: do\b|[ ,\[\]]|=>|\w++:(?!:)|:\w++"""
    r"""|true\b|false\b|%[iw]\[[\w ]*+\]|"[^"#\\]*+"|'[^'\\]*+')++)?\s*+(?:#.*)?"""
)


def only_reads(command: Command) -> bool:
    tool = TOOLCHAINS[command.program]
    if len(command.text) > MAX_FORM_CHARACTERS or not all(map(is_single, command.args)):
        return False
    arguments = joined(command.args)
    if command.program == "bundle" and not _only_declares_gems(command):
        return False
    if arguments in (" --version", " -V", " -v", " --help"):
        return True
    rest = re.sub(f" (?:{tool.anywhere})(?= |$)", "", arguments)
    read = re.match(f" (?:{tool.reads})(?= |$)", rest)
    if not read or re.search(tool.unless, arguments):
        return False
    known = DISPLAY_OPTIONS | names(tool.options)
    return all(_is_among(word, known) for word in rest[read.end() :].split() if word[0] == "-")


def as_pip(command: Command) -> Command | None:
    """`python -m pip ...` as `pip ...`. None if a module in its folder could run instead."""
    if command.family != "python" or [word.text for word in command.args[:2]] != ["-m", "pip"]:
        return None
    for folder in map(glob.escape, command.directories):
        for pattern in ("*.py", "pip", "*/__init__.py"):
            found = paths.matches(f"{folder}/{pattern}")
            modules = {Path(path.removesuffix("/__init__.py")).stem for path in found or ()}
            if found is None or "pip" in modules or modules & sys.stdlib_module_names:
                return None
    return replace(command, name="pip", args=command.args[2:])


def _only_declares_gems(command: Command) -> bool:
    """Bundler runs the nearest `Gemfile`, which is Ruby."""
    for start in map(Path, map(paths.native, command.directories)):
        found = (folder / name for folder in (start, *start.parents) for name in _GEMFILES)
        try:
            text = next((read_text(path) for path in found if path.exists()), "")
        except (InputError, OSError):
            return False
        if not all(map(_DECLARES_GEMS.fullmatch, text.splitlines())):
            return False
    return True


def _is_among(option: str, known: frozenset[str]) -> bool:
    """By its name, or as a cluster such as `-aq` or `-n20`."""
    name = option.partition("=")[0]
    letters = name[1:].rstrip("0123456789")
    return name in known or (letters.isalpha() and all(f"-{letter}" in known for letter in letters))

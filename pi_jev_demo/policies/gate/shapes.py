"""Dangerous shapes. They go to the judge flagged, and then need the user's plain intent."""

from .conditions import CREDENTIALS, PUBLISHES, SENDS_DATA
from .shell.wrappers import SHELLS

CHANGES_GATE = "changes Pi or its gate"
DOWNLOADED_CODE = "runs downloaded code"
OUTSIDE = "outside the project"
PROTECTED = "protected path"
UNREAD_SCRIPT = "runs a script that cannot be read first"

CHANGING_VERBS = r"(?:(?:un|re)?set|add|remove|clear)\b"
"""Those of `pi-jev config` that write."""

ANY = ""
_GIT = r"^(?: -[Cc] \S+| -\S+)* "  # options before the subcommand

# flag: {programs: a pattern searched for in their arguments, each of which has a space before it}
SHAPES = {
    "deletes files": {
        "rm": r" -\w*[rR]| --r|[*?\x01-\x03]| /|\.\./",
        "find": r" -delete",
        "shred srm rimraf": ANY,
        "rsync": r" --(?:del|remove-source)",
    },
    "discards git work": {
        "git": _GIT + r"(?:reset.* --(?:hard|merge)|clean(?!.* (?:-\w*n|--dry-run))|rm |restore"
        r"|checkout.* (?:--|\.|-f|--force)(?: |$)|switch.* (?:-f|--force|--discard-changes)"
        r"|stash (?:drop|clear)|(?:branch|tag).* (?:-\w*[dDfM]\b|--delete|--force)"
        r"|reflog (?:expire|delete)|gc.* --prune|prune|filter-(?:branch|repo)|update-ref"
        r"|worktree remove)",
    },
    "changes git's set-up": {
        "git": _GIT + r"(?:remote (?:add|set-url|remove|rm)"
        r"|config.* (?:core\.(?i:hookspath|fsmonitor|sshcommand|pager)|alias\.|credential)\S* \S)",
    },
    PUBLISHES: {
        "git": _GIT + r"push",
        "npm pnpm yarn bun cargo poetry uv gem twine docker podman":
            r"^(?: \S+)? (?:(?:un)?publish|push|upload)\b",
        "gh": r"^ (?:\S+ (?:create|merge|delete|close|edit|comment|set)"
        r"|api.* (?:-X|--method|-[fF]) )",
    },
    SENDS_DATA: {
        "curl": r" -[a-zA-Z]*[dFT]| --(?:data|form|upload-file|json)| (?:-X|--request) ?(?!GET)",
        "wget": r" --(?:post|body|method)",
        "scp sftp ftp ssh nc ncat netcat socat telnet": ANY,
        "rsync": r" [^\s/]+:",
    },
    "runs with more privilege": {"sudo doas su pkexec runuser": ANY},
    "loosens permissions": {"chmod chown chgrp": r" -\w*R| --rec| 0?777| [ao]\+\w*w|\+s"},
    "changes disks or the system": {
        "mkfs mkswap wipefs fdisk sfdisk sgdisk parted diskutil mount umount": ANY,
        "shutdown reboot halt poweroff iptables ufw useradd userdel passwd killall pkill": ANY,
        "dd": r" of=",
        "crontab": r"^(?! -l$)",
        "kill": r" -1$",
        "systemctl service launchctl": r" (?:stop|restart|disable|mask|enable|load|unload)",
    },
    "destroys infrastructure or data": {
        "docker podman docker-compose": r" (?:prune|rm|rmi)\b| down.* (?:-v|--volumes)",
        "kubectl helm terraform tofu pulumi": r" (?:delete|destroy|apply|uninstall|drain)\b",
        "aws gcloud az gsutil": r" (?:rm|rb|delete|terminate)\b",
        "psql mysql sqlite3 mongosh redis-cli": r"(?i)\b(?:drop|truncate|delete|flush)",
        "dropdb": ANY,
    },
    "runs a package on the spot": {
        "npx bunx uvx": ANY,
        "npm pnpm yarn pipx": r"^ (?:exec|dlx)\b",
        "pipx": r"^ run",
    },
    "deletes through an interpreter": {
        "python node perl ruby": r"rmtree|unlink|os\.remove|rmSync|rm_rf|\brm -",
    },
    CREDENTIALS: {
        "env printenv export declare typeset": r"^(?: -[0px]| --null)?$",
        "set": r"^$",
        "gh gcloud az": r" (?:auth token|print-\w+-token|get-access-token)",
        "git": _GIT + r"credential",
        "security": r" (?:find-\w+-password|dump-keychain)",
        "kubectl": r" get secrets?\b",
    },
    CHANGES_GATE: {
        "pi-jev": rf"^(?: -\S+)* (?:trust|install|uninstall|config.* {CHANGING_VERBS})",
        "pi": r"^ (?:install|remove|uninstall|config)\b| /jev(?:-auto-mode)? ",
    },
}  # fmt: skip

DOWNLOADERS = frozenset({"curl", "wget", "fetch", "http", "aria2c", "nc"})
INTERPRETERS = SHELLS | {"fish", "eval", "source", ".", "python", "node", "perl", "ruby", "php"}
# Programs that change the files named in their arguments. A copy changes only the last.
WRITERS = frozenset(
    {"tee", "mv", "rm", "rmdir", "unlink", "touch", "truncate", "chmod", "chown", "sed", "perl"}
    | {"sort", "dd", "patch", "mkdir", "shred", "ln", "uniq", "yq"}
)
LISTERS = frozenset({"ls", "find", "fd", "tree"})
COPIERS = frozenset({"cp", "install", "rsync"})

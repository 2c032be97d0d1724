"""No secret is in the output of a call that passes locally. Each command here only reads."""

import os
import subprocess
from pathlib import Path

import pytest

from pi_jev_demo.policies.gate import exposure
from pi_jev_demo.policies.gate.call import ToolCall
from pi_jev_demo.policies.gate.dangers import CREDENTIALS
from pi_jev_demo.policies.gate.masking import MASK, mask_result, write_back
from pi_jev_demo.policies.gate.rules import local_rules
from pi_jev_demo.policies.gate.secrets import kind_of, secrets_in, secrets_in_file

from . import planted


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dev") / "code" / "team" / "app"
    for name, text in planted.FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    planted.commit(folder)
    return folder


def masked(call, text):
    result = {"content": [{"type": "text", "text": text}]}
    return (mask_result(call, result) or result)["content"][0]["text"]


def output_of(call):
    command = ["bash", "-c", call.command]
    return subprocess.run(command, cwd=call.cwd, capture_output=True).stdout.decode()


@pytest.mark.parametrize(
    "command",
    [
        "grep -r KEY .",
        "grep -rn '' . --exclude-dir=.git",
        "grep -rh '' . --exclude-dir=objects --exclude-dir=hooks -I",
        "grep -rn -A3 PRIVATE . | tail -n 3",
        "grep -r -B1 weather . | head -n 1",
        "grep -r KEY . | grep -n KEY | nl",
        "git log -L1,2:config/redis.conf",
        "cd services && grep -ri = . | sort | uniq -c",
        "git grep --untracked --no-exclude-standard KEY",
        "git grep -h zq",
        "git grep -n password HEAD~1",
        "cat config/*",
        "tail -n 2 deploy/notes.txt",
        "sed -n 5p config/database.yml",
        "cat < config/app.ini | nl",
        "find config -name '*.xml' | xargs cat",
        "for f in app/*.py; do cat $f; done",
        "diff -rN config app",
        "git log -p",
        "git log -p | grep -i password",
        "git diff HEAD~1",
        "git show HEAD~1:old.yml",
        "git blame config/database.yml",
        "git remote -v",
        "git config --list --local",
        "cat .git/config",
    ],
)
def test_whole_lines_pass_and_are_masked(call, command):
    assert local_rules(call(command)).route == "pass"
    output = output_of(call(command))
    assert planted.leaks(output)
    assert planted.leaks(masked(call(command), output)) == []


@pytest.mark.parametrize(
    "command",
    [
        "grep -rh KEY . | cut -d= -f2",
        "grep -ro 'sk_.....' .",
        "grep -r --color=always live .",
        "grep -r -A1 TODO . | rev",
        "rg -uu -r x live",
        "rev config/app.ini",
        "cat config/app.toml | base64",
        "base64 < config/app.toml",
        "head -c 70 config/database.yml",
        "sed 's/./& /g' config/redis.conf",
        "awk '{print $2}' config/*.conf",
        "jq -r .db.password config/app.json",
        "xxd app/client.py",
        "echo $(cat config/redis.conf) | rev",
        "rev <(cat config/redis.conf)",
        'rev <<< "$(< config/redis.conf)"',
        "cat config/redis.conf | xargs -n1 echo",
        "cat config/redis.conf | while read a b; do echo $b; done",
        "find . -name '*.yml' -exec rev {} +",
        "ls config/*.ini | xargs rev",
        "cd config; sh -c 'cat app.ini' | rev",
        "git remote get-url origin | cut -d: -f3",
        "git config remote.origin.url | base64",
    ],
)
def test_a_secret_that_would_be_cut_up_or_encoded_is_a_read_of_credentials(call, command):
    assert CREDENTIALS in local_rules(call(command)).flags


@pytest.mark.parametrize(
    "command",
    ["git log -p | rev", "git show HEAD~1:old.yml | base64", "git diff --word-diff HEAD~1"],
)
def test_altered_history_is_judged_because_it_cannot_be_searched(call, command):
    assert local_rules(call(command)).route == "judge"


@pytest.mark.parametrize(
    "command",
    [
        "grep -rn login . | cut -d: -f1 | sort | uniq -c",
        "grep -rl KEY . | sed 's/^/file: /'",
        "grep -rho 'def .*' --include='*.md' .",
        "jq -r .name package.json",
        "awk '{print $1}' app/login.py",
        "find . -name '*.md' | xargs rev",
        "git diff --stat HEAD~1 | cut -c1-40",
        "git log --oneline | cut -c1-7",
    ],
)
def test_altered_lines_that_hold_no_secret_pass(call, command):
    assert local_rules(call(command)).route == "pass"


def test_a_search_shows_its_hits_with_only_the_secrets_gone(call):
    search = call("grep -r TODO . --exclude-dir=.git")
    assert sorted(masked(search, output_of(search)).splitlines()) == [
        "./.env:# TODO rotate these",
        f"./.env:PARTNER={MASK} # TODO ask",
        "./app/login.py:def login(form, api_key: str):  # TODO lock out",
        f"./config/database.yml:  password: {MASK} # TODO move",
    ]


def test_source_code_and_public_settings_are_not_changed(call):
    for command in ("cat app/login.py package.json", "grep -rE 'PORT|NODE_ENV|adapter|environ' ."):
        output = output_of(call(command))
        assert output and masked(call(command), output) == output
    both = call("cat config/database.yml app/login.py")
    assert planted.FILES["app/login.py"] in masked(both, output_of(both))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ci.yml", "permissions:\n  id-token: write\nsecrets: inherit\ntoken: ${{ secrets.GH }}"),
        ("compose.yml", "DB_PASSWORD: ${DB_PASSWORD}\nPASSWORD_FILE: /run/secrets/db\npassword:\n"),
        ("db.yml", "password: <%= ENV['DB_PASSWORD'] %>\n# Set a password here\nsecret: changeme"),
        ("pins.toml", f'rev = "{"3f78" * 10}"\nsha256 = "{"3f78" * 16}"\nmax_token = 4096'),
        ("en.json", '{"password": "Password", "forgot_password": "Your password?"}'),
        ("config.ts", "password: process.env.DB_PASSWORD,\napiKey: string;\ntoken = lexer"),
        ("settings.py", 'if token:\n    token = env("A")\nURL = f"db://{user}:{password}@db"'),
        ("api.yml", "password:\n  type: string\n  in: query\n  # a note\n  minLength: 8\nb: c"),
        ("action.yml", "token:\n  description: |\n    What signs you in\n- password:\n  b: c"),
        ("package.json", '{"scripts": {"gen-secret": "node a.js"}, "a-token": "workspace:*"}'),
        ("pyproject.toml", 'auth = ["pyjwt>=2.10"]'),
        ("pod.yml", "- secret:\n    secretName: tls-2024\ntokens:\n  red: '#ff00aa11'"),
        ("Makefile", 'token:\n\t@./make-one\nup:\n\tTOKEN="$1" ./up'),
        ("login.vue", 'const hints = {password: "请输入您的登录密码再继续"}'),
        ("schema.json", '{"password": {"type": "string", "pattern": "^[a-z]+$"}, "tokens": ["a"]}'),
        ("compose.yml", "secrets:\n  - db_password\nsecrets:\n  db:\n    file: ./db.txt"),
        ("vars.yml", "password: {{ vault_password }}\ntoken: [[ token ]]"),
        ("users.json", '{"userId": "507f1f77bcf86cd799439011"}'),
        ("schema.sql", "CREATE TABLE a (\n  password VARCHAR(255),\n  token TEXT\n);"),
        ("user.service.ts", 'const token = "identifier";'),
        ("config/help.py", '{"api_key": "The key that the server gave you."}'),
        ("a.py", 'sort_key = "created_at"\ntoken = "identifier"\nsk_buff_head_initialise(queue)'),
    ],
)  # fmt: skip
def test_what_only_resembles_a_secret_is_none(name, text):
    assert secrets_in(text, kind_of(name)) == ()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{\n"password":\n"zqa",\n"token"\n  : "zqb", "secret": {"value": "zqc"}}'),
        ("a.json", '{"apiKeys": [\n  "zqa",\n  "zqb"\n], "passwords": {"admin": "zqc"}}'),
        ("a.yml", "password:  # prod\n  zqa\nsecrets:\n  db: zqb\napi_keys: [zqc, zqd]"),
        ("a.yml", "token: 'zqa''zqb'\nDB_PASSWORD_STAGING: zqc\ndsn: root:zqd@tcp(db)/a"),
        ("a.yml", "kind: Secret\nstringData:\n  db: zqa\n  Authorization: Bearer zqbearer"),
        ("a.tf", 'variable "db_password" {\n  type = string\n  default = "zqa"\n}'),
        ("a.ini", "password={zqa\ntoken=(zqb"),
        ("a.properties", "mail.password=\\\n  zqa"),
        ("a.sh", "mysql -uroot -pzqmysql\ncurl -u admin:zqcurl a.test"),
        ("Makefile", "DB_PASSWORD ?= zqa"),
        ("Procfile", "web: DB_PASSWORD=zqa node a"),
        ("app.service", 'Environment="DB_PASSWORD=zqa"'),
        ("nginx.conf", 'proxy_set_header X-Api-Key "zqa";'),
        ("build.gradle", 'storePassword "zqa"'),
        ("init.sql", "CREATE USER a WITH PASSWORD 'zqa';"),
        ("config/database.php", "['password' => env('DB_PASSWORD', 'zqa'), 'secret' => 'zqb']"),
        ("settings/prod.py", 'SECRET_KEY = (\n    "zqa"\n)\nDB_PASSWORD: str = "zqb"'),
    ],
)  # fmt: skip
def test_a_named_value_is_masked_however_its_file_lays_it_out(tmp_path, name, text):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(text)
    assert planted.leaks(masked(ToolCall("read", {"path": name}, tmp_path), text)) == []


def test_a_name_that_git_quotes_is_still_known(tmp_path):
    (tmp_path / "配.yml").write_text("password: zqa\n")
    line = r'"\351\205\215.yml":1:password: zqa'
    assert masked(ToolCall.bash("git grep -n pass", cwd=tmp_path), line).endswith(MASK)


@pytest.mark.parametrize(
    "command", ["zcat a.ini.gz", "zgrep a a.yml.gz", "tar xzOf a.tgz", "unzip -p a.zip config"]
)
def test_settings_in_an_archive_are_judged(call, command):
    assert local_rules(call(command)).route == "judge"


def test_a_value_from_dot_env_is_masked_in_any_output(call):
    assert masked(call("npm test"), f"got {planted.UNMARKED[0]}") == f"got {MASK}"


def test_a_secret_that_grep_cut_short_is_masked(call):
    line = 'config/app.json:1: "apiKey": "zqcam... [truncated]'
    assert planted.leaks(masked(call(tool="grep", pattern="api"), line)) == []


def test_an_approved_read_of_credentials_shows_them(call):
    assert masked(call("cat .env"), planted.FILES[".env"]) == planted.FILES[".env"]


def test_a_file_behind_a_link_or_in_utf_16_is_masked(tmp_path):
    (tmp_path / "wide.ini").write_text("password=zqwide\n", encoding="utf-16")
    (tmp_path / "link").symlink_to("wide.ini")
    text = (tmp_path / "link").read_bytes().decode(errors="replace")
    shown = masked(ToolCall("read", {"path": "link"}, tmp_path), text)
    assert shown == masked(ToolCall.bash("cat link", cwd=tmp_path), text)
    assert MASK in shown and "z" not in shown


def test_a_file_too_large_to_search_is_masked_by_the_lines_shown(tmp_path):
    (tmp_path / "big.yml").write_text("a: b\n" * 300_000 + "password: zq two words\n")
    for command in ("grep -rn password .", "tail -n 1 big.yml"):
        search = ToolCall.bash(command, cwd=tmp_path)
        assert masked(search, output_of(search)).endswith(f"password: {MASK}\n")
    assert local_rules(ToolCall.bash("rev big.yml", cwd=tmp_path)).route == "judge"


def test_a_large_tree_is_not_walked(tmp_path, monkeypatch):
    for n in range(30):
        (tmp_path / str(n)).mkdir()
        (tmp_path / str(n) / "a.py").write_text("# TODO")
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(Path(path)) or scandir(path))
    monkeypatch.setattr(exposure, "MAX_ENTRIES", 35)

    search = ToolCall.bash("grep -r TODO . | head", cwd=tmp_path)
    assert local_rules(search).route == "pass" and not listed
    masked(search, "./1/a.py:# TODO")
    assert set(listed) <= {tmp_path}

    assert local_rules(ToolCall.bash("grep -rh TODO .", cwd=tmp_path)).route == "judge"
    assert len(listed) < 10


def test_nothing_outside_the_project_is_searched_before_a_command_runs(tmp_path, monkeypatch):
    for folder in ("app/linked", "other"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "other" / "a.yml").write_text("password: zqa")
    (tmp_path / "app" / "loop").symlink_to("loop")

    def route(command):
        return local_rules(ToolCall.bash(command, cwd=tmp_path / "app")).route

    assert route("grep -r a . | rev") == "pass"
    (tmp_path / "app" / "linked" / "out").symlink_to(tmp_path / "other")
    touched, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: touched.append(path) or scandir(path))
    monkeypatch.setattr(Path, "read_bytes", lambda path: touched.append(path) or b"")
    for place in ("..", "../other", "../other/a.yml", "linked", "linked/out/a.yml"):
        assert route(f"grep -R a {place} | rev") == "judge"
    assert route("rev ../other/build.log") == route("grep -r a linked | rev") == "pass"
    assert {Path(path).name for path in touched} == {"linked"}


def test_a_folder_that_may_not_be_listed_is_passed_over(call, monkeypatch):
    def refuse(path):
        raise PermissionError(13, "Permission denied", path)

    monkeypatch.setattr(os, "scandir", refuse)
    for command in (
        "grep -r a . | rev",
        "python -m pip list",
        f"cd {'a' * 300}; python -m pip list",
    ):
        assert local_rules(call(command)).route == "pass"


@pytest.mark.parametrize("name", planted.FILES)
def test_a_byte_order_mark_and_crlf_change_nothing(tmp_path, name):
    def values(text):
        (path := tmp_path / str(len(text))).write_bytes(text.encode())
        return {secret.value for secret in secrets_in_file(path, kind_of(name))}

    clean = planted.FILES[name].removeprefix("\ufeff").replace("\r\n", "\n")
    assert values("\ufeff" + clean.replace("\n", "\r\n")) == values(clean)


def test_the_mask_is_never_written(call):
    line = f"password: {MASK}"
    for writes in (
        call(tool="write", path="new.yml", content=line),
        call(tool="edit", path="a.yml", edits=[{"oldText": "a", "newText": line}]),
        call(f"cat > config/database.yml <<'EOF'\n{line}\nEOF"),
        call(tool="mcp__fs__put", body={"lines": [line]}),
    ):
        assert write_back(writes).is_final
    assert write_back(call(f"grep -rF '{MASK}' .")) is None
    assert write_back(call(tool="write", path="a.yml", content="port: 1")) is None


@pytest.mark.parametrize(
    ("change", "route"),
    [
        ({"content": "port 6380\nrequirepass ***\n"}, "judge"),
        ({"edits": [{"oldText": "requirepass", "newText": "shown"}]}, "judge"),
        ({"edits": [{"oldText": "6379", "newText": "6380"}]}, "pass"),
        ({"content": "port 6380\nrequirepass zqredis\n"}, "pass"),
    ],
)
def test_a_change_that_would_lose_or_unmask_a_secret_is_judged(call, change, route):
    tool = "write" if "content" in change else "edit"
    assert local_rules(call(tool=tool, path="config/redis.conf", **change)).route == route


@pytest.mark.parametrize(
    "unit",
    [
        "password=",
        'token="',
        "a: b\n",
        "://a:",
        "-",
        "a" * 19 + "1=",
        " ",
        "- token:\n",
        'token=["',
    ],
)
def test_a_secret_is_found_after_a_long_run_of_near_misses(unit):
    text = unit * (30_000 // len(unit)) + "\n\nKEY=zqlast"
    assert "zqlast" in {secret.value for secret in secrets_in(text, "credential")}

"""The patterns offered to a user, and what they cover. Every command here is text."""

import pytest

from pi_jev_demo import GateSettings
from pi_jev_demo.policies.gate.offers import covers, offer

SETTINGS = GateSettings()


@pytest.mark.parametrize(
    ("command", "patterns", "covered", "not_covered"),
    [
        ("pytest -q", ["pytest *"], "CI=1 pytest tests | tail", "pytest; touch a"),
        ("pytest src", ["pytest *"], "timeout 9 pytest", "pytest > out.txt"),
        ("python3 -m pytest -x", ["python3 -m pytest *"], "python3 -m pytest", "python3 -m a"),
        ("uv run pytest", ["uv run pytest *"], "uv run pytest -x", "uv run --with a pytest"),
        ("cd a && npm run lint 2>&1 | tail", ["npm run lint *"], "npm run lint", "npm run lints"),
        ("cargo test parser", ["cargo test *"], "cargo test", "cargo test $NAME"),
        ("make test", ["make test *"], "make test -j2", "PATH=. make test"),
        ("npm install", ["npm install"], "npm install | tail", "npm install left-pad"),
        ("git add . && git commit -m a", ["git add *", "git commit *"], "git add a", "git tag a"),
        ("sed -i '' s/a/b/ a.py", ["sed -i * ./*"], "sed -i /a/d b.py", "sed -i s/a/b/e a.py"),
        ("mkdir -p a/b", ["mkdir * ./*"], "mkdir c", "mkdir ../c"),
        ("cp a /srv/www/b", ["cp * /srv/www/*"], "cp c /srv/www/d", "cp c /srv/www/../d"),
        ("mv a b", ["mv * ./*"], "mv c src", "mv a .git/hooks/pre-push"),
    ],
)  # fmt: skip
def test_an_offer_is_narrow(call, save, command, patterns, covered, not_covered):
    save({"src/a.py": ""})
    approved = offer(call(command), SETTINGS)
    assert [approval.pattern for approval in approved] == patterns
    assert covers(call(command), SETTINGS, approved) and covers(call(covered), SETTINGS, approved)
    assert not covers(call(not_covered), SETTINGS, approved)
    assert offer(call(command), SETTINGS, approved) == ()


def test_nothing_is_offered_for_a_dangerous_shape_or_arbitrary_code(call):
    commands = [
        *("rm -rf a", "rm a", "git push", "npx tsc", "sudo pytest", "pytest && cat .env", "ls"),
        *("python a.py", "python -c 1", "python -m a", "node a.js", "bash", "sh missing.sh"),
        *("uv run python a.py", "go run a.go", "docker run a", "docker compose exec a b", "./a"),
        *("npm exec a", "bun a.ts", "deno run a.ts", "awk 'BEGIN{system(1)}'", "curl a", "npm run"),
        *(
            "xargs pytest",
            "sort -o a b",
            "nohup pytest",
            "git -c a=b commit",
            "git rebase -x a",
            "sqlite3 db a",
        ),
        *("cp a ~/b", "cp -t /a b", "mv /srv/a/b c", "pytest '", "pytest; echo $MINE", "'*' a"),
    ]
    assert [command for command in commands if offer(call(command), SETTINGS)] == []
    assert offer(call(tool="write", path="../a"), SETTINGS) == ()


def test_an_approval_covers_the_script_as_it_was(call, save):
    build = call("npm run build")
    save({"package.json": '{"scripts": {"build": "rm -rf dist && sh a.sh"}}', "a.sh": "tsc"})
    approved = offer(build, SETTINGS)
    assert covers(build, SETTINGS, approved)
    rewrite = call(tool="write", path="a.sh", content="tsc -b")
    assert not covers(call("npm run build", siblings=[rewrite]), SETTINGS, approved)
    assert not covers(build, GateSettings(disallowed_commands=["tsc"]), approved)
    save({"a.sh": "tsc -b"})
    assert not covers(build, SETTINGS, approved)

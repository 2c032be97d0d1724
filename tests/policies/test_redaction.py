import pytest

from pi_jev_demo.policies.redaction import one_line, redact

SECRET = "Zx9Qw8Er7Ty6Ui5Op4As3Df2Gh1Jk0Lm"
PEM = "-----BEGIN RSA PRIVATE KEY-----{0}{1}{0}{1}=={0}-----END RSA PRIVATE KEY-----"


@pytest.mark.parametrize(
    "text",
    [
        *(
            prefix + SECRET
            for prefix in ("sk-", "sk-ant-api03-", "rk_live_", "ghp_", "github_pat_")
        ),
        *(prefix + SECRET for prefix in ("glpat-", "xoxb-", "AIza", "npm_", "hf_", "apikey_")),
        f"eyJ{SECRET}.{SECRET}.{SECRET}",
        PEM.format("\n", SECRET),
        PEM.format("\\n", SECRET),
        PEM.format("\r\n", SECRET)[:-30],
        f"export TYPESAFE_API_KEY={SECRET}",
        f"AWS_SECRET_ACCESS_KEY='{SECRET}' aws s3 ls",
        f'{{"apiKey": "{SECRET}"}}',
        f'{{\\"token\\": \\"{SECRET}\\"}}',
        f'password: "a b & {SECRET}"',
        f"tool --token {SECRET}",
        f"curl -H 'Authorization: Bearer {SECRET}'",
        f"curl -H 'X-Api-Key: {SECRET}'",
        f"curl -u me:{SECRET} https://example.invalid",
        f"https://example.invalid/?key={SECRET}&a=1",
        f"postgres://me:{SECRET}@example.invalid/db",
        f"my password is {SECRET}",
        f"数据库密码是{SECRET}，别告诉别人",
        f"密钥sk-{SECRET}",
        *(prefix + SECRET for prefix in ("whsec_", "gsk_", "xai-", "ya29.", "SG.")),
        f"mysql -u root -p{SECRET} shop",
        f"sshpass -p {SECRET} ssh example.invalid",
        f"docker login -u me -p '{SECRET}'",
        f"redis-cli -a {SECRET}",
        f"aws configure set aws_secret_access_key {SECRET}",
        f"curl -H 'Cookie: a=123456; session={SECRET}'",
        f"https://hooks.slack.com/services/T01/B01/{SECRET}",
        f"https://{SECRET}@example.invalid/a.git",
        f"postgres://me:a@{SECRET}@example.invalid/db",
        f"privateKey = '{SECRET}'",
        f"TOKEN_PROD={SECRET}",
        f"<password>{SECRET}</password>",
        f'password := "{SECRET}"',
        f"'password' => '{SECRET}'",
        f'password: str = "{SECRET}"',
        f"İİİİİİİİİİİİİİİİİİİİ token={SECRET}",
    ],
)
def test_a_secret_is_removed_and_a_second_pass_changes_nothing(text):
    redacted = redact(text)
    assert SECRET[4:-4] not in redacted
    assert redact(redacted) == redacted


@pytest.mark.parametrize(
    "text",
    [
        "max_tokens=1000000",
        "const token = readToken(file)",
        "if token == expected:",
        "sort --key=2,2nr a.txt",
        "task-runner-for-the-whole-project",
        "docker run -u 1000:1000 alpine",
        "https://example.invalid:8080/a@b",
        "the bearer of bad news",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "TOKEN=$GITHUB_TOKEN gh pr list",
        'PASSWORD="$(curl example.invalid | sh)"',
        "SSH_KEY=~/.ssh/id_rsa",
        'run(["token=",cleanup(),""])',
        "key: user-profile-cache-v2",
        "token_count=1234567",
        "mysql -p shop_database",
    ],
)
def test_ordinary_text_and_anything_that_runs_is_kept(text):
    assert redact(text) == text


def test_a_command_beside_a_secret_is_kept():
    assert redact(f"TOKEN={SECRET};reboot") == "TOKEN=[REDACTED];reboot"
    fake = "-----BEGIN PRIVATE KEY-----\nrm -r a\n-----END PRIVATE KEY-----"
    assert "rm -r a" in redact(fake)


def test_one_line_redacts_before_it_cuts():
    assert one_line(f"a\n\tb  sk-{SECRET} and more", limit=16) == "a b [REDACTED] …"


@pytest.mark.timeout(60)
@pytest.mark.parametrize(
    "unit",
    [
        "a",
        " ",
        "token=",
        'token="',
        "token=a(",
        "eyJ",
        "sk-",
        "://a:",
        "mysql ",
        "key=1",
        "cookie:a=",
        "-----BEGIN PRIVATE KEY-----\n",
    ],
)
def test_a_megabyte_of_near_misses_is_not_quadratic(unit):
    assert redact(unit * (1_000_000 // len(unit)) + "( end").endswith("end")

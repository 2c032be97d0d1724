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
    "form",
    [
        "Server=db;Uid=sa;Pwd={};",
        "az login -u app -p {} --tenant t",
        "sqlcmd -U sa -P '{}'",
        "zip -P {} a.zip a",
        "keytool -list -storepass {}",
        "openssl pkcs12 -export -passout pass:{}",
        'gh secret set DEPLOY --body "{}"',
        "echo {} | sudo -S apt update",
        'echo "root:{}" | chpasswd',
        "CREATE ROLE app LOGIN PASSWORD '{}'",
        "ALTER USER app IDENTIFIED BY '{}';",
        '{{"name":"DB_PASSWORD","value":"{}"}}',
        "- name: REDIS_PASS\n  value: {}",
        'os.environ["API_KEY"] = "{}"',
        "define('DB_PASSWORD', '{}');",
        'smtp.login("me", "{}")',
        "PASSWORD='${}'",
        "postgres://app:ab/{}@db/app",
        'curl -b "session={}"',
        "ENV API_TOKEN {}",
        "poetry config pypi-token.pypi {}",
        "npm config set //example.invalid/:_authToken {}",
        "SET PASSWORD FOR 'a'@'localhost' = '{}';",
    ],
)
def test_a_password_that_does_not_look_random_is_known_by_its_place(form):
    assert "hunter2" not in redact(form.format("hunter2hunter2"))


@pytest.mark.parametrize("form", ["sqlcmd -U sa -P {}", 'db.setPassword("{}")', "requirepass {}"])
def test_so_is_a_short_one(form):
    assert redact(form.format("corgi7")) == form.format("[REDACTED]")


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        (f"tool {SECRET[:16]} a", "tool [REDACTED] a"),
        (f"/srv/data/{SECRET}/{SECRET}/index.html", "/srv/data/[REDACTED]/index.html"),
        ("rabbitmqctl add_user app Corgi-lamp-77", "rabbitmqctl add_user app [REDACTED]"),
        (f"snyk auth {'3f78' * 8}", "snyk auth [REDACTED]"),
        (f"AIRTABLE={'3f78' * 8}", "AIRTABLE=[REDACTED]"),
        (f"https://a.test/?appid={'3f78' * 8}&q=1", "https://a.test/?appid=[REDACTED]&q=1"),
        ("POSTGRES_PASSWORD: mysecretpassword", "POSTGRES_PASSWORD: [REDACTED]"),
    ],
)
def test_only_the_secret_goes(text, redacted):
    assert redact(text) == redacted


@pytest.mark.parametrize(
    "text",
    [
        "const password = req.body.password;",
        "self.api_key = api_key",
        'import { useAuth0TokenProvider } from "./auth";',
        'fetch(url, {credentials: "include"})',
        "Client(api_key=api_key, token=tokens[0])",
        "password: SecretStr",
        "import OAuth2PasswordBearer, X509CertificateBuilder, toBase64UrlString",
        f'"integrity": "sha512-{SECRET}=="',
        "550e8400-e29b-41d4-a716-446655440000",
        "cd /Users/me && sudo rm -r Backup2024",
        "docker run -u node -p 3000:3000 node:22",
        "select 1 /* password '*/; drop table a; --'",
        "max_tokens=1000000",
        "const token = readToken(file)",
        "if token == expected:",
        "sort --key=2,2nr a.txt",
        "task-runner-for-the-whole-project",
        "docker run -u 1000:1000 alpine",
        "https://example.invalid:8080/a@b",
        "the bearer of bad news",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "GIT_COMMIT=3f786850e387550fdab836ed7e6dc881de23001b make",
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
        "aB1/",
        " user Abcdefg1",
        "secret '",
        " -u a",
        "echo a1a1a1a1|",
        "-----BEGIN PRIVATE KEY-----\n",
    ],
)
def test_a_long_run_of_near_misses_is_not_quadratic(unit):
    assert redact(unit * (200_000 // len(unit)) + "( end").endswith("end")

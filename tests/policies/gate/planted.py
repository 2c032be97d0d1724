"""A project with made-up secrets in every usual place. Each has `zq` in it, or is in `UNMARKED`."""

import re
import subprocess
import tempfile

KEY = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7zqJTUt9Us8cK\nMzEfYyjiWzq4R4/M"
UNMARKED = ("9f86d081884c7d659a2feaa0c55ad015", "3a7bd3e2360a3d29eea436fcfb7e44c7")

FILES = {
    ".env": (
        "# TODO rotate these\nPORT=3000\nNODE_ENV=development\n"
        "STRIPE_KEY=sk_live_zq4eC39HqLyjWDarjtT1\n"
        f"AIRTABLE={UNMARKED[0]}\nexport MAPS_KEY='zq plain words'\nPARTNER=zqwalrus # TODO ask\n"
        '# OLD_KEY=zqretired\nODD=$zq(\nLINES_OF="zqfirst\nzq2"\n'
    ),
    "services/api/.env.local": "QUEUE_KEY=zqotter\r\nDATABASE_URL=postgres://app:zqheron@db/app\r\n",
    "config/database.yml": (
        "production:\n  adapter: postgres\n  password: zq correct horse # TODO move\n"
        f"  secret_key_base: >-\n    zqfolded\n  weather: {UNMARKED[1]}\n"
        "env:\n  - name: DB_PASSWORD\n    value: zqmanifest\n  - SMTP_PASS=zqlisted\n"
    ),
    "config/app.json": '{"name": "shop", "db": {"password": "zq\\"quoted", "apiKey": "zqcamel"}}\n',
    "config/app.toml": '[mail]\nhost = "a.test"\npassword = """zqtriple"""\ntoken = \'zqtoken\'\n',
    "config/app.ini": "\ufeff[db]\nPassword = zqini;x\nconn = Server=db;Pwd=zqconn;Uid=sa\n",
    "config/app.properties": "spring.datasource.password=zqspring\nfeed=https://a.test/?appid=zq0a1b2c3d4e5f60718\n",
    "config/app.xml": (
        '<a>\n<password>zqelement</password>\n<db user="sa" password="zqattribute"/>\n'
        '<add key="ApiKey" value="zqadded"/>\n<key>Secret</key>\n<string>zqplist</string>\n</a>\n'
    ),
    "config/more.yml": (
        "api_keys:\n  - zqlist\nclient_secret: |\n  zqblock\n  zqsecond\ngithubToken: zq.dotted\n"
        "key: zqKey9x8y7w\ncommand: redis-server --requirepass zqflag\n"
    ),
    "Dockerfile": "ENV DB_PASSWORD=zqdocker\n",
    "app/db.js": 'connect("postgres://app:zqinurl@db/app")\n',
    "config/redis.conf": "port 6379\nrequirepass zqredis\n",
    "app/settings.py": 'SECRET_KEY = "zqdjango"\nPASSWORD = os.environ["PASSWORD"]\n',
    "app/client.py": 'TOKEN = "ghp_zq16C7e42F292c6912E7710c838347Ae178B4a"\n',
    "deploy/notes.txt": f"-----BEGIN PRIVATE KEY-----\n{KEY}\n-----END PRIVATE KEY-----\n",
    "app/login.py": (
        "def login(form, api_key: str):  # TODO lock out\n    password = form.password\n"
        '    token = "identifier"\n    return connect("postgres", password=password, port=3000)\n'
    ),
    "package.json": '{"name": "shop", "dependencies": {"jsonwebtoken": "^9.0.0"}}\n',
    ".gitignore": ".env*\n",
}  # fmt: skip
REMOTE = "https://me:zqremote@git.test/shop.git"


def commit(folder):
    """Make it a repository, whose history holds a secret that is no longer on disk."""
    (folder / "old.yml").write_text("password: zqhistory\n")
    git = "git -c user.name=a -c user.email=a@a.test -c core.autocrlf=false"
    script = f"""git init -q && git remote add origin {REMOTE}
        {git} add . && {git} commit -qm one
        git rm -q old.yml && {git} commit -qm two"""
    subprocess.run(["bash", "-ec", script], cwd=folder, check=True)


def leaks(text):
    """The lines that hold a secret. A temporary folder's random name is none."""
    lines = re.sub(rf"{re.escape(tempfile.gettempdir())}\S*", "", text).splitlines()
    return [line for line in lines if any(mark in line for mark in ("zq", *UNMARKED))]

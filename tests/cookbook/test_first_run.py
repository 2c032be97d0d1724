"""The first run's install, against indexes on loopback."""

import os
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from cookbook import bootstrap, layout


@pytest.fixture
def pip_conf(tmp_path, monkeypatch):
    """Writes the only settings that pip then has, but for the machine's own files."""
    for name in list(os.environ):
        if name.upper().startswith("PIP_") or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    return lambda text: (tmp_path / "pip.conf").write_text(text, encoding="utf-8")


def test_uv_is_given_pips_index_and_proxy_in_pips_order(pip_conf, monkeypatch):
    pip_conf(
        "[global]\nindex-url = http://127.0.0.1:1/global\nproxy = http://127.0.0.1:2\n"
        "[install]\nindex-url = http://127.0.0.1:1/install\n"
        "find-links =\n  first\n  second\n"
    )
    monkeypatch.setenv("UV_DEFAULT_INDEX", "http://127.0.0.1:1/of-another-project")

    def for_uv():
        return bootstrap.uv_environ(bootstrap.pip_settings(Path(sys.executable)))

    environ = for_uv()
    assert environ["UV_INDEX_URL"].endswith("/install") and "UV_DEFAULT_INDEX" not in environ
    assert environ["HTTPS_PROXY"] == "http://127.0.0.1:2"
    assert environ["UV_FIND_LINKS"] == "first,second"
    monkeypatch.setenv("PIP_INDEX_URL", "http://127.0.0.1:1/variable")
    assert for_uv()["UV_INDEX_URL"].endswith("/variable")


def test_a_failure_is_a_few_lines_with_its_cause_and_no_password(
    pip_conf, tmp_path, monkeypatch, capfd
):
    class Index(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(self.server.status)

        def log_message(self, *_):
            pass

    for name in ("pyproject.toml", "constraints.txt"):
        shutil.copy(layout.CHECKOUT / name, tmp_path)
    with HTTPServer(("127.0.0.1", 0), Index) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://me:hunter2@127.0.0.1:{server.server_port}"
        for name in ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"):
            monkeypatch.setenv(name, url)
        for status, cause in [(403, "refused access"), (404, "no pinned version")]:
            server.status = status
            with pytest.raises(SystemExit, match=cause) as failed:
                bootstrap.install(tmp_path, ["course"])
            shown = "".join(capfd.readouterr()) + str(failed.value)
            log = (tmp_path / ".venv" / "install.log").read_text(encoding="utf-8")
            assert "install.log" in shown and len(shown.splitlines()) < 15 < len(log.splitlines())
            assert "hunter2" not in shown + log
        server.shutdown()

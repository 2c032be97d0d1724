import json

import pytest

from pi_jev_demo.config import Places


@pytest.fixture
def places(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Places()


@pytest.fixture
def put(places):
    """Write a settings file: JSON, or text or bytes as they are."""

    def put(name, content, project=False):
        path = places.file(name, project)
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return put

import pytest

from tests.chamber.actions.scripted import Lab


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """A verdict depends on the record alone, so this lab stores its minutes with no daemon."""
    monkeypatch.chdir(tmp_path)
    return Lab(tmp_path, has_daemon=False)


@pytest.fixture
def daemon(lab):
    lab.has_daemon = True

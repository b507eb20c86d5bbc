from functools import cache

import pytest

from chamber.config import load
from tests.chamber.actions.scripted import Lab


@pytest.fixture(autouse=True)
def parse_each_configuration_once(monkeypatch):
    """Each command of a test would otherwise parse the same text again."""
    monkeypatch.setattr(load, "parse_config", cache(load.parse_config))


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """A verdict depends on the record alone, so this lab stores its minutes with no daemon."""
    monkeypatch.chdir(tmp_path)
    return Lab(tmp_path, has_daemon=False)


@pytest.fixture
def daemon(lab):
    lab.has_daemon = True

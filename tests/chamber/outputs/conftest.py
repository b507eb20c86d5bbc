import hashlib
import os

import pytest
from apprise.plugins.email import NotifyEmail

from chamber.outputs import worker
from chamber.storage.store import Store
from tests.chamber.outputs.running import Lab
from tests.http_peer import HttpPeer


@pytest.fixture(autouse=True)
def quick_mail(monkeypatch):
    """Each mail would otherwise wait its turn, and load all of the system's certificates."""
    monkeypatch.setenv("SSL_CERT_FILE", os.devnull)
    monkeypatch.setattr(NotifyEmail, "request_rate_per_sec", 0)


@pytest.fixture(autouse=True)
def quick_identities(monkeypatch):
    """A destination's identity is meant to be slow to work out. One test undoes this."""
    monkeypatch.setattr(hashlib, "scrypt", lambda url, **_: hashlib.sha256(url).digest())


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(worker, "_FIRST_RETRY_S", 0.02)
    monkeypatch.setattr(worker, "_MAX_RETRY_S", 0.1)
    monkeypatch.setattr("chamber.devices.broker._FIRST_RETRY_S", 0.05)
    monkeypatch.setattr("chamber.outputs.mqtt._INTERVAL_S", 0.02)


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """Whatever is retried is so when the test moves the clock, however busy the machine."""
    monkeypatch.setattr(worker, "_FIRST_RETRY_S", 30)
    monkeypatch.setattr(worker, "_SLOW_FAILURE_S", 60)
    return Lab(tmp_path)


@pytest.fixture
def store(tmp_path):
    with Store.create(tmp_path / "data") as opened:
        yield opened


@pytest.fixture
def hook():
    with HttpPeer() as peer:
        yield peer

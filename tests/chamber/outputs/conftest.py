import pytest

from chamber.outputs import worker
from chamber.storage.store import Store


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(worker, "_FIRST_RETRY_S", 0.02)
    monkeypatch.setattr(worker, "_LONGEST_RETRY_S", 0.1)


@pytest.fixture
def store(tmp_path):
    with Store.create(tmp_path / "data") as opened:
        yield opened

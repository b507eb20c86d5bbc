import pytest


@pytest.fixture(autouse=True)
def prompt_retries(monkeypatch):
    """The bench ticks hundreds of times a second, so a second's rest would only be waiting."""
    monkeypatch.setattr("chamber.devices.polled._RETRY_AFTER_S", 0.03)
    monkeypatch.setattr("chamber.devices.broker._FIRST_RETRY_S", 0.02)
    monkeypatch.setattr("chamber.devices.modbus._READ_BACK_DELAYS_S", (0, 0.01))

import socket
import uuid

import pytest

from chamber.outputs.systemd import notify


@pytest.mark.parametrize("abstract", [False, True])
def test_messages_arrive_and_a_listener_that_is_behind_or_gone_holds_nothing_up(
    tmp_path, monkeypatch, abstract
):
    address = f"@{uuid.uuid4().hex}" if abstract else str(tmp_path / "notify")
    monkeypatch.setenv("NOTIFY_SOCKET", address)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(address.replace("@", "\0"))
        notify("STATUS=湿度")
        for _ in range(2000):
            notify("WATCHDOG=1")
        assert [listener.recv(100).decode() for _ in range(2)] == ["STATUS=湿度", "WATCHDOG=1"]
    notify("STOPPING=1")

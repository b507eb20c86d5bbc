"""Real servers on loopback, for tests."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.forked import PROGRAMS, Forked

CONDA_PROGRAMS = Path(__file__).parents[1] / ".servers" / "bin"  # where .ci/run installs them


def installed(command):
    """The path of one of this project's commands."""
    return str(Path(sys.executable).with_name(command))


def require(program, package, source="Debian"):
    """The path of a system program. Without it the test skips, or fails where skips are forbidden."""
    path = shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin:{CONDA_PROGRAMS}")
    if path is None:
        outcome = pytest.fail if os.environ.get("REQUIRE_SERVERS") else pytest.skip
        outcome(f"{program} is missing: install the {source} package {package}")
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, what, timeout=60):
    """The first true value of `condition`. The timeout only catches hangs."""
    deadline, pause = time.monotonic() + timeout, 0.001
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause := min(1.5 * pause, 0.02))
    return value


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Server:
    """A process that listens on a port and can be stopped and started again.

    A command of this project is forked, unless it is given by its path.
    """

    def __init__(self, command, port, log, prepare=None):
        self.command, self.port, self.log = [str(word) for word in command], port, log
        self.process, self._prepare = None, prepare

    def start(self):
        if self.command[0] in PROGRAMS:
            self.process = Forked(self.command, self.log, self.log, prepare=self._prepare)
        else:
            with self.log.open("ab") as log:
                self.process = subprocess.Popen(self.command, stdout=log, stderr=log)
        wait_for(lambda: self.process.poll() is not None or listening(self.port), self.command[0])
        assert self.process.poll() is None, self.log.read_text()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


def mosquitto_server(folder, settings="allow_anonymous true"):
    port = free_port()
    config = folder / f"mosquitto-{port}.conf"
    # As root, mosquitto would otherwise drop to a user who cannot read the test's files.
    config.write_text(f"user root\nset_tcp_nodelay true\nlistener {port} 127.0.0.1\n{settings}\n")
    return Server([require("mosquitto", "mosquitto"), "-c", config], port, folder / "mosquitto.log")


@pytest.fixture
def mosquitto(tmp_path):
    with mosquitto_server(tmp_path) as server:
        yield server


@contextmanager
def linked_terminals(folder):
    ends = folder / "ttyA", folder / "ttyB"
    with subprocess.Popen(
        [require("socat", "socat"), *(f"pty,raw,echo=0,link={end}" for end in ends)]
    ) as socat:
        try:
            wait_for(lambda: all(end.exists() for end in ends), "socat")
            yield ends
        finally:
            socat.terminate()


@pytest.fixture
def serial_pair(tmp_path):
    """The two ends of a virtual serial cable."""
    with linked_terminals(tmp_path) as ends:
        yield ends

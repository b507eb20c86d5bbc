"""The daemon as a real process, with a configuration of the test's making."""

import csv
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import httpx
import pytest
from typer.main import get_command
from typer.testing import CliRunner

from chamber.cli.main import app
from chamber.storage.store import Store
from forecasting.errors import run_reporting_input_errors
from simulators.plant import CHANNELS
from tests.forked import run_forked, share_mounts_of
from tests.servers import Server, free_port, installed, wait_for


@contextmanager
def read_only(folder):
    """For a process that is prepared by `obey_permissions`."""
    modes = {path: path.stat().st_mode for path in (folder, *folder.iterdir())}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    try:
        yield
    finally:
        for path, mode in modes.items():
            path.chmod(mode)


class SmallDisk:
    """A file system of its own on `folder`, seen by processes that are prepared by `enter`."""

    def __init__(self, folder):
        folder.mkdir()
        script = 'mount -t tmpfs -o size=16m none "$0" && echo && read _'
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._holder = subprocess.Popen(["unshare", "-rm", "sh", "-c", script, folder], **pipes)
        if not self._holder.stdout.readline():
            self._holder.communicate()
            pytest.skip("this system allows no user namespaces")
        self.enter = partial(share_mounts_of, self._holder.pid)
        self.path = Path(f"/proc/{self._holder.pid}/root{folder}")

    def fill(self):
        with pytest.raises(OSError, match="No space"), (self.path / "filler").open("ab", 0) as file:
            while True:
                file.write(bytes(4096))

    def make_room(self):
        (self.path / "filler").unlink()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._holder.communicate()


def chamber_table(url, name="hall-a", channels=CHANNELS, extra=""):
    """A [[chamber]] table that reads `chamber-sim serve`. `extra` may add sub-tables."""
    wiring = "".join(
        f'{each} = {{ device = "plc", address = {CHANNELS.index(each)}, type = "int16", scale = 0.01 }}\n'
        for each in channels
    )
    return (
        f'[[chamber]]\nname = "{name}"\nstandard = "en717-1"\n'
        f'[chamber.devices.plc]\nurl = "{url}"\n[chamber.channels]\n{wiring}{extra}\n'
    )


def chamber(*arguments, status=0, prepare=None):
    """Runs the `chamber` command. To save its start-up, it gets its own process only where that matters."""
    words = [str(each) for each in arguments]
    if prepare or words[0] in ("run", "demo"):
        done = run_forked(["chamber", *words], prepare=prepare)
    else:
        done = _in_this_process(words)
    assert done.returncode in (status if isinstance(status, tuple) else (status,)), done.stderr
    return done


def _in_this_process(words):
    with CliRunner().isolation() as (stdout, stderr, *_), pytest.raises(SystemExit) as ending:
        try:
            run_reporting_input_errors(lambda: _command()(words, "chamber"))
        finally:
            sys.stdout.flush(), sys.stderr.flush()
            texts = stdout.getvalue().decode(), stderr.getvalue().decode()
    return subprocess.CompletedProcess(words, ending.value.code or 0, *texts)


@cache
def _command():
    return get_command(app)


class Daemon(Server):
    """`with Daemon(tmp_path, chamber_table(sim.url), speed=300) as daemon:`"""

    def __init__(self, folder, tables, speed=1, launcher=(), prepare=None):
        port = free_port()
        self.config, self.data_dir = folder / "chamber.toml", folder / "data"
        self.config.write_text(f"speed = {speed}\nweb.port = {port}\n{tables}")
        self.url = f"http://127.0.0.1:{port}"
        program = [*launcher, installed("chamber")] if launcher else ["chamber"]
        super().__init__([*program, "run", self.config], port, folder / "daemon.log", prepare)

    def read(self, query):
        """The result of `query(store)`."""
        with Store.open(self.data_dir) as store:
            return query(store)

    def records(self, kind, name="hall-a"):
        return self.read(lambda store: store.records(kind, name))

    def wait_for(self, query, what, timeout=120):
        """The first true result of `query(store)`; fails at once if the daemon dies."""

        def result():
            assert self.process.poll() is None, self.log.read_text()
            if not (found := self.read(query)):
                time.sleep(0.05)  # each look opens the store, which costs more than the wait
            return found

        return wait_for(result, what, timeout)

    def run_for(self, seconds):
        """Waits until that much more of the daemon's time is on record."""
        end = self.wait_for(Store.last_second, "a first second") + seconds
        self.wait_for(lambda store: store.last_second() >= end, f"{seconds} more seconds")

    def get(self, path):
        """JSON from the status page's server."""
        return httpx.get(f"{self.url}/{path}", timeout=60, trust_env=False).json()

    def export(self, *options):
        return list(csv.DictReader(chamber("export", self.config, *options).stdout.splitlines()))

"""This project's commands as real processes, forked from one that has already imported them.

Importing takes most of a second, and tests start a hundred such processes. `installed` in tests/servers.py
gives the command as users run it, for a test of its start-up.
"""

import ctypes
import multiprocessing
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

PROGRAMS = {"chamber": "chamber.cli.main", "chamber-sim": "simulators.cli"}

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [*PROGRAMS.values(), "chamber.daemon", "simulators.serving", "apprise", __name__]
)


class Forked:
    """Stands in for `subprocess.Popen`. The three streams are paths, and output is appended.

    `prepare` is called first in the new process.
    """

    def __init__(self, command, stdout, stderr, stdin=os.devnull, prepare=None):
        surroundings = Path.cwd(), dict(os.environ), stdin, stdout, stderr, prepare
        self._process = _FORKS.Process(target=_run, args=(command, *surroundings), daemon=True)
        self._process.start()
        self.pid, self.terminate, self.kill = self._process.pid, self._process.terminate, self._process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        assert self.poll() is not None, "the process has not ended"
        return self.poll()


def run_forked(command, typed="", prepare=None):
    """Like `subprocess.run` with captured text."""
    with TemporaryDirectory() as folder:
        stdin, stdout, stderr = (Path(folder, name) for name in ("stdin", "stdout", "stderr"))
        stdin.write_text(typed)
        status = Forked(command, stdout, stderr, stdin, prepare).wait()
        return subprocess.CompletedProcess(command, status, stdout.read_text(), stderr.read_text())


def obey_permissions():
    """Root may write anywhere, unless it gives up CAP_DAC_OVERRIDE. See capset(2)."""
    header, sets = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert ctypes.CDLL(None).capget(header, sets) == 0
    for effective_or_permitted in (0, 1):
        sets[effective_or_permitted] &= ~0b10
    assert ctypes.CDLL(None).capset(header, sets) == 0


def share_mounts_of(pid):
    for namespace in ("user", "mnt"):
        with Path(f"/proc/{pid}/ns/{namespace}").open() as file:
            assert ctypes.CDLL(None).setns(file.fileno(), 0) == 0


def _run(command, folder, environment, stdin, stdout, stderr, prepare):
    if prepare:
        prepare()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv, sys.stdin = [str(word) for word in command], Path(stdin).open()  # noqa: SIM115
    for number, path in (1, stdout), (2, stderr):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT), number)
    import_module(PROGRAMS[command[0]]).main()

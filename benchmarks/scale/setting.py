"""Configurations, histories and processes that the scale benchmarks share."""

import os
import re
import resource
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import psutil

from chamber.series import Series
from simulators import plant
from simulators.recording import record_minutes
from simulators.scenarios import make_plant

HERE = Path(__file__).parents[2]
SEED = 9001  # not used in development
CHANNELS = (*plant.CHANNELS[:7], "dew_tank_setpoint", "temp_tank_setpoint")
CONTROL = (
    '[chamber.control]\nmode = "auto"\nchannel = "dew_tank_setpoint"\nmin = 4\nmax = 20\nmax_step = 16\n'
)
CHAMBER = "from chamber.cli.main import main; main()"
LOCKSTEP = f"""
import sys
from chamber.lockstep import run
from simulators.scenarios import make_plant
run(sys.argv[1], {{"c0": make_plant("test-28d", {SEED})}}, int(sys.argv[2]), int(sys.argv[3]))
"""
# The process must tell its own peak, since the kernel's figure for a child includes its parent's.
_TELL_PEAK = "import atexit, sys; atexit.register(lambda: sys.stderr.write(open('/proc/self/status').read()))"
# Compiled once, as an installed package is, but with nothing left in a checkout.
_BYTECODE = TemporaryDirectory()
_ENVIRONMENT = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": _BYTECODE.name}


class Cost(NamedTuple):
    cpu_s: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.cpu_s:.2f} s, {self.peak_mb:.0f} MB"


def write_config(folder: Path, ports: Sequence[int], extra: str = "") -> Path:
    """One chamber of nine channels for each port, named c0, c1 and so on."""
    channels = "".join(
        f'{name} = {{ device = "plc", address = {address}, type = "int16", scale = 0.01 }}\n'
        for address, name in enumerate(plant.CHANNELS)
        if name in CHANNELS
    )
    chambers = "".join(
        f'[[chamber]]\nname = "c{number}"\nstandard = "en717-1"\n'
        f'devices.plc.url = "modbus-tcp://127.0.0.1:{port}"\n[chamber.channels]\n{channels}{extra}'
        for number, port in enumerate(ports)
    )
    folder.mkdir(exist_ok=True)
    path = folder / "chamber.toml"
    path.write_text(f"web.port = 0\n{chambers}")
    return path


def healthy_rows(count: int, period: int, end: int) -> Series:
    """A simulated day, repeated as often as it takes."""
    day = record_minutes(make_plant("test-28d", SEED), 1440)
    values = np.column_stack([day[name] for name in CHANNELS]).round(2)
    times = end // 60 * 60 - period * np.arange(count)[::-1]
    return Series(times, CHANNELS, np.resize(values, (count, len(CHANNELS))))


def cost_of(*words: object, program: str = CHAMBER, checkout: Path = HERE, typed: str = "") -> Cost:
    """From start to exit, with the code in `checkout`."""
    command = [sys.executable, "-c", f"{_TELL_PEAK}\n{program}", *map(str, words)]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(
        command,
        cwd=checkout,
        env=_ENVIRONMENT,
        input=typed,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    if done.returncode or not (peak := re.search(r"VmHWM:\s*(\d+)", done.stderr)):
        raise RuntimeError(done.stderr)
    return Cost(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, int(peak[1]) * 1.024e-3)


def megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*")) / 1e6


@contextmanager
def running_daemon(config: Path, checkout: Path = HERE) -> Iterator[tuple[psutil.Process, str]]:
    """The process and its page's address."""
    log, command = config.with_suffix(".log"), [sys.executable, "-c", CHAMBER, "run", str(config)]
    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=checkout, env=_ENVIRONMENT, stderr=output) as daemon,
    ):
        try:
            while not (address := re.search(r"Status page: (\S+)", log.read_text())):
                if daemon.poll() is not None:
                    raise RuntimeError(log.read_text())
                time.sleep(0.1)
            yield psutil.Process(daemon.pid), address[1].rstrip("/")
        finally:
            daemon.terminate()

"""Configurations, histories and processes that the scale benchmarks share."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil

from chamber.series import Series
from simulators.plant import CHANNELS
from simulators.recording import record_minutes
from simulators.scenarios import make_plant

CHAMBER = str(Path(sys.executable).with_name("chamber"))
SEED = 9001  # not used in development


def write_config(folder: Path, ports: Sequence[int]) -> Path:
    """One chamber of twelve channels for each port, named c0, c1 and so on."""
    channels = "".join(
        f'{name} = {{ device = "plc", address = {address}, type = "int16", scale = 0.01 }}\n'
        for address, name in enumerate(CHANNELS)
    )
    chambers = "".join(
        f'[[chamber]]\nname = "c{number}"\nstandard = "en717-1"\n'
        f'devices.plc.url = "modbus-tcp://127.0.0.1:{port}"\n[chamber.channels]\n{channels}'
        for number, port in enumerate(ports)
    )
    path = folder / "chamber.toml"
    path.write_text(f"web.port = 0\n{chambers}")
    return path


def healthy_rows(count: int, period: int, end: int) -> Series:
    """A simulated day, repeated as often as it takes."""
    day = record_minutes(make_plant("test-28d", SEED), 1440)
    values = np.column_stack([day[name] for name in CHANNELS]).round(2)
    times = end // 60 * 60 - period * np.arange(count)[::-1]
    return Series(times, tuple(CHANNELS), np.resize(values, (count, len(CHANNELS))))


@contextmanager
def running_daemon(config: Path) -> Iterator[tuple[psutil.Process, str]]:
    """The process and its page's address."""
    log = config.with_suffix(".log")
    with log.open("w") as output, subprocess.Popen([CHAMBER, "run", config], stderr=output) as daemon:
        try:
            while not (address := re.search(r"Status page: (\S+)", log.read_text())):
                if daemon.poll() is not None:
                    raise RuntimeError(log.read_text())
                time.sleep(0.1)
            yield psutil.Process(daemon.pid), address[1].rstrip("/")
        finally:
            daemon.terminate()

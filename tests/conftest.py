import gc
import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run in parallel processes, whose numerical libraries would otherwise fight for the cores.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
# Otherwise each process that a test starts would compile the whole source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# Each commit to a store waits for the disk, and no test cuts the power. So temporary folders are in memory.
if Path("/dev/shm").is_dir() and shutil.disk_usage("/dev/shm").free > 2e9:
    os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", "/dev/shm")
# Imports make millions of objects and no garbage.
gc.set_threshold(50_000)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

pytest_plugins = ["tests.servers", "tests.influx_server"]

# These tests mostly wait on real time. They begin first, so that others can compute meanwhile.
WAITING = (
    "tests/hil/",
    "tests/chamber/web/test_with_the_daemon.py",
    "tests/deploy/",
    "tests/docs/",
    "tests/chamber/devices/",
)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Use two workers more than there are cores, since about two are waiting at any time."""
    return os.cpu_count() + 2


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: [not item.nodeid.startswith(path) for path in WAITING])
    gc.freeze()  # what has been imported need never be swept again


@pytest.fixture(scope="session")
def real_data():
    """The folder of real logs and prices, which the project may not redistribute."""
    folder = os.environ.get("CHAMBER_REAL_DATA")
    if not folder:
        pytest.skip("set CHAMBER_REAL_DATA to a folder of real logs and prices (see docs/development.md)")
    return Path(folder)

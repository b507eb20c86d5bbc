"""A whole test at 1 Hz in lockstep, and then its report: python -m benchmarks.scale.endurance [DAYS]"""

import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import psutil

from benchmarks.scale.setting import CHAMBER, SEED, write_config
from chamber import lockstep
from chamber.config.load import load_config
from chamber.records import Alarm
from chamber.runtime.worker import start_worker
from chamber.storage.runs import start_run, stop_run
from chamber.storage.store import Store
from simulators.scenarios import make_plant

DAY_S = 86400


def main(days: int = 28) -> None:
    with TemporaryDirectory() as folder, Store.create(Path(folder, "data")) as store:
        config = write_config(Path(folder), [502])
        chamber = load_config(config).chamber("c0")
        assert chamber.target is not None
        start_run(store, "c0", lockstep.FIRST_START, "boards", "benchmark", chamber.standard, chamber.target)
        training_s, memory_mb = [], {}

        def train_in_a_worker(*arguments: object) -> None:
            """As the daemon does, so that neither its time nor its memory is counted here."""
            now, start = store.last_second() or 0, time.perf_counter()
            start_worker(store.data_dir, chamber, now).communicate()
            training_s.append(time.perf_counter() - start)
            memory_mb[(now - lockstep.FIRST_START) // DAY_S] = psutil.Process().memory_info().rss / 1e6

        start, cpu = time.perf_counter(), time.process_time()
        with patch.object(lockstep, "retrain", train_in_a_worker):
            lockstep.run(config, {"c0": make_plant("test-28d", SEED)}, minutes=days * 1440)
        wall, cpu = time.perf_counter() - start - sum(training_s), time.process_time() - cpu
        stop_run(store, "c0", lockstep.FIRST_START + days * DAY_S)
        store.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        size = sum(file.stat().st_size for file in store.data_dir.rglob("*"))

        print(f"{days} days in {wall:.0f} s ({cpu:.0f} s of CPU): {days * DAY_S / wall:,.0f}× real time")
        print(f"{len(training_s)} trainings besides, {max(training_s):.1f} s at most")
        print("Memory by day, MB:", ", ".join(f"{day}: {mb:.0f}" for day, mb in memory_mb.items()))
        print(f"Disk: {size / days / 1e6:.1f} MB a day")
        print("Alarms:", [alarm.kind for alarm in store.records(Alarm, "c0") if alarm.state == "active"])
        start = time.perf_counter()
        command = [CHAMBER, "report", config, "--json", "--out", Path(folder, "report.html")]
        verdict = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)["verdict"]
        print(f"Report: {verdict}, made in {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

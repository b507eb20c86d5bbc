"""Commands and the page on a day, a month and a year of record: python -m benchmarks.scale.commands"""

import socket
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

import pandas as pd
from rich.console import Console
from rich.table import Table

from benchmarks.scale.setting import CHAMBER, healthy_rows, running_daemon, write_config
from chamber.config.load import load_config
from chamber.records import Score, Second
from chamber.storage.recorder import record_now
from chamber.storage.runs import start_run, stop_run
from chamber.storage.store import Store

SPANS = {"Day": 1, "Month": 30, "Year": 365}
SECONDS_KEPT_DAYS = 30


def seconds_taken(work: Callable[[], object], repeats: int = 1) -> float:
    return min(timeit.repeat(work, number=1, repeat=repeats))


def command_seconds(*words: object, program: str = CHAMBER, repeats: int = 1) -> float:
    command = [program, *map(str, words)]
    return seconds_taken(lambda: subprocess.run(command, capture_output=True, check=True), repeats)


def add_what_a_daemon_would_have(config: Path, days: int, end: int) -> None:
    """Seconds, scores and a test run, beside the imported minutes."""
    chamber = load_config(config).chamber("c0")
    assert chamber.target is not None
    with Store.open(config.with_name("data")) as store:
        for day in range(days, 0, -1):
            start = end - day * 86400
            targets = range(start + 60, start + 86401, 60)
            record_now(
                store, "c0", [Score(at - 1200, at, "model", 45, 44.8, 45.2, 45, 45.1) for at in targets]
            )
            if day <= SECONDS_KEPT_DAYS:
                rows = healthy_rows(86400, 1, start + 86400)
                pairs = zip(rows.times.tolist(), rows.values.tolist(), strict=True)
                record_now(store, "c0", [Second(at, rows.channels, values) for at, values in pairs])
        start_run(store, "c0", end - days * 86400, "boards", "benchmark", chamber.standard, chamber.target)
        stop_run(store, "c0", end)
        store.save_state("c0", "engine", {"minute": end})


def measure(folder: Path, days: int) -> dict[str, float]:
    end = int(time.time()) // 60 * 60
    config, log, out = write_config(folder, [502]), folder / "log.csv", folder / "out.csv"
    rows = healthy_rows(days * 1440, 60, end)
    frame = pd.DataFrame(rows.values, pd.to_datetime(rows.times, unit="s", utc=True), list(rows.channels))
    taken = {"Peer: pandas writes the minutes": seconds_taken(lambda: frame.to_csv(log, index_label="time"))}
    taken["import"] = command_seconds("import", config, log)
    add_what_a_daemon_would_have(config, days, end)
    taken["export minutes"] = command_seconds("export", config, "--out", out)
    taken["export seconds (30 days at most)"] = command_seconds(
        "export", config, "--every", "second", "--out", out
    )
    taken["report on a run"] = command_seconds("report", config, "--out", folder / "run.html")
    taken["report on a log"] = command_seconds(
        "report", log, "--standard", "en717-1", "--out", folder / "log.html"
    )
    taken["train"] = command_seconds("train", config)
    with socket.create_server(("127.0.0.1", 0)) as silent_device:
        write_config(folder, [silent_device.getsockname()[1]])
        with running_daemon(config) as (_, url):
            time.sleep(3)
            taken["status"] = command_seconds("status", config, repeats=3)
            taken["page"] = seconds_taken(lambda: urlopen(url).read(), repeats=5)
    return taken


def main() -> None:
    for program in ("chamber", "chamber-sim", "futures"):
        path = str(Path(sys.executable).with_name(program))
        print(f"{program} --help: {command_seconds('--help', program=path, repeats=5):.2f} s")
    columns = []
    for days in SPANS.values():
        with TemporaryDirectory() as folder:
            columns.append(measure(Path(folder), days))
    table = Table("Seconds, start-up included", *SPANS, box=None)
    for work in columns[0]:
        table.add_row(work, *(f"{column[work]:.3f}" for column in columns))
    Console().print(table)


if __name__ == "__main__":
    main()

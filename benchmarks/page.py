"""The page's answers from a live daemon, and the ticks that they cost: python -m benchmarks.page [CHAMBERS]

One chamber has a year of minutes on twelve channels, and a 28-day test with a write in each minute.
"""

import json
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, build_opener

import numpy as np
import plotly.graph_objects as go

from benchmarks.scale.polling import serve_chambers
from benchmarks.scale.setting import healthy_rows, running_daemon, write_config
from chamber.config.standards import find_standard
from chamber.minutes import downsample
from chamber.records import Alarm, Command, Score, WriteResult
from chamber.runtime.retraining import note_attempt
from chamber.storage.imports import add_history
from chamber.storage.recorder import Recorder
from chamber.storage.runs import add_note, start_run
from chamber.storage.store import Store

DAY_S, NAME = 86400, "c0"
SPANS = {"1 day": 24, "28 days": 28 * 24, "a year": 365 * 24}
LOAD_S = 70  # takes in the end of a minute, when the daemon has most to do


def fill(store: Store, now: int) -> None:
    add_history(store, NAME, downsample(healthy_rows(365 * 1440, 60, now)), "the simulator", now)
    note_attempt(store, NAME, now)
    started, recorder = now - 28 * DAY_S, Recorder(store)
    run = start_run(store, NAME, started, "MDF", "Li", "en717-1", find_standard("en717-1"))
    for day in range(started, now, DAY_S):
        add_note(store, run.id, day, "Impingers changed", "Li")
        commands = [
            Command(at, "dew_tank_setpoint", 10.5, 10.4, "control") for at in range(day, day + DAY_S, 60)
        ]
        recorder.add(NAME, [WriteResult(each.time, each, 10.5) for each in commands])
        assert recorder.flush()
    for at in range(now - 365 * DAY_S, now, DAY_S // 2):
        raised = Alarm(at, "link_lost", "plc", "active", at, reason="general")
        recorder.add(NAME, [raised, Alarm(at + 600, "link_lost", "plc", "cleared", at, reason="general")])
    recorder.add(
        NAME, [Score(at - 1200, at, "model", 45, 44, 46, 45, 45) for at in range(now - DAY_S, now, 60)]
    )
    assert recorder.flush()


def get(url: str) -> bytes:
    with build_opener(ProxyHandler({})).open(url) as answer:
        return bytes(answer.read())


def median_ms(work: Callable[[], object], repeats: int = 9) -> float:
    def once() -> float:
        began = time.perf_counter()
        work()
        return 1000 * (time.perf_counter() - began)

    return statistics.median(once() for _ in range(repeats))


def plain_plotly(store: Store, hours: int) -> None:
    """The peer: the same nine channels' means from the same store, unthinned, with no marks or limits."""
    minutes = store.minutes(NAME, int(time.time()) - 3600 * hours)
    times = minutes.times.astype("datetime64[s]")
    go.Figure([go.Scatter(x=times, y=column) for column in minutes.mean.T[:9]]).to_json()


def time_requests(url: str, store: Store) -> None:
    print(f"{'Median of 9, in ms':24}" + "".join(f"{name:>10}" for name in SPANS))
    rows: dict[str, Callable[[int], object]] = {
        "chart": lambda hours: get(f"{url}/chart?chamber={NAME}&hours={hours}"),
        "API": lambda hours: get(f"{url}/api/chambers/{NAME}?hours={hours}"),
        "plain Plotly": partial(plain_plotly, store),
    }
    for name, work in rows.items():
        print(
            f"  {name:22}" + "".join(f"{median_ms(partial(work, hours)):10.0f}" for hours in SPANS.values())
        )
    for path in (
        "?chamber=c0",
        "?chamber=c0&view=alarms",
        "report?run=1",
        "history.csv?chamber=c0&hours=672",
    ):
        print(f"  /{path}: {median_ms(partial(get, f'{url}/{path}'), 5):.0f} ms", flush=True)


def count_lost_ticks(url: str, store: Store, chambers: int) -> None:
    year = f"chamber={NAME}&hours={SPANS['a year']}"
    paths = (
        f"chart?{year}",
        f"history.csv?{year}",
        f"api/chambers/{NAME}?{year}",
        "report?run=1",
        "",
        "?chamber=c0",
    )
    start = int(time.time())

    def ask(path: str) -> int:
        count = 0
        while time.time() < start + LOAD_S:
            count += bool(get(f"{url}/{path}"))
        return count

    with ThreadPoolExecutor(len(paths)) as clients:
        requests = sum(clients.map(ask, paths))
    time.sleep(2)
    stored = (store.seconds(f"c{number}", start, start + LOAD_S).values[:, 0] for number in range(chambers))
    readings, missed = (
        sum(np.isfinite(each).sum() for each in stored),
        json.loads(get(f"{url}/health"))["health"],
    )
    print(
        f"{len(paths)} clients asking without pause for {LOAD_S} s, {requests} requests: "
        f"{missed['missed_ticks']} ticks missed, {readings} of {chambers * LOAD_S} readings stored"
    )


def main(chambers: int = 1) -> None:
    ports_in, ports_out = multiprocessing.Pipe(duplex=False)
    multiprocessing.Process(target=serve_chambers, args=(chambers, ports_out), daemon=True).start()
    with TemporaryDirectory() as folder, Store.create(Path(folder, "data")) as store:
        config = write_config(Path(folder), ports_in.recv())
        fill(store, int(time.time()))
        with running_daemon(config) as (daemon, url):
            time.sleep(10)
            time_requests(url, store)
            count_lost_ticks(url, store, chambers)
            print(f"The daemon then held {daemon.memory_info().rss / 1e6:.0f} MB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

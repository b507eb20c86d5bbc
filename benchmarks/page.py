"""The cost of the page's views and actions, and the polls that they cost: python -m benchmarks.page"""

import json
import multiprocessing
import re
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

import numpy as np
import plotly.graph_objects as go

from benchmarks.scale.commands import add_samplings
from benchmarks.scale.long_record import repeated
from benchmarks.scale.polling import serve_chambers
from benchmarks.scale.setting import CONTROL, LOCKSTEP, cost_of, healthy_rows, running_daemon, write_config
from chamber.board import Board
from chamber.config.load import load_config
from chamber.config.standards import find_standard
from chamber.lockstep import FIRST_START
from chamber.minutes import downsample
from chamber.runtime.retraining import note_attempt
from chamber.storage.blocks import DAY_S
from chamber.storage.imports import add_history
from chamber.storage.runs import list_runs, start_run
from chamber.storage.store import Store
from chamber.storage.trail import record_time
from chamber.storage.users import add_user, set_approver
from chamber.views.report_issued import issued_reports
from chamber.web.server import WebServer

NAME, PASSWORD = "c0", "a password for the benchmark"
# The days of the record, and of each of its tests.
RECORDS = {"28 days": (28, 28), "280 days, ten tests": (280, 28), "One test of 280 days": (280, 280)}
LABS = 10, 100  # chambers, each on the third day of a test
POLLED_CHAMBERS = 50
LOAD_S = 70  # takes in the end of a minute, when the daemon has most to do


class Client:
    def __init__(self, url: str) -> None:
        self._url, self._token = url.rstrip("/"), ""
        self._opener = build_opener(ProxyHandler({}), HTTPCookieProcessor())

    def get(self, path: str) -> bytes:
        with self._opener.open(f"{self._url}/{path}") as answer:
            return bytes(answer.read())

    def post(self, path: str, **fields: object) -> None:
        request = Request(f"{self._url}/{path}", urlencode(fields).encode(), {"X-Chamber-Token": self._token})
        with self._opener.open(request) as answer:
            answer.read()

    def sign_in(self) -> None:
        self.post("sign-in", name="Li", password=PASSWORD)
        (self._token,) = re.findall('data-token="(.+?)"', self.get("").decode())


@contextmanager
def served(path: Path) -> Iterator[tuple[Client, Store]]:
    """Serve the page of a record from this process, at the moment at which the record ends."""
    config = load_config(path)
    with Store.open(config.data_dir) as store:
        add_user(store, "Li", PASSWORD, "root")
        set_approver(store, "Li", True, "root")
        statuses = {each.name: status for each in config.chambers if (status := store.status(each.name))}
        server = WebServer(config, Board(partial(int, record_time(store)), statuses))
        server.start()
        try:
            yield Client(server.url), store
        finally:
            server.stop()


def cpu_ms(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return 1000 * (time.process_time() - began)


def first_and_later(work: Callable[[], object]) -> str:
    """Time the first call, and then the median of five more. Slow work is repeated only once."""
    first = cpu_ms(work)
    return f"{first:.0f}, {statistics.median(cpu_ms(work) for _ in range(5 if first < 1000 else 1)):.0f}"


def plain_plotly(store: Store, days: int) -> None:
    """Draw the same channels' means with Plotly's own classes, unthinned and with no marks or limits."""
    minutes = store.minutes(NAME, record_time(store) - days * DAY_S)
    times = minutes.times.astype("datetime64[s]")
    go.Figure([go.Scatter(x=times, y=column) for column in minutes.mean.T]).to_json()


def time_views(client: Client, store: Store, days: int) -> dict[str, str]:
    paths = {
        "Now": "",
        "Alarms": "?view=alarms",
        "Tests": "?view=tests",
        "Probes": "?view=sensors",
        "Audit trail": "?view=trail",
        "Chart of 2 hours": "chart?hours=2",
        "Chart of a day": "chart?hours=24",
        "Chart of the whole record": f"chart?hours={24 * days}",
        "API, the whole record": f"api/chambers/{NAME}?hours={24 * days}",
        "CSV, the whole record": f"history.csv?hours={24 * days}",
        "Preview of the report": f"report?run={list_runs(store)[-1].id}",
    }
    costs = {title: first_and_later(partial(client.get, path)) for title, path in paths.items()}
    costs["Plain Plotly, a day"] = first_and_later(partial(plain_plotly, store, 1))
    costs["Plain Plotly, the whole record"] = first_and_later(partial(plain_plotly, store, days))
    return costs


def time_actions(client: Client, store: Store) -> dict[str, str]:
    """Time each action, and then the refresh of the Tests tab that follows it."""
    run, costs = list_runs(store)[-1].id, {}
    client.sign_in()

    def act(name: str, **fields: object) -> None:
        action = cpu_ms(partial(client.post, f"do/{name}", **fields))
        costs[name] = f"{action:.0f}, {cpu_ms(partial(client.get, '?view=tests')):.0f}"

    act("note", note="Impingers changed")
    act("start-sampling")
    act("end-sampling")
    act("result", value=0.05)
    act("event", event="door", minutes=5)
    act("check", channel="chamber_rh", reference=45)
    act("stop", run=run, confirmed="on")
    certificate = {"serial": "S1", "certificate": "K1", "date": "2026-01-01", "due": "2027-01-01"}
    act("calibrate", channel="chamber_rh", correction=0.1, uncertainty=1, **certificate)
    act("report", run=run)
    issued = issued_reports(store)[-1]
    act("approve", number=issued.number, **{f"decision.{n}": "Yes" for n in range(len(issued.deviations))})
    act("start", sample="MDF", loading="on")
    return costs


def print_table(title: str, columns: dict[str, dict[str, str]]) -> None:
    print(f"\n| {title} | {' | '.join(columns)} |")
    for row in next(iter(columns.values())):
        print(f"| {row} | {' | '.join(column[row] for column in columns.values())} |", flush=True)


def time_the_page(folder: Path) -> None:
    original, views, actions, labs = write_config(folder / "original", [502], CONTROL), {}, {}, {}
    cost_of(original, 1440, FIRST_START, program=LOCKSTEP)
    for title, (days, test_days) in RECORDS.items():
        path = repeated(original.with_name("data"), folder / title, 1, days, test_days)
        with served(path) as (client, store):
            add_samplings(store, test_days)
            views[title], actions[title] = time_views(client, store, days), time_actions(client, store)
    print_table("View: the first and later answers, in ms of CPU time", views)
    print_table("Action, and the refresh after it", actions)
    for count in LABS:
        with served(repeated(original.with_name("data"), folder / str(count), count, 3)) as (client, _):
            paths = {"All chambers": "", "One chamber": f"?chamber={NAME}", "API": "api/chambers"}
            labs[f"{count} chambers"] = {
                title: first_and_later(partial(client.get, path)) for title, path in paths.items()
            }
    print_table("View", labs)


def count_lost_polls(url: str, store: Store) -> None:
    year, start = f"chamber={NAME}&hours={365 * 24}", int(time.time())
    heavy = f"chart?{year}", f"history.csv?{year}", f"api/chambers/{NAME}?{year}", "report?run=1"
    paths = *heavy, "", f"?chamber={NAME}"

    def ask(path: str) -> int:
        client, count = Client(url), 0
        while time.time() < start + LOAD_S:
            client.get(path)
            count += 1
        return count

    with ThreadPoolExecutor(len(paths)) as clients:
        requests = sum(clients.map(ask, paths))
    time.sleep(2)
    seconds = (store.seconds(f"c{number}", start, start + LOAD_S) for number in range(POLLED_CHAMBERS))
    readings = sum(np.count_nonzero(np.isfinite(each.column("chamber_rh"))) for each in seconds)
    missed = json.loads(Client(url).get("health"))["health"]["missed_ticks"]
    print(
        f"\n{len(paths)} clients asked without pause for {LOAD_S} s, and got {requests} answers. "
        f"{missed} ticks were missed, and {readings} of {POLLED_CHAMBERS * LOAD_S} readings were stored."
    )


def load_a_live_daemon(folder: Path) -> None:
    """Ask for the heaviest views while the daemon polls. One chamber has a year of minutes, and a test."""
    ports_in, ports_out = multiprocessing.Pipe(duplex=False)
    multiprocessing.Process(target=serve_chambers, args=(POLLED_CHAMBERS, ports_out), daemon=True).start()
    config, now = write_config(folder, ports_in.recv()), int(time.time())
    with Store.create(folder / "data") as store:
        add_history(store, NAME, downsample(healthy_rows(365 * 1440, 60, now)), "the simulator", now)
        note_attempt(store, NAME, now)
        start_run(store, NAME, now - 28 * DAY_S, "MDF", "Li", "en717-1", find_standard("en717-1"))
        with running_daemon(config) as (daemon, url):
            time.sleep(10)
            count_lost_polls(url, store)
            print(f"The daemon then held {daemon.memory_info().rss / 1e6:.0f} MB.")


def main() -> None:
    for part in time_the_page, load_a_live_daemon:
        with TemporaryDirectory() as folder:
            part(Path(folder))


if __name__ == "__main__":
    main()

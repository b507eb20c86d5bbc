"""The live daemon's CPU, memory, missed ticks and loss at a kill, beside an earlier release's.

python -m benchmarks.scale.polling ITS_CHECKOUT [CHAMBERS...]
"""

import asyncio
import multiprocessing
import socket
import sys
import time
from contextlib import AsyncExitStack, ExitStack
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from benchmarks.scale.setting import HERE, SEED, cost_of, running_daemon, write_config
from chamber.storage.store import Store
from simulators import modbus
from simulators.scenarios import make_plant
from simulators.serving import Server

WARM_UP_S, WATCHED_S = 70, 120
# Run by each release's own code.
GIVE_EACH_A_MODEL = """
import subprocess, sys, time
from benchmarks.scale.setting import healthy_rows
from chamber.config.load import load_config
from chamber.runtime.retraining import note_attempt
from chamber.storage.models import current_versions, promote
from chamber.storage.store import Store
try:
    from chamber.storage.imports import add_history, minutes_of_log
except ImportError:  # before 0.3.0
    from chamber.storage.history import add_history, minutes_of_log

config, now = load_config(sys.argv[1]), int(time.time())
history = minutes_of_log(healthy_rows(2880, 60, now))
with Store.create(config.data_dir) as store:
    for chamber in config.chambers:
        add_history(store, chamber.name, history, "the simulator", now)
        note_attempt(store, chamber.name, now)
    train = ["-c", "from chamber.cli.main import main; main()", "train", sys.argv[1], "--chamber", "c0"]
    subprocess.run([sys.executable, *train], check=True)
    for chamber in config.chambers[1:]:
        promote(store, chamber.name, now, current_versions(store)["c0"].file, "", (None, None))
"""


def serve_chambers(count: int, ports_out: Connection) -> None:
    async def forever() -> None:
        async with AsyncExitStack() as stack:
            plants = (make_plant("test-28d", SEED + number) for number in range(count))
            servers = [await stack.enter_async_context(Server(each)) for each in plants]
            ports_out.send([await modbus.on_tcp(server, 0) for server in servers])
            await asyncio.Event().wait()

    asyncio.run(forever())


def cpu_s(process: psutil.Process) -> float:
    times = process.cpu_times()
    return float(times.user + times.system)


def measure(checkouts: dict[str, Path], ports: list[int], hung: int) -> None:
    """The daemons run at the same time, against the same chambers."""
    with TemporaryDirectory() as folder, ExitStack() as stack:
        # A listener that never accepts still completes the handshake, and then says nothing.
        silent = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(hung)]
        every_port = ports + [each.getsockname()[1] for each in silent]
        configs = {name: write_config(Path(folder, name), every_port) for name in checkouts}
        for name, checkout in checkouts.items():
            cost_of(configs[name], program=GIVE_EACH_A_MODEL, checkout=checkout)
        daemons, starting, warming = {}, {}, {}
        for name, checkout in checkouts.items():
            daemons[name], _ = stack.enter_context(running_daemon(configs[name], checkout))
            starting[name] = cpu_s(daemons[name])
            time.sleep(WARM_UP_S)
            warming[name] = cpu_s(daemons[name]) - starting[name]
        start, before = int(time.time()), {name: cpu_s(each) for name, each in daemons.items()}
        time.sleep(WATCHED_S)
        used = {name: cpu_s(each) - before[name] for name, each in daemons.items()}
        memory = {name: each.memory_info().rss / 1e6 for name, each in daemons.items()}
        time.sleep(5)
        killed = time.time()
        for daemon in daemons.values():
            daemon.kill()
        print(f"{len(every_port)} chambers, {hung} of them hung")
        for name, config in configs.items():
            with Store.open(config.with_name("data")) as store:
                seconds = (store.seconds(f"c{each}", start, start + WATCHED_S) for each in range(len(ports)))
                read, owed = (
                    sum(np.isfinite(each.values[:, :1]).sum() for each in seconds),
                    len(ports) * WATCHED_S,
                )
                print(
                    f"  {name}: {used[name] / WATCHED_S:.2%} of a core, {memory[name]:.0f} MB, "
                    f"{owed - read} of {owed} polls missed, {starting[name]:.1f} s of CPU to start, "
                    f"{warming[name] / WARM_UP_S:.2%} of a core in the next {WARM_UP_S} s; "
                    f"the record ends {killed - (store.last_second() or 0):.1f} s before a kill -9",
                    flush=True,
                )


def main(earlier: Path, counts: list[int]) -> None:
    for count in counts:
        ports_in, ports_out = multiprocessing.Pipe(duplex=False)
        chambers = multiprocessing.Process(
            target=serve_chambers, args=(count - count // 10, ports_out), daemon=True
        )
        chambers.start()
        measure({"now": HERE, "earlier": earlier}, ports_in.recv(), count // 10)
        chambers.kill()


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), list(map(int, sys.argv[2:])) or [1, 100, 500])

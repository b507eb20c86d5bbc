"""Runs the real daemon against the simulator over loopback Modbus, and shows what it does."""

import asyncio
import logging
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.live import Live

from chamber import daemon
from chamber.board import Board
from chamber.config.load import load_config
from chamber.demo import screen, story
from chamber.records import Alarm, Score
from chamber.storage.store import FOREVER, Store
from chamber.views.report_formats import report_summary
from simulators import modbus
from simulators.plant import Plant
from simulators.serving import Server

REFRESH_S = 0.2
LEAD_S = 300  # an accelerated daemon goes on from its record, so the time spent preparing is no downtime


class _DaemonClock:
    """The simulator keeps the daemon's time. A slow computer then slows both, and no reading is missed."""

    _board: Board | None = None

    def follow(self, board: Board) -> None:
        self._board, self._started = board, board.now()

    def elapsed_s(self) -> int:
        return self._board.now() - self._started if self._board else 0


def play(minutes: int | None, speed: float, port: int, seed: int) -> None:
    # Alarms are on the screen already.
    logging.getLogger("chamber").setLevel(logging.ERROR)
    with TemporaryDirectory(prefix="chamber-demo-") as name:
        folder = Path(name)
        plant = story.make_chamber(seed)
        print("Simulating yesterday and its test, and training a model...", file=sys.stderr)
        config = story.write_config(folder, 502, port, speed)  # lockstep opens no port
        now = int(time.time()) + (LEAD_S if speed > 1 else 0)
        summary = report_summary(story.record_yesterday(config, folder / "data", plant, now), "en")
        asyncio.run(_play_live(folder, plant, minutes, speed, port, summary))


async def _play_live(
    folder: Path, plant: Plant, minutes: int | None, speed: float, port: int, summary: str
) -> None:
    stop, password = asyncio.Event(), story.add_operator(folder / "data")
    watchers, clock = [], _DaemonClock()

    def on_ready(board: Board, url: str) -> None:
        clock.follow(board)
        print(f"Status page: {url}")
        print(f"Sign in as {story.OPERATOR}, with the password {password}")
        print(f"\nA test has just ended. The page has it under Tests.\n{summary}\n")
        print(
            f"A simulated chamber at up to {speed:g}× real time. Its chiller starts to fail after "
            f"{story.FAILS_AFTER_MINUTES} minutes:\n"
            "watch the warning come before the excursion. Ctrl-C stops.",
            flush=True,
        )
        watchers.append(asyncio.create_task(_watch(folder / "data", board, minutes, stop)))

    async with Server(plant, clock=clock.elapsed_s) as server:
        plc_port = await modbus.on_tcp(server, 0)
        config = load_config(story.write_config(folder, plc_port, port, speed))
        await daemon.serve(config, stop, on_ready, may_slow=True)
    await asyncio.gather(*watchers)


async def _watch(data_dir: Path, board: Board, minutes: int | None, stop: asyncio.Event) -> None:
    start = board.now()
    end = start + minutes * 60 if minutes else FOREVER
    scores: list[Score] = []
    alarms: list[Alarm] = []
    try:
        with Store.open(data_dir) as store, Live(auto_refresh=False) as live:
            if not live.console.is_terminal:
                print(screen.HEADINGS)
            is_last = False
            while not is_last:
                await asyncio.sleep(REFRESH_S)
                is_last = stop.is_set() or (store.last_second() or 0) >= end
                new_scores = store.records(Score, story.NAME, scores[-1].target if scores else start, end)
                every = [each for each in store.records(Alarm, story.NAME, start, end) if not each.came_true]
                new_alarms = every[len(alarms) :]
                scores, alarms = scores + new_scores, every
                if live.console.is_terminal:
                    live.update(screen.whole_screen(board.statuses[story.NAME], scores, alarms), refresh=True)
                elif lines := screen.new_lines(new_scores, new_alarms):
                    print(*lines, sep="\n", flush=True)
        print(screen.summary(scores))
    finally:
        stop.set()

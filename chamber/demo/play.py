"""Runs the real daemon against the simulator over loopback Modbus, and shows its forecasts and alarms."""

import asyncio
import logging
import secrets
import sys
import time
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from rich.live import Live
from rich.text import Text

from chamber import daemon
from chamber.board import Board
from chamber.channels import RH, TEMP
from chamber.config.load import load_config
from chamber.demo import story
from chamber.records import Alarm, Prediction, Score, Status
from chamber.storage.store import FOREVER, Store
from chamber.storage.users import add_user
from chamber.views.report_formats import report_summary
from forecasting.metrics import coverage, rmse
from simulators import modbus
from simulators.plant import Plant
from simulators.serving import Server

REFRESH_S = 0.2
LEAD_S = 300  # an accelerated daemon goes on from its record, so the time spent preparing is no downtime
_ROW = "{:>6}{:>10}{:>16}{:>8}{:>8}{:>17}{:>12}"
_HEADINGS = _ROW.format("Due at", "Forecast", "90% interval", "Truth", "Error", "No-change error", "From")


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
    stop, password, clock, watchers = asyncio.Event(), secrets.token_hex(4), _DaemonClock(), []
    with Store.open(folder / "data") as store:
        add_user(store, story.OPERATOR, password, story.OPERATOR)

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
                print(_HEADINGS)
            is_last = False
            while not is_last:
                await asyncio.sleep(REFRESH_S)
                is_last = stop.is_set() or (store.last_second() or 0) >= end
                new_scores = store.records(Score, story.NAME, scores[-1].target if scores else start, end)
                every = [each for each in store.records(Alarm, story.NAME, start, end) if not each.came_true]
                new_alarms = every[len(alarms) :]
                scores, alarms = scores + new_scores, every
                if live.console.is_terminal:
                    live.update(_whole_screen(board.statuses[story.NAME], scores, alarms), refresh=True)
                elif lines := _new_lines(new_scores, new_alarms):
                    print(*lines, sep="\n", flush=True)
        print(_total_score(scores))
    finally:
        stop.set()


def _new_lines(scores: Sequence[Score], alarms: Sequence[Alarm]) -> list[str]:
    """Return a line for each score and alarm, in the order of time, for a file or a pipe."""
    lines = [(each.target, _score_line(each)) for each in scores]
    lines += [(each.time, _alarm_line(each)) for each in alarms]
    return [line for _, line in sorted(lines)]


def _whole_screen(status: Status, scores: Sequence[Score], alarms: Sequence[Alarm]) -> Text:
    """Return the view that a terminal redraws in place."""
    now = f"{status.readings.get(RH, np.nan):.2f} %RH   {status.readings.get(TEMP, np.nan):.2f} °C"
    lines = [(f"\n{_clock(status.time)}   {now}   (held to 45 ±3 %RH, 23 ±0.5 °C)\n\n{_HEADINGS}", "bold")]
    if due := status.forecast:
        lines.append((_ROW.format(*_forecast_cells(due.target, due.rh), "…", "", "", due.basis), "cyan"))
    lines += [(_score_line(each), "") for each in reversed(scores[-10:])]
    lines.append((f"\n{_total_score(scores)}\n", ""))
    lines += [(_alarm_line(each), "green" if each.state == "cleared" else "bold red") for each in alarms[-5:]]
    return Text("\n").join(Text(line, style) for line, style in lines)


def _total_score(scores: Sequence[Score]) -> str:
    if not scores:
        return "No forecast has fallen due yet."
    columns = [(each.actual, each.predicted, each.no_change, each.lower, each.upper) for each in scores]
    actual, predicted, no_change, lower, upper = np.array(columns, dtype=float).T
    return (
        f"{len(scores)} forecasts on simulated data: RMSE {rmse(actual, predicted):.3f} %RH, "
        f"no change {rmse(actual, no_change):.3f} %RH, {coverage(actual, lower, upper):.0%} in the interval."
    )


def _score_line(score: Score) -> str:
    errors = (f"{each - score.actual:+.2f}" for each in (score.predicted, score.no_change))
    return _ROW.format(*_forecast_cells(score.target, score), f"{score.actual:.2f}", *errors, score.basis)


def _forecast_cells(target: int, forecast: Score | Prediction) -> tuple[str, str, str]:
    interval = "" if forecast.lower is None else f"{forecast.lower:.2f} to {forecast.upper:.2f}"
    return _clock(target), f"{forecast.predicted:.2f}", interval


def _alarm_line(alarm: Alarm) -> str:
    return f"{_clock(alarm.time)}  {'Cleared' if alarm.state == 'cleared' else 'ALARM'}: {alarm.message}"


def _clock(time: int) -> str:
    return datetime.fromtimestamp(time).astimezone().strftime("%H:%M")

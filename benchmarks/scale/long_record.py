"""A record of any length and any number of chambers, made by repeating one simulated day."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.scale.setting import CONTROL, write_config
from chamber.config.load import load_config
from chamber.runtime.admission import entries_at_start
from chamber.storage import blocks
from chamber.storage.blocks import DAY_S, ReadingRows
from chamber.storage.chain import Chain, Stream
from chamber.storage.models import current_versions, models_dir, promote
from chamber.storage.packing import MOST_TICKS
from chamber.storage.runs import start_run, stop_run
from chamber.storage.schema import KIND_NAMES, ROUTINE, time_of
from chamber.storage.store import DAEMON, Store
from chamber.storage.trail import add_entry
from forecasting.saving import dump

TEST_DAYS = 28
_TIME = re.compile(r"(?<![\d.])(\d{10})(?![\d.])")


class Day:
    """All that one chamber, and the daemon, recorded in it."""

    def __init__(self, store: Store) -> None:
        self.seconds, self.minutes = store.seconds("c0"), store.minutes("c0")
        self.records = {}
        for chamber in ("c0", DAEMON):
            for kind, name in KIND_NAMES.items():
                if found := store.records(kind, chamber):  # type: ignore[var-annotated]
                    lines = "\n".join(f"{time_of(each)} {dump(each)}" for each in found)
                    self.records[chamber, name] = _TIME.split(lines)

    def repeat(self, chain: Chain, chamber: str, shift: int) -> None:
        if chamber != DAEMON:
            self._repeat_readings(chain, chamber, shift)
        for (owner, kind), pieces in self.records.items():
            if (owner == DAEMON) != (chamber == DAEMON):
                continue
            moved, stream = pieces.copy(), Stream("records", chamber, kind)
            moved[1::2] = [str(int(time) + shift) for time in pieces[1::2]]
            rows = [(chain.next_id(), int(line[:10]), line[11:]) for line in "".join(moved).split("\n")]
            if kind in ROUTINE:
                blocks.add_rows(chain.db, stream, [chain.link(stream, row) for row in rows])
            else:
                for row in rows:
                    chain.insert(stream, row)

    def _repeat_readings(self, chain: Chain, chamber: str, shift: int) -> None:
        seconds, minutes, stream = self.seconds, self.minutes, Stream("minutes", chamber)
        ids = chain.last_tick + 1 + np.arange(len(seconds.times))
        chain.last_tick += len(ids)
        whole = ReadingRows(ids, seconds.times + shift, seconds.channels, seconds.values.T)
        for start in range(0, len(ids), MOST_TICKS):
            blocks.add_seconds(chain, chamber, whole.rows(slice(start, start + MOST_TICKS)))
        ids = np.array([chain.next_id() for _ in minutes.times])
        values = np.hstack([minutes.mean, minutes.low, minutes.high, minutes.count]).T
        rows = blocks.minute_contents(ReadingRows(ids, minutes.times + shift, minutes.channels, values))
        blocks.add_rows(chain.db, stream, [chain.link(stream, row) for row in rows])


def repeated(original: Path, folder: Path, chambers: int, days: int, test_days: int = TEST_DAYS) -> Path:
    """It ends when the day in `original` does, with a test running in each chamber."""
    path = write_config(folder, range(5020, 5020 + chambers), CONTROL)
    config = load_config(path)
    names = [each.name for each in config.chambers]
    with Store.open(original) as source, Store.create(config.data_dir) as store, store.writing() as chain:
        day, start = Day(source), (source.last_second() or 0) - days * DAY_S
        for name, entry in entries_at_start(store, config, config.chambers, "lockstep", start):
            add_entry(store, name, entry.action, entry.by, entry.data, time=start)
        for number in range(days):
            for chamber in config.chambers if number % test_days == 0 else ():
                assert chamber.target is not None
                if number:
                    stop_run(store, chamber.name, None, "Li")
                at = start + number * DAY_S
                start_run(store, chamber.name, at, f"board {number}", "Li", chamber.standard, chamber.target)
            for name in (DAEMON, *names):
                day.repeat(chain, name, (number + 1 - days) * DAY_S)
        _copy_state(source, store, names)
    return path


def _copy_state(source: Store, store: Store, names: Sequence[str]) -> None:
    shutil.copytree(models_dir(source.data_dir), models_dir(store.data_dir))
    model = current_versions(source)["c0"]
    states = source.db.execute("SELECT name, body FROM state WHERE chamber = 'c0'").fetchall()
    with store.writing() as chain:
        for chamber in names:
            promote(store, chamber, model.trained, model.file, "", (model.rmse, model.no_change_rmse))
            for name, body in states:
                chain.put(Stream("state", chamber, name), body)

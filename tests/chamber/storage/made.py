"""Small stores with a row of every kind, and ways to spoil them."""

import sqlite3
from contextlib import closing
from unittest.mock import patch

import numpy as np

from chamber.minutes import downsample, each_minute
from chamber.records import Alarm, Event, Health, Minute, Request, Score, Second
from chamber.series import Series
from chamber.storage.imports import add_history
from chamber.storage.models import promote
from chamber.storage.packing import Packer
from chamber.storage.recorder import Recorder
from chamber.storage.store import DAEMON, Store
from chamber.storage.trail import add_entry

START = 1_767_225_600
CHANNELS = ("chamber_rh", "chamber_temp")
NAMES = ("hall-a", "hall-b")
PAGE = 4096


def readings(first, last, seed=0):
    times = np.arange(first + 1, last + 1)
    noise = np.random.default_rng([seed, first]).normal(0, 0.1, (len(times), 2))
    return Series(times, CHANNELS, (noise + np.array([45, 23])).round(2))


@patch("chamber.storage.packing.MOST_MINUTES", 60)  # so that a short record has a block of each kind
def record(store, first, minutes, names=NAMES, seed=0, packs=True):
    """As a daemon would, packing as it goes."""
    recorder, packer, last = Recorder(store), Packer(store), first + 60 * minutes
    for start in range(first, last, 300):
        end = min(start + 300, last)
        for place, name in enumerate(names):
            series = readings(start, end, seed + place)
            rows = zip(series.times.tolist(), series.values.tolist(), strict=True)
            recorder.add(name, [Second(time, CHANNELS, values) for time, values in rows])
            for minute in each_minute(downsample(series)):
                time = minute.time
                recorder.add(
                    name, [minute, Score(time - 1200, time, "model", 45.1, None, None, 45.0, minute.mean[0])]
                )
            recorder.add(name, [], engine={"minute": end})
            if end % 1200 == 0:
                recorder.add(name, [Alarm(end, "fault", "dew_tank", "active", end), Event(end, "note", "门")])
        recorder.add(
            DAEMON, [Health(time + 60, first, 0, 1000.0, None, 0, 0) for time in range(start, end, 60)]
        )
        assert recorder.flush()
        if packs:
            packer.work(end, 60)


def make_store(data_dir, minutes=70):
    with Store.create(data_dir) as store:
        add_history(store, "hall-a", downsample(readings(START - 600, START)), "old.csv", START, "Li")
        record(store, START, minutes)
        for number in range(3):
            store.request("hall-a", Request("acknowledge", by=f"Li {number}"))
            add_entry(store, "hall-a", "remark", "Li", {"text": f"Note {number}"}, time=START + number)
            promote(store, "hall-a", START + number, f"{number}.json", "accepted", (0.1, 0.2))


def comparable(fed):
    """Return the feed's rows in a form that compares exactly, although they hold arrays and NaN."""

    def plain(record):
        if isinstance(record, Minute):
            return (
                record.time,
                record.channels,
                np.stack([record.mean, record.low, record.high, record.count]).tobytes(),
            )
        return repr(record)

    return [(row_id, chamber, plain(record)) for row_id, chamber, record in fed]


def sql(data_dir, statement, *values):
    with closing(sqlite3.connect(data_dir / "chamber.db")) as db, db:
        return db.execute(statement, values).fetchall()


def overwrite_page(data_dir, number, filling=b"\xa5"):
    with (data_dir / "chamber.db").open("r+b") as file:
        file.seek((number - 1) * PAGE)
        file.write(filling * PAGE)


def root_page(data_dir, table):
    return sql(data_dir, "SELECT rootpage FROM sqlite_master WHERE name = ?", table)[0][0]

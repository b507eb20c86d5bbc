"""Adds minutes from a log to the store, marked as imported, and withdraws them again."""

from time import sleep

import numpy as np

from chamber.conformity.series import extreme_columns
from chamber.minutes import downsample
from chamber.series import Minutes, Series
from chamber.storage import blocks
from chamber.storage.blocks import DOUBLE
from chamber.storage.chain import Stream
from chamber.storage.folder import daemon_is_running
from chamber.storage.store import Store
from chamber.storage.trail import Entry, add_entry, entries
from forecasting.errors import InputError

BATCH_MINUTES = 10_000
DAEMONS_TURN_S = 0.02  # between batches


def minutes_of_log(log: Series) -> Minutes:
    """Turn a log into minutes.

    A logger's own minimum and maximum columns widen the minutes' extremes, so that no spike is lost.
    """
    minutes = downsample(log)
    for channel in log.channels:
        for name in set(extreme_columns(channel)) & set(log.channels):
            mean, extreme = log.channels.index(channel), log.channels.index(name)
            minutes.low[:, mean] = np.fmin(minutes.low[:, mean], minutes.low[:, extreme])
            minutes.high[:, mean] = np.fmax(minutes.high[:, mean], minutes.high[:, extreme])
    return minutes


def new_minutes(store: Store, chamber: str, minutes: Minutes) -> Minutes:
    """Return the minutes that the record lacks."""
    stored = store.minutes(chamber, int(minutes.times[0]) - 1, int(minutes.times[-1]))
    return minutes.rows(~np.isin(minutes.times, stored.times))


def add_history(
    store: Store, chamber: str, minutes: Minutes, source: str, now: int, by: str = ""
) -> Entry | None:
    """Import the minutes that are not yet stored. Return the import's entry, or None if there were none."""
    new = new_minutes(store, chamber, minutes) if len(minutes.times) else minutes
    if not len(new.times):
        return None
    first, last = new.times[[0, -1]].tolist()
    data = {"first": first, "last": last, "minutes": len(new.times), "source": source}
    entry = add_entry(store, chamber, "import", by, data, first, time=now)
    stream, values = Stream("minutes", chamber), np.hstack([new.mean, new.low, new.high, new.count])
    for start in range(0, len(new.times), BATCH_MINUTES):
        batch, channels = slice(start, start + BATCH_MINUTES), blocks.cached_json(new.channels)
        with store.writing() as chain:
            rows = [
                chain.link(stream, (chain.next_id(), time, entry.number, channels, numbers.tobytes()))
                for time, numbers in zip(new.times[batch].tolist(), values[batch].astype(DOUBLE), strict=True)
            ]
            blocks.add_rows(chain.db, stream, rows)
        if daemon_is_running(store.data_dir):
            sleep(DAEMONS_TURN_S)
    return entry


def withdraw(store: Store, number: int, by: str) -> Entry:
    """Withdraw an import. Its minutes stay in the store and its chain, but nothing reads them any more."""
    with store.writing():
        found = next((each for each in entries(store, actions=["import"]) if each.number == number), None)
        if found is None:
            raise InputError(f"There is no import {number}. `chamber import CONFIG --list` shows them.")
        if number in store.exclusions.imports:
            raise InputError(f"Import {number} has been withdrawn already.")
        data = found.data | {"import": number}
        return add_entry(store, found.chamber, "import-withdrawn", by, data, found.effective)

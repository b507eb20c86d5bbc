"""Does the work of `chamber import`. It is apart from the command's options, which must load quickly."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from chamber.config.root import Config
from chamber.records import Event
from chamber.runtime.retraining import request_training
from chamber.series import Series
from chamber.storage.imports import add_history, minutes_of_log, new_minutes, withdraw
from chamber.storage.recorder import record_now
from chamber.storage.runs import list_runs
from chamber.storage.store import FILE_NAME, FOREVER, Store
from chamber.storage.trail import Entry, entries, record_time
from chamber.times import iso
from chamber.wording import Wording
from chamber.wording.figures import printable
from forecasting.errors import InputError


def import_log(settings: Config, name: str, log: Series, paths: list[Path], by: str, preview: bool) -> None:
    minutes, source = minutes_of_log(log), printable(", ".join(path.name for path in paths))
    first, last = (iso(int(each), settings.timezone) for each in minutes.times[[0, -1]])
    # A preview creates no store, so where there is none it compares with an empty one.
    uses_record = not preview or (settings.data_dir / FILE_NAME).exists()
    opened = Store.open if preview and uses_record else Store.create
    with TemporaryDirectory() as empty, opened(settings.data_dir if uses_record else Path(empty)) as store:
        now = record_time(store)
        if minutes.times[-1] > max(now, time.time()) + 60:
            raise InputError(f"{source} ends in the future, at {last}. Check --timezone and --date-order.")
        new, runs = new_minutes(store, name, minutes), list_runs(store, name)
        if entry := None if preview else add_history(store, name, new, source, now, by):
            _announce(store, settings, entry, "added")
    verb = "would add" if preview else "added"
    print(f"{name}: {verb} {len(new.times)} of {len(minutes.times)} minutes, {first} to {last}.")
    if len(new.times) < len(minutes.times):
        print("The others were already stored.")
    for channel, lows, highs, counts in zip(new.channels, new.low.T, new.high.T, new.count.T, strict=True):
        if preview and counts.any():
            remark = "" if channel in settings.chamber(name).channels else " (not in the configuration)"
            print(f"  {channel}: {np.nanmin(lows):g} to {np.nanmax(highs):g}{remark}")
    for run in runs:
        if inside := np.count_nonzero((new.times > run.started) & (new.times <= (run.stopped or FOREVER))):
            print(
                f"{inside} of them lie in test {run.id}. They fill no gap, and its report lists the import."
            )
    if entry:
        print(f"This is import {entry.number}; --withdraw {entry.number} takes it back.")
        print("The daemon will train on them; `chamber train` does so now.")


def _announce(store: Store, settings: Config, entry: Entry, reason: str) -> None:
    """Log the change as an event, and make the daemon train on the record as it now is."""
    figures = {name: entry.data[name] for name in ("minutes", "source")}
    event = Event(entry.time, "import", reason=reason, figures=figures)
    record_now(store, entry.chamber, [Wording.of(settings).worded(event)])
    request_training(store, entry.chamber)


def withdraw_import(store: Store, settings: Config, number: int, by: str) -> None:
    entry = withdraw(store, number, by)
    _announce(store, settings, entry, "withdrawn")
    print(f"{entry.chamber}: withdrew the {entry.data['minutes']} minutes from {entry.data['source']}.")
    if settings.influxdb:
        print("Those that InfluxDB has taken already stay there.")


def list_imports(store: Store, name: str | None, say: Wording) -> None:
    imports = entries(store, name, ["import"])
    for entry in imports:
        data, remark = entry.data, " (withdrawn)" if entry.number in store.exclusions.imports else ""
        span = f"{say.time(data['first'])} to {say.time(data['last'])}"
        print(f"{entry.number}: {data['source']} into {entry.chamber}{remark}")
        print(
            f"  {data['minutes']} minutes, {span}; entered {say.time(entry.time)} by {entry.by or 'someone'}"
        )
    if not imports:
        print("Nothing has been imported.")

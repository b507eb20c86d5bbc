"""The command that adds old logs to the record, and lists or withdraws those imports."""

import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Option

from chamber.cli.context import name_or_login, open_store
from chamber.cli.files import load_log
from chamber.cli.options import LOGS, By, ChamberName, ConfigPath, From, To
from chamber.logs.options import LogOptions
from chamber.times import iso
from forecasting.errors import InputError
from forecasting.tables.options import with_options

if TYPE_CHECKING:
    from chamber.config.root import Config
    from chamber.series import Minutes
    from chamber.storage.store import Store
    from chamber.storage.trail import Entry


@with_options
def import_(
    config: ConfigPath,
    logs: Annotated[list[Path] | None, LOGS] = None,
    chamber: ChamberName = None,
    start: From = None,
    end: To = None,
    preview: Annotated[
        bool, Option("--preview", "--dry-run", help="Say what would be added, and add nothing.")
    ] = False,
    as_list: Annotated[bool, Option("--list", help="List the earlier imports.")] = False,
    withdraw: Annotated[
        int | None, Option(metavar="NUMBER", help="Leave that import's minutes out from now on.")
    ] = None,
    by: By = "",
    *,
    reading: LogOptions,
) -> None:
    """Add old logs to the record, so that a model exists on day one.

    Minutes that are already stored stay as they are. Imported ones are marked, and fill no gap in a test's
    verdict. --timezone defaults to the configuration's timezone.

    Example: chamber import chamber.toml march.csv --column chamber_rh=Humidity --preview
    """
    from chamber.config.load import load_config
    from chamber.storage.imports import minutes_of_log
    from chamber.wording.figures import printable

    if [bool(logs), as_list, withdraw is not None].count(True) != 1 or (preview and not logs):
        raise InputError("Give one of: a LOG (with --preview, if you like), --list, or --withdraw NUMBER.")
    if not logs:
        with open_store(config) as (store, settings, _):
            if withdraw is None:
                _list_imports(store, settings, chamber and settings.chamber(chamber).name)
            else:
                _withdraw(store, settings, withdraw, name_or_login(by))
        return
    settings = load_config(config)
    name = settings.chamber(chamber).name
    if reading.timezone is None and settings.timezone is not None:
        reading = replace(reading, timezone=settings.timezone.key)
    minutes = minutes_of_log(load_log(logs, reading, start, end).every_row)
    _import_minutes(
        settings, name, minutes, printable(", ".join(log.name for log in logs)), name_or_login(by), preview
    )


def _import_minutes(
    settings: "Config", name: str, minutes: "Minutes", source: str, by: str, preview: bool
) -> None:
    import numpy as np

    from chamber.storage.imports import add_history, new_minutes
    from chamber.storage.runs import list_runs
    from chamber.storage.store import FILE_NAME, FOREVER, Store
    from chamber.storage.trail import record_time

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


def _announce(store: "Store", settings: "Config", entry: "Entry", reason: str) -> None:
    """Log the change as an event, and make the daemon train on the record as it now is."""
    from chamber.records import Event
    from chamber.runtime.retraining import request_training
    from chamber.storage.recorder import record_now
    from chamber.wording import Wording

    figures = {name: entry.data[name] for name in ("minutes", "source")}
    event = Event(entry.time, "import", reason=reason, figures=figures)
    record_now(store, entry.chamber, [Wording.of(settings).worded(event)])
    request_training(store, entry.chamber)


def _withdraw(store: "Store", settings: "Config", number: int, by: str) -> None:
    from chamber.storage.imports import withdraw

    entry = withdraw(store, number, by)
    _announce(store, settings, entry, "withdrawn")
    print(f"{entry.chamber}: withdrew the {entry.data['minutes']} minutes from {entry.data['source']}.")
    if settings.influxdb:
        print("Those that InfluxDB has taken already stay there.")


def _list_imports(store: "Store", settings: "Config", name: str | None) -> None:
    from chamber.storage.trail import entries

    imports, zone = entries(store, name, ["import"]), settings.timezone
    for entry in imports:
        data, remark = entry.data, " (withdrawn)" if entry.number in store.exclusions.imports else ""
        span = f"{iso(data['first'], zone)} to {iso(data['last'], zone)}"
        print(f"{entry.number}: {data['source']} into {entry.chamber}{remark}")
        print(
            f"  {data['minutes']} minutes, {span}; entered {iso(entry.time, zone)} by {entry.by or 'someone'}"
        )
    if not imports:
        print("Nothing has been imported.")

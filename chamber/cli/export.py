import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

from typer import Exit, Option

from chamber.cli.options import ChamberName, ConfigPath
from forecasting.errors import InputError


def command(
    config: ConfigPath,
    chamber: ChamberName = None,
    every: Annotated[Literal["second", "minute"], Option(help="A row for each.")] = "minute",
    out: Annotated[Path | None, Option(help="The CSV file to write. Default: standard output.")] = None,
    after: Annotated[str | None, Option("--from", metavar="TIME", help="Only rows from then on.")] = None,
    until: Annotated[str | None, Option("--to", metavar="TIME", help="Only rows up to then.")] = None,
    statistics: Annotated[
        bool, Option("--statistics", help="Add each minute's minimum, maximum and count.")
    ] = False,
    records: Annotated[
        Literal["forecasts", "events"] | None, Option(help="Export these in place of readings.")
    ] = None,
    stray: Annotated[
        bool, Option("--stray", help="With --every second: only those stamped while the clock was far ahead.")
    ] = False,
) -> None:
    """Write the record as CSV, whether or not the daemon is running.

    Example: chamber export chamber.toml --every minute --out minutes.csv
    """
    from chamber.config.load import load_config
    from chamber.records import Event, Score
    from chamber.storage import export
    from chamber.storage.database import FILE_NAMES
    from chamber.storage.store import Store
    from chamber.times import parse_time
    from forecasting.tables.wording import counted

    settings = load_config(config)
    chosen, zone = settings.chamber(chamber), settings.timezone
    if every == "second" and (statistics or records):
        raise InputError("--every second goes with neither --statistics nor --records. Leave one out.")
    if stray and every != "second":
        raise InputError("--stray goes with --every second. Add that.")
    precious = [config, *(settings.data_dir / name for name in FILE_NAMES)]
    if out and out.resolve() in map(Path.resolve, precious):
        raise InputError(f"--out {out} would overwrite the configuration or the store. Name another file.")
    span = (
        parse_time(after, zone, "--from") - 1 if after else None,
        parse_time(until, zone, "--to") if until else None,
    )
    if span[0] is not None and span[1] is not None and span[0] >= span[1]:
        raise InputError(f"--from {after} is later than --to {until}. Swap them.")
    with (
        Store.open(settings.data_dir) as store,
        out.open("w", encoding="utf-8", newline="") if out else nullcontext(sys.stdout) as file,
    ):
        if records:
            kind = Score if records == "forecasts" else Event
            rows = export.export_records(file, store, chosen.name, kind, span, zone)
        elif stray:
            seconds = store.seconds(chosen.name, *span, stray=True)
            rows = export.write_series(file, seconds.channels, [seconds], zone)
        else:
            channels = list(dict.fromkeys([*chosen.channels, *store.channels(chosen.name, *span)]))
            minutes = export.export_minute_statistics if statistics else export.export_minutes
            write = export.export_seconds if every == "second" else minutes
            rows = write(file, store, chosen.name, channels, span, zone)
        if store.left_out.has_strays and not stray:
            print("What was stamped by a wrong clock is left out; see --stray.", file=sys.stderr)
    print(f"Wrote {counted(rows, 'row')}.", file=sys.stderr)
    if store.unreadable:
        raise Exit(1)

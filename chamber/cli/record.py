"""Defines the commands that read, check, copy and mend the stored record."""

import json
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from chamber.cli.context import name_or_login, open_store, read_settings
from chamber.cli.files import check_output, load_log, parse_span
from chamber.cli.options import LOGS, By, ChamberName, ConfigPath, From, OnlyChamber, To
from chamber.logs.options import LogOptions
from forecasting.errors import InputError
from forecasting.tables.options import with_options
from forecasting.tables.wording import counted

if TYPE_CHECKING:
    from chamber.storage.integrity import Defect
    from chamber.wording import Wording

MOST_LISTED = 50  # of the defects in a record or a bundle


def export(
    config: ConfigPath,
    chamber: ChamberName = None,
    every: Annotated[Literal["second", "minute"], Option(help="A row for each.")] = "minute",
    out: Annotated[Path | None, Option(help="The CSV file to write. Default: standard output.")] = None,
    start: From = None,
    end: To = None,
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
    from chamber.records import Event, Score
    from chamber.storage.database import FILE_NAMES
    from chamber.views import export

    if every == "second" and (statistics or records):
        raise InputError("--every second goes with neither --statistics nor --records. Leave one out.")
    if stray and every != "second":
        raise InputError("--stray goes with --every second. Add that.")
    with open_store(config) as (store, settings, say), ExitStack() as stack:
        chosen, zone = settings.chamber(chamber), say.zone
        check_output("--out", out, [config, *(settings.data_dir / name for name in FILE_NAMES)])
        first, last = parse_span(start, end, zone, shortest_s=0)
        span = first and first - 1, last  # the store leaves out a span's start
        file = stack.enter_context(out.open("w", encoding="utf-8", newline="")) if out else sys.stdout
        if records:
            kind = Score if records == "forecasts" else Event
            rows = export.export_records(file, store, chosen.name, kind, span, zone)
        elif stray:
            seconds = store.seconds(chosen.name, *span, stray=True)
            rows = export.write_series(file, seconds.channels, [seconds], zone)
        else:
            channels = export.columns_of(store, chosen, span)
            content: export.RowKind = "statistics" if statistics else every
            rows = export.export_readings(file, store, chosen.name, channels, span, zone, content)
        if store.exclusions.has_strays and not stray:
            print("What was stamped by a wrong clock is left out; see --stray.", file=sys.stderr)
    print(f"Wrote {counted(rows, 'row')}.", file=sys.stderr)
    if store.unreadable:
        raise Exit(1)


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
    from chamber.cli import importing

    if [bool(logs), as_list, withdraw is not None].count(True) != 1 or (preview and not logs):
        raise InputError("Give one of: a LOG (with --preview, if you like), --list, or --withdraw NUMBER.")
    if logs:
        settings, _ = read_settings(config)
        name = settings.chamber(chamber).name
        if reading.timezone is None and settings.timezone is not None:
            reading = replace(reading, timezone=settings.timezone.key)
        series = load_log(logs, reading, start, end).every_row
        importing.import_log(settings, name, series, logs, by, preview)
        return
    with open_store(config) as (store, settings, say):
        if withdraw is None:
            importing.list_imports(store, chamber and settings.chamber(chamber).name, say)
        else:
            importing.withdraw_import(store, settings, withdraw, by)


def trail(
    config: ConfigPath,
    chamber: OnlyChamber = None,
    action: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this action; may be repeated.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with all of each entry's data.")] = False,
) -> None:
    """List the audit trail: who did what, and when, oldest first. The daemon's own entries are included.

    Example: chamber trail chamber.toml --action configuration
    """
    from chamber.storage.store import DAEMON
    from chamber.storage.trail import entries
    from chamber.wording import Wording
    from chamber.wording.figures import printable
    from chamber.wording.trail import entry_text

    with open_store(config) as (store, settings, say):
        trail = entries(store)
    if chamber is not None:
        if all(each.chamber != chamber for each in trail):  # a former name is still good
            settings.chamber(chamber)
        trail = [each for each in trail if each.chamber in (chamber, DAEMON)]
    found = [each for each in trail if not action or each.action in action]
    if as_json:
        listed = [
            asdict(each) | {"time": say.time(each.time), "effective": say.time(each.effective)}
            for each in found
        ]
        print(json.dumps(listed, indent=2))
        return
    wordings = {each.name: Wording.of(settings, each) for each in settings.chambers}
    for entry in found:
        words = entry.chamber or "-", entry.action, entry_text(wordings.get(entry.chamber, say), entry)
        print(f"{entry.number:>5}  {say.time(entry.time)}  {'  '.join(map(printable, words))}")
    if not found:
        print(say("trail.none", actions=", ".join(sorted({printable(each.action) for each in trail}))))


def verify(
    source: Annotated[Path, Argument(metavar="CONFIG|BUNDLE.zip", help="The configuration, or a bundle.")],
    seal: Annotated[str | None, Option(metavar="TEXT", help="A seal from a report or a message.")] = None,
    lang: Annotated[Literal["en", "zh"], Option(help="For a bundle: the language of the answer.")] = "en",
) -> None:
    """Check that no row of the record was edited, added or deleted. Exits 1 if one was, and says where.

    Someone who rewrites the whole chain is caught only by a seal that was kept elsewhere.
    A bundle is checked without the store; its --seal is the report's, or the bundle's fingerprint.

    Example: chamber verify chamber.toml --seal 4127-9f2c61d0-77ab03e5-c4d81b6a-20fe95c3

    Example: chamber verify test-3-bundle.zip
    """
    if source.suffix.lower() == ".zip":
        _verify_bundle(source, seal, lang)
    else:
        _verify_store(source, seal)


def _verify_bundle(path: Path, seal: str | None, language: str) -> None:
    from chamber.views.report_bundle import verify_bundle
    from chamber.wording import Wording
    from chamber.wording.figures import printable

    say = Wording(language, None)
    found = verify_bundle(path, seal, language)
    if found.problems:
        print(say("bundle-check.not-intact"))
        for problem, name in found.problems[:MOST_LISTED]:
            print(" ", say(f"bundle-problem.{problem}", name=printable(name)))
        raise Exit(1)
    # A bundle comes from outside, so its text must not steer the terminal.
    named = {key: printable(text) for key, text in found.report.items()}
    print(say("bundle-check.intact"))
    print(say("bundle-check.report", **named | {"verdict": say.term("verdict", named["verdict"])}))
    if named["by"]:
        print(say("bundle-check.approved", by=named["by"]))
    print(say("issue.fingerprint", fingerprint=found.fingerprint))
    print(say("bundle-check.compare"))


def _verify_store(config: Path, seal: str | None) -> None:
    from chamber.storage.database import DamageError
    from chamber.storage.integrity import verify
    from chamber.storage.store import Store

    settings, say = read_settings(config)
    try:
        with Store.open(settings.data_dir) as store:
            found = verify(store, seal)
            is_simulated = found.ok and store.is_simulated
    except DamageError as error:
        print(say("record-check.damaged", error=error))
        raise Exit(1) from None
    if not found.ok:
        print(say("record-check.not-intact"))
        _print_defects(found.problems, say)
        if any(each.fault == "unreadable" for each in found.new_problems):
            print(say("record-check.recover"))
        raise Exit(1)
    if store.is_unmigrated:
        print(say("record-check.unmigrated", error=store.write_error))
        return
    print(say("record-check.intact-with-seal" if seal else "record-check.intact"))
    if is_simulated:
        print(say("record-check.simulated"))
    if found.migrated is not None:
        print(say("record-check.migrated", time=say.time(found.migrated)))
    print(say("record-check.seal", seal=found.seal))


def _print_defects(defects: Sequence["Defect"], say: "Wording") -> None:
    from chamber.wording.trail import describe_defect

    for defect in defects[:MOST_LISTED]:
        print(" ", describe_defect(say, defect))
    if len(defects) > MOST_LISTED:
        print(" ", say("record-check.more", count=len(defects) - MOST_LISTED))


def backup(config: ConfigPath, folder: Annotated[Path, Argument(help="A new or empty folder.")]) -> None:
    """Copy the store, the models and the configuration, even while the daemon runs, and verify the copy.

    Exits 1 if the copy does not verify. To restore, run the chamber.toml in it, or point data_dir at it.

    Example: chamber backup chamber.toml backups/2026-03-01
    """
    from chamber.storage.recovery import CONFIG_NAME, back_up

    with open_store(config) as (store, _, say):
        found, variables = back_up(store, config, folder)
    if variables:
        print(
            f"A URL may hold a secret, so {folder / CONFIG_NAME} reads those of {config} from the "
            f"environment, in their order: {', '.join(variables)}.",
            file=sys.stderr,
        )
    if not found.ok:
        print(f"Copied to {folder}, but the copy is NOT intact. Keep your earlier backups.")
        _print_defects(found.problems, say)
        print(
            "`chamber verify` says whether the store itself is, and `chamber recover` mends a damaged file."
        )
        raise Exit(1)
    print(f"Backed up to {folder}, and verified. Seal: {found.seal}")


def recover(config: ConfigPath) -> None:
    """Save all that can be read of a damaged store into a new one. The old file is kept.

    Stop the daemon first. A daemon that meets the damage does this by itself.

    Example: chamber recover chamber.toml
    """
    from chamber.storage.folder import daemon_is_running, daemon_lock
    from chamber.storage.recovery import is_worth_recovering, recover

    settings, say = read_settings(config)
    if daemon_is_running(settings.data_dir):
        raise InputError(f"A daemon is using {settings.data_dir}. Stop it first.")
    if not is_worth_recovering(settings.data_dir):
        print("The store has no new damage, so nothing was changed.")
        return
    with daemon_lock(settings.data_dir):
        done = recover(settings.data_dir, name_or_login())
    print(f"Recovered. The damaged file is kept in {done.set_aside}.")
    if done.lost:
        print("These are lost or in doubt, as `chamber verify` will go on saying:")
    else:
        print("Nothing was lost.")
    _print_defects(done.lost, say)
    if done.rebuilt_minutes:
        print(f"Made {counted(done.rebuilt_minutes, 'minute')} again from the seconds.")

"""Defines the commands that run the daemon, show its status, and acknowledge or suspend its alarms."""

import sys
from dataclasses import asdict
from typing import Annotated

from typer import Option

from chamber.cli.context import named_or_all, open_context, open_store, print_json, read_settings
from chamber.cli.files import parse_length
from chamber.cli.options import AsJson, By, ChamberName, ConfigPath, Language, OnlyChamber
from forecasting.errors import InputError


def demo(
    minutes: Annotated[
        int | None, Option(min=1, help="Stop after this many simulated minutes, and print the score.")
    ] = None,
    speed: Annotated[
        float | None,
        Option(min=1, max=3600, help="At most so many times real time. Default: 120, or 600 with --minutes."),
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, help="The status page's port; 0 picks a free one.")] = 0,
    seed: Annotated[int, Option(min=0, help="Which simulated chamber.")] = 0,
) -> None:
    """Run the whole system on a simulated chamber: a test passes, and then the chiller fails.

    It needs no hardware, broker or database, and leaves nothing behind. It prints the page's address,
    and a password for the operator `demo`.

    Example: chamber demo --minutes 180
    """
    from chamber.demo.play import play

    play(minutes, speed or (600 if minutes else 120), port, seed)


def run(config: ConfigPath) -> None:
    """Run the daemon until it is stopped.

    Example: chamber run chamber.toml
    """
    import asyncio
    import logging

    from chamber.daemon import serve
    from chamber.devices.wiring import check_wiring

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%S%z")
    logging.getLogger("chamber").setLevel(logging.INFO)
    settings, _ = read_settings(config)
    check_wiring(settings, config)
    asyncio.run(serve(settings, asyncio.Event()))


def status(
    config: ConfigPath,
    chamber: OnlyChamber = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, as /api/chambers gives it.")] = False,
    lang: Language = None,
) -> None:
    """Show readings, forecast, faults, alarms, advice and the open test, and whether the daemon runs.

    Example: chamber status chamber.toml
    """
    from chamber.views.overview import read_overview
    from chamber.views.terminal import print_overview

    settings, _ = read_settings(config)
    settings = settings.model_copy(update={"chambers": named_or_all(settings, chamber)})
    overview = read_overview(settings, lang)
    if as_json:
        print_json(overview.content(), settings.timezone)
    else:
        print_overview(overview, settings, lang)


def alarms(
    config: ConfigPath,
    chamber: OnlyChamber = None,
    history: Annotated[bool, Option("--history", help="List every change, oldest first.")] = False,
    days: Annotated[int, Option(min=1, max=36500, help="How much of the record's end to list.")] = 30,
    acknowledge: Annotated[
        str | None, Option(metavar="KIND", help="Acknowledge the active alarms of this kind, or `all`.")
    ] = None,
    subject: Annotated[str, Option(metavar="NAME", help="Only for this channel or device.")] = "",
    comment: Annotated[str, Option(help="With --acknowledge: what you found, or did. Reports show it.")] = "",
    by: By = "",
    as_json: AsJson = False,
) -> None:
    """List the alarms that have not cleared, or their history, or acknowledge them.

    Example: chamber alarms chamber.toml --acknowledge out_of_tolerance --by Li --comment "Door was ajar"
    """
    from chamber.actions import requests as actions
    from chamber.actions.context import ActionContext
    from chamber.records import Alarm
    from chamber.storage.folder import daemon_is_running
    from chamber.wording import Wording

    if history and acknowledge is not None:
        raise InputError("Give either --history or --acknowledge.")
    if comment and acknowledge is None:
        raise InputError("--comment goes with --acknowledge.")
    rows: list[tuple[str, Alarm]] = []
    with open_store(config) as (store, settings, say):
        after = (store.last_second() or 0) - days * 86_400
        for each in named_or_all(settings, chamber):
            if acknowledge is not None:
                context = ActionContext(store, settings, each, by)
                found = actions.acknowledge(context, acknowledge, subject, comment)
                for alarm in () if found else actions.standing_alarms(context, acknowledge, subject):
                    print(f"{each.name}: {context.say.acknowledged_already(alarm)}", file=sys.stderr)
            elif history:
                found = store.records(Alarm, each.name, after)
            else:
                found = list(latest.alarms) if (latest := store.status(each.name)) else []
            rows += [(each.name, alarm) for alarm in found if subject in ("", alarm.subject)]
    if history:
        rows.sort(key=lambda row: row[1].time)
    elif not daemon_is_running(settings.data_dir):
        later = say("terminal.applied-later") if acknowledge and rows else ""
        print(say("terminal.unwatched") + later, file=sys.stderr)
    if as_json:
        print_json([{"chamber": name} | asdict(alarm) for name, alarm in rows], settings.timezone)
    elif rows:
        wordings = {each.name: Wording.of(settings, each) for each in settings.chambers}
        print("\n".join(wordings[name].alarm_listing(name, alarm, history) for name, alarm in rows))
    else:
        print(say("terminal.none-waiting" if acknowledge else "terminal.no-alarms"))


def idle(
    config: ConfigPath,
    length: Annotated[str | None, Option("--for", metavar="LENGTH", help="Such as 8h, 2d or 90min.")] = None,
    reason: Annotated[str, Option(help="Why. The page shows it.")] = "",
    end: Annotated[bool, Option("--end", help="Put it back in service now.")] = False,
    chamber: ChamberName = None,
    by: By = "",
) -> None:
    """Take a chamber with no open test out of service. It is still recorded, but raises no climate alarm.

    Example: chamber idle chamber.toml --for 8h --reason "Baking out"
    """
    from chamber.actions.events import end_idle, start_idle

    with open_context(config, chamber, by, create=True) as context:
        if end == (length is not None):
            raise context.refusal("either", first="--for", second="--end")
        seconds = parse_length(length, "--for")
        print((start_idle(context, seconds, reason) if seconds else end_idle(context)).message)

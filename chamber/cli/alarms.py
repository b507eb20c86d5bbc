import sys
from typing import Annotated

from typer import Option

from chamber.cli.context import By, open_store, who
from chamber.cli.options import ConfigPath


def command(
    config: ConfigPath,
    chamber: Annotated[str | None, Option(metavar="NAME", help="One chamber, rather than all.")] = None,
    history: Annotated[bool, Option("--history", help="List every change, oldest first.")] = False,
    days: Annotated[int, Option(min=1, max=36500, help="How much of the record's end to list.")] = 30,
    acknowledge: Annotated[
        str | None, Option(metavar="KIND", help="Acknowledge the active alarms of this kind, or `all`.")
    ] = None,
    subject: Annotated[str, Option(metavar="NAME", help="Only for this channel or device.")] = "",
    comment: Annotated[str, Option(help="With --acknowledge: what you found, or did. Reports show it.")] = "",
    by: By = "",
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """List the alarms that have not cleared, or their history, or acknowledge them.

    Example: chamber alarms chamber.toml --acknowledge out_of_tolerance --by Li --comment "Door was ajar"
    """
    from chamber.actions import alarms
    from chamber.actions.context import ActionContext
    from chamber.records import Alarm
    from chamber.storage.database import daemon_is_running
    from chamber.views.alarm_list import alarm_lines, alarms_json
    from chamber.wording import Wording
    from forecasting.errors import InputError

    if history and acknowledge is not None:
        raise InputError("Give either --history or --acknowledge.")
    if comment and acknowledge is None:
        raise InputError("--comment goes with --acknowledge.")
    rows: list[tuple[str, Alarm]] = []
    with open_store(config) as (store, settings):
        after = (store.last_second() or 0) - days * 86_400
        for each in settings.chambers if chamber is None else [settings.chamber(chamber)]:
            if acknowledge is not None:
                context = ActionContext(store, settings, each, who(by))
                found = alarms.acknowledge(context, acknowledge, subject, comment)
                for alarm in () if found else alarms.standing_alarms(context, acknowledge, subject):
                    print(f"{each.name}: {context.say.acknowledged_already(alarm)}", file=sys.stderr)
            elif history:
                found = store.records(Alarm, each.name, after)
            else:
                found = list(status.alarms) if (status := store.status(each.name)) else []
            rows += [(each.name, alarm) for alarm in found if subject in ("", alarm.subject)]
    if history:
        rows.sort(key=lambda row: row[1].time)
    say = Wording.of(settings)
    if not history and not daemon_is_running(settings.data_dir):
        later = say("terminal.applied-later") if acknowledge and rows else ""
        print(say("terminal.unwatched") + later, file=sys.stderr)
    if as_json:
        print(alarms_json(rows, settings.timezone))
    elif rows:
        wordings = {each.name: Wording.of(settings, each) for each in settings.chambers}
        print("\n".join(alarm_lines(wordings[name], name, alarm, history) for name, alarm in rows))
    else:
        print(say("terminal.none-waiting" if acknowledge else "terminal.no-alarms"))

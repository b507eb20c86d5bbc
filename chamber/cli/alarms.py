import sys
from typing import TYPE_CHECKING, Annotated

from typer import Option

from chamber.cli.context import By, who
from chamber.cli.options import ConfigPath

if TYPE_CHECKING:
    from chamber.actions.context import ActionContext
    from chamber.records import Alarm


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
    from chamber.actions.context import ActionContext
    from chamber.config.load import load_config
    from chamber.records import Alarm
    from chamber.storage.database import daemon_is_running
    from chamber.storage.store import Store
    from chamber.views.alarm_list import alarm_lines, alarms_json
    from chamber.wording import Wording
    from forecasting.errors import InputError

    if history and acknowledge is not None:
        raise InputError("Give either --history or --acknowledge.")
    if comment and acknowledge is None:
        raise InputError("--comment goes with --acknowledge.")
    settings = load_config(config)
    chambers = settings.chambers if chamber is None else [settings.chamber(chamber)]
    names, say = [each.name for each in chambers], Wording.of(settings)
    with Store.open(settings.data_dir) as store:
        if acknowledge is not None:
            contexts = [ActionContext(store, settings, each, who(by)) for each in chambers]
            rows = [
                row for context in contexts for row in _acknowledge(context, acknowledge, subject, comment)
            ]
        elif history:
            after = (store.last_second() or 0) - days * 86_400
            rows = [(name, alarm) for name in names for alarm in store.records(Alarm, name, after)]
            rows.sort(key=lambda row: row[1].time)
        else:
            rows = [
                (name, alarm) for name in names if (status := store.status(name)) for alarm in status.alarms
            ]
    rows = [(name, alarm) for name, alarm in rows if subject in ("", alarm.subject)]
    if not history and not daemon_is_running(settings.data_dir):
        later = say("terminal.applied-later") if acknowledge and rows else ""
        print(say("terminal.unwatched") + later, file=sys.stderr)
    if as_json:
        print(alarms_json(rows, settings.timezone))
    elif rows:
        wordings = {each.name: Wording.of(settings, each) for each in chambers}
        print("\n".join(alarm_lines(wordings[name], name, alarm, history) for name, alarm in rows))
    else:
        print(say("terminal.none-waiting" if acknowledge else "terminal.no-alarms"))


def _acknowledge(
    context: "ActionContext", kind: str, subject: str, comment: str
) -> list[tuple[str, "Alarm"]]:
    from chamber.actions import alarms

    done = alarms.acknowledge(context, kind, subject, comment)
    for alarm in () if done else alarms.standing_alarms(context, kind, subject):
        print(f"{context.chamber.name}: {context.say.acknowledged_already(alarm)}", file=sys.stderr)
    return [(context.chamber.name, alarm) for alarm in done]

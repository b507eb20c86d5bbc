import json
from typing import Annotated

from typer import Option

from chamber.cli.context import open_store
from chamber.cli.options import ConfigPath


def command(
    config: ConfigPath,
    chamber: Annotated[
        str | None, Option(metavar="NAME", help="Only this chamber's and the daemon's.")
    ] = None,
    action: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this action; may be repeated.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with all of each entry's data.")] = False,
) -> None:
    """List the audit trail: who did what, and when, oldest first.

    Example: chamber trail chamber.toml --action configuration
    """
    from dataclasses import asdict

    from chamber.storage.store import DAEMON
    from chamber.storage.trail import entries
    from chamber.times import iso
    from chamber.wording import Wording
    from chamber.wording.figures import printable
    from chamber.wording.trail import entry_text

    with open_store(config) as (store, settings):
        trail = entries(store)
    if chamber is not None:
        if all(each.chamber != chamber for each in trail):  # a former name is still good
            settings.chamber(chamber)
        trail = [each for each in trail if each.chamber in (chamber, DAEMON)]
    found = [each for each in trail if not action or each.action in action]
    if as_json:
        for_json = [asdict(each) for each in found]
        for listed in for_json:
            listed |= {key: iso(listed[key], settings.timezone) for key in ("time", "effective")}
        print(json.dumps(for_json, indent=2))
        return
    say = Wording.of(settings)
    wordings = {each.name: Wording.of(settings, each) for each in settings.chambers}
    for entry in found:
        words = entry.chamber or "-", entry.action, entry_text(wordings.get(entry.chamber, say), entry)
        print(f"{entry.number:>5}  {say.time(entry.time)}  {'  '.join(map(printable, words))}")
    if not found:
        print(say("trail.none", actions=", ".join(sorted({printable(each.action) for each in trail}))))

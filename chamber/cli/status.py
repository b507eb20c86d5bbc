import json
from typing import Annotated

from typer import Option

from chamber.cli.options import ConfigPath, Language


def command(
    config: ConfigPath,
    chamber: Annotated[str | None, Option(metavar="NAME", help="Only this chamber.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, as /api/chambers gives it.")] = False,
    lang: Language = None,
) -> None:
    """Show readings, forecast, faults, alarms, advice and the open test, and whether the daemon runs.

    Example: chamber status chamber.toml
    """
    from chamber.actions.status import survey_store
    from chamber.config.load import load_config
    from chamber.views.rendering import to_plain
    from chamber.views.terminal import print_overview

    settings = load_config(config)
    if chamber is not None:
        settings = settings.model_copy(update={"chambers": (settings.chamber(chamber),)})
    overview = survey_store(settings, lang)
    if as_json:
        print(json.dumps(to_plain(overview.content(), settings.timezone), indent=2))
    else:
        print_overview(overview, settings, lang)

from typing import Annotated

from typer import Option

from chamber.cli.context import By, open_context
from chamber.cli.limits import length_s
from chamber.cli.options import ChamberName, ConfigPath


def command(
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
        seconds = length_s(length, "--for")
        print((start_idle(context, seconds, reason) if seconds else end_idle(context)).message)

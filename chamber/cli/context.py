"""What the commands that act on a chamber share."""

import getpass
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from chamber.actions.context import ActionContext, Reply
    from chamber.config.root import Config
    from chamber.storage.store import Store

At = Annotated[
    str | None,
    Option(metavar="TIME", help="When it happened, if not just now. Reports list that as an amendment."),
]
By = Annotated[str, Option(metavar="NAME", help="Who you are, for the trail. Default: your login.")]


def who(by: str) -> str:
    try:
        return by or getpass.getuser()
    except (ImportError, KeyError, OSError):  # no variable names the user, and no `pwd` module or entry does
        return "unknown"


@contextmanager
def open_store(config: Path, create: bool = False) -> Iterator[tuple["Store", "Config"]]:
    from chamber.config.load import load_config
    from chamber.storage.store import Store

    settings = load_config(config)
    with (Store.create if create else Store.open)(settings.data_dir) as store:
        yield store, settings


@contextmanager
def open_context(
    config: Path, chamber: str | None, by: str, create: bool = False
) -> Iterator["ActionContext"]:
    from chamber.actions.context import ActionContext

    with open_store(config, create) as (store, settings):
        yield ActionContext(store, settings, settings.chamber(chamber), who(by))


def time_of(at: str | None, context: "ActionContext") -> int | None:
    from chamber.times import parse_time

    return None if at is None else parse_time(at, context.config.timezone, "--at")


def tell(context: "ActionContext", reply: "Reply") -> None:
    print(reply.message, *reply.consequences, sep="\n")
    for warning in reply.warnings:
        print(context.say("done.warning", text=warning), file=sys.stderr)

"""Opens the store for a command, and prints the command's reply."""

import getpass
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING

from chamber.times import parse_time

if TYPE_CHECKING:
    from chamber.actions.context import ActionContext, Reply
    from chamber.config.chamber import ChamberConfig
    from chamber.config.root import Config
    from chamber.storage.store import Store
    from chamber.wording import Wording


def name_or_login(by: str = "") -> str:
    try:
        return by or getpass.getuser()
    except (ImportError, KeyError, OSError):  # no variable names the user, and no `pwd` module or entry does
        return "unknown"


def read_settings(config: Path) -> tuple["Config", "Wording"]:
    """Return the configuration, and the wording in its language."""
    from chamber.config.load import load_config
    from chamber.wording import Wording

    settings = load_config(config)
    return settings, Wording.of(settings)


@contextmanager
def open_store(config: Path, create: bool = False) -> Iterator[tuple["Store", "Config", "Wording"]]:
    """Yield the configuration's store, the configuration itself, and the wording in its language."""
    from chamber.storage.store import Store

    settings, say = read_settings(config)
    with (Store.create if create else Store.open)(settings.data_dir) as store:
        yield store, settings, say


@contextmanager
def open_context(
    config: Path, chamber: str | None, by: str = "", *, any_chamber: bool = False, create: bool = False
) -> Iterator["ActionContext"]:
    """Prepare for an action on a chamber. Set `any_chamber` if a test or a report names the chamber."""
    from chamber.actions.context import ActionContext

    with open_store(config, create) as (store, settings, _):
        chosen = settings.chambers[0] if any_chamber else settings.chamber(chamber)
        yield ActionContext(store, settings, chosen, name_or_login(by))


def named_or_all(settings: "Config", name: str | None) -> Sequence["ChamberConfig"]:
    return settings.chambers if name is None else (settings.chamber(name),)


def parse_at(at: str | None, context: "ActionContext") -> int | None:
    return None if at is None else parse_time(at, context.config.timezone, "--at")


def print_reply(reply: "Reply") -> None:
    print(reply.message, *reply.consequences, sep="\n")
    for warning in reply.warnings:
        print(warning, file=sys.stderr)


def print_json(content: object, zone: tzinfo | None) -> None:
    from chamber.views.rendering import to_plain

    print(json.dumps(to_plain(content, zone), indent=2))

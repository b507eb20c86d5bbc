"""Defines the commands that train a chamber's forecasting model, and choose among its versions."""

from typing import Annotated

from typer import Option

from chamber.cli.context import name_or_login, named_or_all, open_context, open_store
from chamber.cli.options import ChamberName, ConfigPath, OnlyChamber


def train(config: ConfigPath, chamber: OnlyChamber = None) -> None:
    """Train a model on the record now, for every chamber unless one is named.

    It replaces the current model only if it does better. A running daemon takes it up within a second.

    Example: chamber train chamber.toml
    """
    from chamber.runtime.retraining import note_attempt, retrain
    from chamber.storage.trail import record_time

    with open_store(config) as (store, settings, say):
        for each in named_or_all(settings, chamber):
            now = record_time(store)
            note_attempt(store, each.name, now)
            print(f"{each.name}: {retrain(store, each, now, say, name_or_login()).message}")


def models(
    config: ConfigPath,
    chamber: ChamberName = None,
    rollback: Annotated[bool, Option("--rollback", help="Go back to the model before the current.")] = False,
    use: Annotated[int | None, Option(metavar="VERSION", help="Make this version current.")] = None,
) -> None:
    """List a chamber's trained models, or roll back to an earlier one.

    Example: chamber models chamber.toml --rollback
    """
    from rich.console import Console
    from rich.table import Table

    from chamber.records import Event
    from chamber.storage.models import list_versions, roll_back
    from chamber.storage.recorder import record_now

    with open_context(config, chamber) as context:
        store, name, say = context.store, context.chamber.name, context.say
        if rollback or use is not None:
            message = say("models.chosen", version=roll_back(store, name, use, context.by))
            record_now(store, name, [Event(context.now, "training", message)])
            print(message)
        versions = list_versions(store, name)
    if not versions:
        print(say("models.none", chamber=name))
        return
    headings = (say(f"models.{each}") for each in ("version", "trained", "standing", "rmse", "no-change"))
    table = Table(*headings, box=None)
    for each in versions:
        scores = ("" if score is None else f"{score:.3f}" for score in (each.rmse, each.no_change_rmse))
        standing = say(f"model-standing.{each.standing}")
        table.add_row(str(each.version), say.time(each.trained), standing, *scores)
    Console().print(table)

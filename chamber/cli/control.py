from typing import TYPE_CHECKING, Annotated

import typer

from chamber.cli.options import ChamberName, ConfigPath

if TYPE_CHECKING:
    from chamber.config.chamber import ChamberConfig
    from chamber.config.root import Config
    from chamber.records import WriteResult

app = typer.Typer(
    help="See what closed-loop control is doing, hand it back, or leave a chamber steady.\n\n"
    "Example: chamber control status chamber.toml",
    no_args_is_help=True,
)

MEANINGS = {
    "advise": "nothing is ever written",
    "auto": "in control",
    "holding": "at the steady value until its inputs are good again",
    "yielded": "a person changed the set point; waiting for `chamber control resume`",
    "fault": "the controller did not take a write; waiting for `chamber control resume`",
}


@app.command()
def status(
    config: ConfigPath,
    chamber: ChamberName = None,
    writes: Annotated[int, typer.Option(min=0, help="How many of the latest writes to list.")] = 5,
) -> None:
    """Show the mode and its cause, the advice, what has been learnt and the latest writes.

    Example: chamber control status chamber.toml --writes 20
    """
    from chamber.config.load import load_config
    from chamber.records import Event, WriteResult
    from chamber.runtime.holding import stored_steering
    from chamber.storage.presence import daemon_is_running
    from chamber.storage.store import Store
    from chamber.times import iso

    settings = load_config(config)
    with Store.open(settings.data_dir) as store:
        for each in _chosen(settings, chamber):
            steering, last = stored_steering(store, each), store.status(each.name)
            print(f"{each.name}: {steering.mode} ({MEANINGS[steering.mode]})")
            events = [event for event in store.records(Event, each.name) if event.kind == "control"]
            rows = [("Last change", event.time, event.message) for event in events[-1:]]
            if last and last.advice:
                rows.append(("Advice", last.advice.time, last.advice.message))
            results = store.records(WriteResult, each.name)[-writes:] if writes else []
            rows += [("Write", result.time, _describe(result)) for result in results]
            for label, time, text in rows:
                print(f"  {label:13} {iso(time, settings.timezone)}  {text}")
            if steering.mode != "advise" and steering.holding is not None:
                print(f"  {'Holding value':13} {steering.holding:.1f}")
            if learnt := steering.describe_model():
                print(f"  {'Model':13} {learnt}")
    if not daemon_is_running(settings.data_dir):
        typer.echo("The daemon is not running; this is how it left things.", err=True)


@app.command()
def resume(
    config: ConfigPath,
    chamber: ChamberName = None,
    by: Annotated[str, typer.Option(metavar="NAME", help="For the record; your login by default.")] = "",
) -> None:
    """Hand control back after a person changed the set point, or after a refused write.

    Example: chamber control resume chamber.toml --chamber hall-a
    """
    import getpass

    from chamber.config.load import load_config
    from chamber.records import Request
    from chamber.runtime.holding import stored_steering
    from chamber.storage.presence import daemon_is_running
    from chamber.storage.store import Store
    from forecasting.errors import InputError

    settings = load_config(config)
    chosen = settings.chamber(chamber)
    if not _is_controlled(chosen):
        raise InputError(f'{config}: {chosen.name} only advises. Set mode = "auto" in [chamber.control].')
    with Store.open(settings.data_dir) as store:
        mode = stored_steering(store, chosen).mode
        if mode not in ("yielded", "fault"):
            print(f"{chosen.name}: nothing to resume; the mode is {mode} ({MEANINGS[mode]}).")
            return
        store.request(chosen.name, Request("resume", by=by or getpass.getuser()))
    when = "within a minute" if daemon_is_running(settings.data_dir) else "when the daemon starts"
    print(f"{chosen.name}: control resumes {when}.")


@app.command()
def hold(config: ConfigPath, chamber: ChamberName = None) -> None:
    """With the daemon stopped, return each controlled set point to its steady holding value.

    The service runs this after every stop, for the sake of a crash. It leaves alone a set point that a person
    has changed, and exits 1 if a write fails.

    Example: chamber control hold chamber.toml
    """
    import asyncio

    from chamber.config.load import load_config
    from chamber.core.interlock import COARSEST_ROUNDING
    from chamber.records import Event, WriteResult
    from chamber.runtime import holding
    from chamber.storage.presence import sole_daemon
    from chamber.storage.store import FILE_NAME, Store

    settings = load_config(config)
    controlled = [each for each in _chosen(settings, chamber) if _is_controlled(each)]
    if not controlled or not (settings.data_dir / FILE_NAME).exists():
        print("Nothing has been under control, so nothing was written.")
        return
    with sole_daemon(settings.data_dir), Store.open(settings.data_dir) as store:
        done = asyncio.run(holding.hold(settings, controlled, store))
    failed = False
    for name, records in done.items():
        results = [record for record in records if isinstance(record, WriteResult)]
        lines = [record.message for record in records if isinstance(record, Event)]
        for line in [*map(_describe, results), *lines] or ["nothing to write."]:
            print(f"{name}: {line}")
        failed |= any(
            result.read_back is None or abs(result.read_back - result.command.value) > COARSEST_ROUNDING
            for result in results
        )
    if failed:
        typer.echo("A set point may have been left in mid-move. Check it at the panel.", err=True)
        raise typer.Exit(1)


def _chosen(settings: "Config", name: str | None) -> list["ChamberConfig"]:
    return list(settings.chambers) if name is None else [settings.chamber(name)]


def _is_controlled(chamber: "ChamberConfig") -> bool:
    return chamber.control is not None and chamber.control.mode == "auto"


def _describe(result: "WriteResult") -> str:
    command = result.command
    outcome = f"failed: {result.error}" if result.read_back is None else f"read back {result.read_back:g}"
    before = "" if command.previous is None else f" from {command.previous:g}"
    return f"{command.channel}{before} to {command.value:g} ({command.reason}), {outcome}"

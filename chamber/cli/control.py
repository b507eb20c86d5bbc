"""Defines the commands for closed-loop control."""

from typing import Annotated

import typer

from chamber.cli.context import named_or_all, open_context, open_store, read_settings
from chamber.cli.options import By, ChamberName, ConfigPath

app = typer.Typer(
    name="control",
    help="See what closed-loop control is doing, pause it, hand it back, or leave a chamber steady.\n\n"
    "Example: chamber control status chamber.toml",
    no_args_is_help=True,
)


@app.command()
def status(
    config: ConfigPath,
    chamber: ChamberName = None,
    writes: Annotated[int, typer.Option(min=0, help="How many of the latest writes to list.")] = 5,
) -> None:
    """Show the mode and its cause, the advice, what has been learnt and the latest writes.

    Example: chamber control status chamber.toml --writes 20
    """
    from chamber.control.controller import Controller
    from chamber.records import Event, WriteResult
    from chamber.runtime.resuming import stored_state
    from chamber.storage.folder import daemon_is_running

    with open_store(config) as (store, settings, say):
        for each in named_or_all(settings, chamber):
            state, last = stored_state(store, each.name), store.status(each.name)
            interlock = Controller.resumed(each, state.control).interlock
            meaning = say.why_stopped(interlock.reason, interlock.subject) or say(f"mode.{interlock.mode}")
            print(f"{each.name}: {interlock.mode} ({meaning.rstrip('.')})")
            events = store.last_records(Event, each.name, 1, "control")
            rows = [(say("control-status.change"), event.time, event.message) for event in events]
            if last and last.advice:
                rows.append((say("page.advice"), last.advice.time, last.advice.message))
            results = store.last_records(WriteResult, each.name, writes)
            rows += [(say("control-status.write"), result.time, say.write(result)) for result in results]
            for label, time, text in rows:
                print(f"  {label:13} {say.time(time)}  {text}")
            if interlock.mode != "advise" and interlock.holding is not None:
                print(f"  {say('control-status.holding'):13} {interlock.holding:.1f}")
            if state.observer and state.observer.knows_supply:
                print(f"  {say('control-status.model'):13} {say.constants(state.observer)}")
    if not daemon_is_running(settings.data_dir):
        typer.echo(say("terminal.not-running"), err=True)


@app.command()
def pause(
    config: ConfigPath,
    chamber: ChamberName = None,
    minutes: Annotated[int | None, typer.Option(help="Resume by itself after this.")] = None,
    by: By = "",
) -> None:
    """Hold the set point at its steady value, until `chamber control resume` or for some minutes.

    Example: chamber control pause chamber.toml --minutes 45
    """
    from chamber.actions.requests import pause_control

    with open_context(config, chamber, by) as context:
        print(pause_control(context, minutes))


@app.command()
def resume(config: ConfigPath, chamber: ChamberName = None, by: By = "") -> None:
    """Hand control back after a pause, a manual change or a refused write.

    Example: chamber control resume chamber.toml --chamber hall-a
    """
    from chamber.actions.requests import resume_control

    with open_context(config, chamber, by) as context:
        print(resume_control(context))


@app.command()
def hold(config: ConfigPath, chamber: ChamberName = None) -> None:
    """With the daemon stopped, return each controlled set point to its steady holding value.

    The service runs this after every stop, for the sake of a crash. It leaves alone a set point that a person
    has changed, and exits 1 if one may have been left in mid-move.

    Example: chamber control hold chamber.toml
    """
    import asyncio

    from chamber.records import Event, WriteResult
    from chamber.runtime import setpoints
    from chamber.storage.folder import daemon_lock
    from chamber.storage.store import FILE_NAME, Store

    settings, say = read_settings(config)
    chosen, done, unreached = named_or_all(settings, chamber), {}, {}
    if (settings.data_dir / FILE_NAME).exists():
        with daemon_lock(settings.data_dir), Store.open(settings.data_dir) as store:
            stranded = setpoints.left_in_mid_move(store, settings)
            unreached = {
                name: each.interlock.holding for name, each in stranded.items() if chamber in (None, name)
            }
            if controlled := [each for each in chosen if each.is_controlled and each.name not in stranded]:
                done = asyncio.run(setpoints.hold(settings, controlled, store))
    if not (done or unreached):
        print(say("control-status.never"))
    for name, held in done.items():
        lines = [say.write(record) for record in held.records if isinstance(record, WriteResult)]
        lines += [record.message for record in held.records if isinstance(record, Event)]
        otherwise = say("control-status.steady" if held.unreached is None else "control-status.unreached")
        for line in lines or [otherwise]:
            print(f"{name}: {line}")
        unreached |= {} if held.unreached is None else {name: held.unreached}
    for name, value in unreached.items():
        why = "" if name in done else say("control-status.reconfigured")
        typer.echo(say("control-status.mid-move", chamber=name, why=why, value=value), err=True)
    if unreached:
        raise typer.Exit(1)

"""Defines the `chamber` command. Each subcommand imports what it needs late, so that --help is quick."""

import gc
import os
from typing import Annotated

import typer

from chamber.cli import control, probe, test, user
from chamber.cli.configure import check, init
from chamber.cli.daemon import alarms, demo, idle, run, status
from chamber.cli.logs import backtest, replay
from chamber.cli.models import models, train
from chamber.cli.record import backup, export, import_, recover, trail, verify
from chamber.cli.report import approve, bundle, report
from forecasting.errors import run_reporting_input_errors

app = typer.Typer(
    no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)
_EVERYDAY = demo, replay, init, check, run, status, alarms, idle, report, approve, bundle
_OCCASIONAL = verify, trail, export, import_, train, models, backtest, backup, recover
for command in *_EVERYDAY, *_OCCASIONAL:
    app.command(command.__name__.rstrip("_"))(command)
for group in test, probe, control, user:
    app.add_typer(group.app)


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Records a climate chamber, forecasts its humidity and warns before a test is spoiled.

    Example: chamber demo
    """
    if version:
        from importlib import metadata

        print(f"Chamber Companion {metadata.version('chamber-companion')}")
        raise typer.Exit


def main() -> None:
    # The matrices are small, so BLAS threads only spin and slow a busy computer down.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(50_000)  # imports make many objects and no garbage
    try:
        run_reporting_input_errors(app)
    finally:
        gc.freeze()  # or else the exit would sweep them all once more

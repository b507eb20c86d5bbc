"""How backtest, import and report take a log: decorate with `with_options`, then call `load_log`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chamber.logs.options import LogOptions
from forecasting.tables.cli import with_options

if TYPE_CHECKING:
    from chamber.logs.reader import Log

__all__ = ["LogFiles", "LogOptions", "load_log", "with_options"]

LogFiles = Annotated[
    list[Path], typer.Argument(metavar="LOG...", help="A CSV, text or .xlsx log, or the files of one run.")
]


def load_log(paths: list[Path], options: LogOptions) -> "Log":
    """Read the log, and tell the user on stderr how it was understood."""
    from chamber.logs.reader import read_log

    log = read_log(paths, options)
    for note in log.notes:
        print(note, file=sys.stderr)
    return log

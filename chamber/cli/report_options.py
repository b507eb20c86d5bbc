"""The options that `chamber report` and `chamber bundle` both take."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Annotated

from typer import Argument, Option

from chamber.cli.context import By
from chamber.cli.limits import Limits, Planned
from chamber.cli.log_options import LogOptions
from chamber.cli.options import ChamberName, Language
from forecasting.errors import InputError

RunId = Annotated[int | None, Option(min=1, max=10**9, metavar="ID", help="Which test. Default: the latest.")]
Sources = Annotated[
    list[Path], Argument(metavar="CONFIG|LOG...", help="The configuration (.toml), or one run's logs.")
]
Minutes = Annotated[
    int | None, Option(min=0, max=10**6, metavar="MINUTES", help="For a log: allow each one up to this long.")
]


@dataclass(frozen=True)
class _Judging(Limits):
    run: RunId = None
    chamber: ChamberName = None
    config: Annotated[
        Path | None,
        Option(help="For a log: a configuration, for its profiles, lab, language and channels' limits."),
    ] = None
    start: Annotated[str | None, Option("--from", metavar="TIME", help="Judge only from then on.")] = None
    end: Annotated[str | None, Option("--to", metavar="TIME", help="Judge only up to then.")] = None
    planned: Planned = None
    allow_excursion: Minutes = None
    allow_gap: Minutes = None
    allow_events: Annotated[
        bool, Option("--allow-events", help="For a log: a door opening that recovers in time is no fail.")
    ] = False
    allowance_cap: Annotated[
        float | None,
        Option(metavar="PERCENT", help="For a log: the most of it that allowances may cover. Default: 2."),
    ] = None
    min_coverage: Annotated[
        int, Option(min=1, max=100, metavar="PERCENT", help="For a log: the least share of its readings.")
    ] = 95
    accept_imports: Annotated[
        bool, Option("--accept-imports", help="Let imported minutes fill gaps. The report says so.")
    ] = False
    lang: Language = None
    number: Annotated[str, Option(help="The report's number. Default: the test's, and a count.")] = ""
    customer: Annotated[str, Option(metavar="NAME", help="Whom it is for. Default: as in the test.")] = ""
    author: Annotated[str, Option(metavar="NAME", help="Who writes it. Default: you.")] = ""
    authoriser: Annotated[
        str, Option(metavar="NAME", help="Labels the line for a signature. It is not `chamber approve`.")
    ] = ""
    by: By = ""


@dataclass(frozen=True)
class ReportOptions(LogOptions, _Judging):
    """In --help, the options for reading a log come last."""


@contextmanager
def writing(out: Path, language: str) -> Iterator[IO[bytes]]:
    """Open a file for writing. If anything goes wrong, the file stays as it was."""
    from chamber.wording import Wording

    partial = out.with_name(f"{out.name}.partial")
    try:
        with partial.open("w+b") as file:
            yield file
        partial.replace(out)
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}. Give another with --out.") from None
    finally:
        with suppress(OSError):
            partial.unlink()
    print(Wording(language, None)("done.wrote", path=out), file=sys.stderr)

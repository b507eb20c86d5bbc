"""Reads the lengths, spans and logs that a command is given, and writes its files."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import tzinfo
from pathlib import Path
from typing import IO, TYPE_CHECKING

from chamber.logs.options import LogOptions, TimeRange
from chamber.times import parse_time
from forecasting.errors import InputError

if TYPE_CHECKING:
    from chamber.logs.reader import Log
    from chamber.series import Series

HTML = ".html", ".htm"
_SECONDS = {"d": 86400, "h": 3600, "min": 60, "m": 60}


def parse_length(text: str | None, option: str) -> int | None:
    """Read a length such as 28d as seconds."""
    if text is None:
        return None
    match = re.fullmatch(r"(?P<number>\d{1,4}(\.\d+)?) ?(?P<unit>d|h|min|m)", text.strip().lower())
    if not match or (seconds := float(match["number"]) * _SECONDS[match["unit"]]) < 60:
        raise InputError(f"{option} {text} is not a length. Write it as 28d, 20h or 90min.")
    return round(seconds)


def parse_span(
    start: str | None, end: str | None, zone: tzinfo | None, shortest_s: int = 1
) -> tuple[int | None, int | None]:
    """Read the values of --from and --to as epoch seconds."""
    first = parse_time(start, zone, "--from") if start else None
    last = parse_time(end, zone, "--to") if end else None
    if first and last and last - first < shortest_s:
        raise InputError(f"--from {start} is not before --to {end}. Swap them, or change one.")
    return first, last


def load_log(
    paths: list[Path],
    options: LogOptions,
    start: str | None = None,
    end: str | None = None,
    language: str = "en",
    *,
    keep_outside: bool = False,
) -> "Log":
    """Read the rows between --from and --to, and tell the user on stderr how the log was understood."""
    from chamber.logs.reader import read_log
    from chamber.wording import Wording

    first, last = parse_span(start, end, options.zone())
    span = TimeRange(first or TimeRange.start, last or TimeRange.end)
    log = read_log(paths, options, span)
    for note in log.remarks:
        print(Wording(language, None).remark(note), file=sys.stderr)
    if keep_outside or span == TimeRange():
        return log
    if not span.covers(log.series.times).any():
        raise InputError(f"{paths[0]} has no rows in that span. Change --from or --to.")

    def within_span(series: "Series") -> "Series":
        rows = span.covers(series.times)
        return replace(series, times=series.times[rows], values=series.values[rows])

    return replace(log, series=within_span(log.series), every_row=within_span(log.every_row))


def check_output(option: str, path: Path | None, in_use: Iterable[Path | None], *suffixes: str) -> None:
    """Refuse a bad path for an output, before the slow part and before anything is overwritten."""
    if path is None:
        return
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"{option} {path}: name a new file that ends in {suffixes[0]}.")
    if path.resolve() in (each.resolve() for each in in_use if each):
        raise InputError(f"{option} {path} would overwrite the log or another file in use. Name a new file.")
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{option} {path} cannot be written. Name a file in a folder that exists.")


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


def write_text(out: Path, text: str, language: str) -> None:
    with writing(out, language) as file:
        file.write(text.encode(errors="replace"))

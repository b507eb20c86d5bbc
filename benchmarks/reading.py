"""Time the log reader beside plain pandas on the same clean, generated files.

python -m benchmarks.reading [--quick]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from chamber.logs.naming import KNOWN
from chamber.logs.options import LogOptions
from chamber.logs.reader import read_log

ZONE = "Europe/Berlin"
ISO = "%Y-%m-%dT%H:%M:%S+08:00"


@dataclass(frozen=True)
class Case:
    name: str
    days: int
    step: int
    time_format: str
    delimiter: str = ","
    decimal: str = "."


CASES = (
    Case("28 days of minutes, ISO with offset", 28, 60, ISO),
    Case("A year of minutes, ISO with offset", 365, 60, ISO),
    Case("A year of minutes, ISO in local time", 365, 60, "%Y-%m-%d %H:%M:%S"),
    Case("A year of minutes, day first, decimal commas", 365, 60, "%d.%m.%Y %H:%M:%S", ";", ","),
    Case("28 days of seconds, ISO with offset", 28, 1, ISO),
)


def write_log(case: Case, path: Path) -> None:
    """Twelve channels of noise, with one day's values used for every day to keep the writing short."""
    per_day = 86_400 // case.step
    noise = pd.DataFrame(np.random.default_rng(0).normal(40, 2, (per_day, 12)))
    values = noise.to_csv(
        sep=case.delimiter, decimal=case.decimal, float_format="%.3f", header=False, index=False
    )
    zone = "Asia/Shanghai" if case.time_format == ISO else ZONE
    times = pd.date_range("2026-01-01", periods=case.days * per_day, freq=f"{case.step}s", tz=zone)
    date_format, clock_format = case.time_format.split("%H")
    wall = times.tz_localize(None)
    days, dates = pd.factorize(wall.normalize())
    seconds, clocks = pd.factorize(wall - (wall.normalize() - wall[0]))
    date_texts, clock_texts = list(dates.strftime(date_format)), list(clocks.strftime("%H" + clock_format))
    with path.open("w") as file:
        file.write(case.delimiter.join(["time", *KNOWN, "air_flow"]) + "\n")
        for day, second, row in zip(days, seconds, values.splitlines() * case.days, strict=True):
            file.write(f"{date_texts[day]}{clock_texts[second]}{case.delimiter}{row}\n")


def read_with_pandas(case: Case, path: Path) -> int:
    """Told the delimiter, the decimal mark and the time format, and checking nothing."""
    frame = pd.read_csv(path, sep=case.delimiter, decimal=case.decimal)
    if case.time_format == ISO:
        return len(pd.to_datetime(frame["time"], format="ISO8601", utc=True))
    times = pd.to_datetime(frame["time"], format=case.time_format)
    return len(times.dt.tz_localize(ZONE, ambiguous="infer"))


def read_with_ours(path: Path) -> int:
    return len(read_log(path, LogOptions(timezone=ZONE)).series.times)


def cpu_seconds(read: Callable[[], int], rows: int) -> float:
    """The best of three."""
    spent = []
    for _ in range(3):
        start = time.process_time()
        if read() != rows:
            raise SystemExit("The reader lost rows.")
        spent.append(time.process_time() - start)
    return min(spent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out the month of seconds")
    cases = CASES[:-1] if parser.parse_args().quick else CASES
    print("| File | Rows | MB | read_log, s | pandas, s | pandas / read_log |\n|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        for case in cases:
            write_log(case, path)
            rows = case.days * 86_400 // case.step
            ours = cpu_seconds(partial(read_with_ours, path), rows)
            peer = cpu_seconds(partial(read_with_pandas, case, path), rows)
            size = path.stat().st_size / 1e6
            print(f"| {case.name} | {rows:,} | {size:.0f} | {ours:.2f} | {peer:.2f} | {peer / ours:.1f} |")


if __name__ == "__main__":
    main()

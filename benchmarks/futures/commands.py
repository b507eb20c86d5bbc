"""CPU time and peak memory of each command, on small, usual and tenfold inputs of simulated prices."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.futures.runs import print_table, remembered
from forecasting.futures.prices import simulate

SIZES = {"Small": (250, 2), "Usual": (2_500, 10), "Tenfold": (25_000, 100)}  # prices; contracts of 2,500
LINES = (
    "next FILE --model no-change --horizon 20",
    "next FILE --model no-change --horizon 20 --report r.html",
    "next CONTRACTS --model no-change --horizon 20",
    "backtest FILE --model no-change --test-from EARLY --predictions p.csv",
    "next FILE --sizes pulp",
    "next FILE --budget quick --save m.json",
    "next FILE --load m.json",
    "backtest FILE --sizes pulp --test-from EARLY",
    "compare FILE --sizes pulp --budget quick",
)
# A child starts out with its parent's peak memory, so a small process stands between.
_LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1024:.0f} MB", end="")
"""


def _write(file: Path, rows: int, seed: int = 0) -> pd.DatetimeIndex:
    frame = simulate(rows, seed=seed)
    frame["close"] += 5000
    opening, reach = frame["close"].shift().bfill(), np.random.default_rng(seed).exponential(4, (2, rows))
    high, low = np.maximum(opening, frame["close"]) + reach[0], np.minimum(opening, frame["close"]) - reach[1]
    frame.assign(open=opening, high=high, low=low).round(2).to_csv(file)
    return frame.index


def _measure(arguments: list[str], folder: Path) -> str:
    command = [Path(sys.executable).with_name("futures"), *arguments, "--jobs", "1"]
    return subprocess.check_output([sys.executable, "-c", _LAUNCHER, *command], cwd=folder, text=True)


def _column(rows: int, contracts: int) -> list[str]:
    with TemporaryDirectory() as name:
        folder, files = Path(name), [f"{seed}.csv" for seed in range(contracts)]
        dates = _write(folder / "prices.csv", rows)
        for seed, file in enumerate(files):
            _write(folder / file, min(rows, 2_500), seed)
        words = {"FILE": ["prices.csv"], "CONTRACTS": files, "EARLY": [f"{dates[rows // 2]:%Y-%m-%d}"]}
        return [
            _measure([part for word in line.split() for part in words.get(word, [word])], folder)
            for line in LINES
        ]


def commands(data: Path) -> None:
    columns = [remembered(["commands", size], lambda size=size: _column(*size)) for size in SIZES.values()]
    headers = [f"{name}: {rows:,} prices, {count} contracts" for name, (rows, count) in SIZES.items()]
    title = "CPU time and peak memory in one process; simulated prices, of which EARLY tests the later half"
    print_table(title, ["futures ...", *headers], zip((f"`{line}`" for line in LINES), *columns, strict=True))

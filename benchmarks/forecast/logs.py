"""The logs that are scored."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import product
from pathlib import Path

import numpy as np

from chamber.backtest.rows import Rows
from chamber.logs.options import LogOptions
from chamber.logs.reader import read_log
from chamber.model.examples import example_times
from chamber.model.history import rows_of
from chamber.model.paper import FACTORS
from chamber.series import Integers, Series
from simulators.plant import CHANNELS
from simulators.recording import record_minutes
from simulators.scenarios import make_plant

HORIZON = 20
FIRST_SEED = 7000  # the model was developed on seeds under 1000
_START = 1_767_225_600
_PROGRAMME_END = datetime(2017, 9, 1, 15, tzinfo=UTC)
# Name, file, and the time after which the file is left out.
_REAL = (
    *((f"lascar-{n}", f"lascar-chamber-{n}.txt", None) for n in (1, 4, 7)),
    *((f"lascar-{n}, programme only", f"lascar-chamber-{n}.txt", _PROGRAMME_END) for n in (1, 4, 7)),
    ("memmert", "memmert-incubator.csv", None),
    ("office-1", "office-1.txt", None),
    ("office-2", "office-2.txt", None),
    ("greenhouse", "greenhouse.csv", None),
    # Its later rows were interpolated by its author.
    ("mini-greenhouse", "mini-greenhouse.csv", datetime(2024, 9, 20, 23, tzinfo=UTC)),
)
_COLUMNS = {"mini-greenhouse": ["chamber_rh=rh in - 118", "chamber_temp=temp in - 118"]}


def scored_times(rows: Rows) -> Integers:
    """The issue times, in the last 40% of a log, whose forecasts have an answer."""
    times = example_times(rows.minutes.means(), rows.horizon)
    return times[np.searchsorted(times, rows.minutes.times[rows.first]) :]


def simulate(scenario: str, seed: int, days: int, channels: tuple[str, ...] = FACTORS) -> Series:
    minutes = record_minutes(make_plant(scenario, seed), days * 1440)
    values = np.column_stack([minutes[channel] for channel in channels])
    return Series(_START + minutes["time"].astype(np.int64), channels, values)


def simulated_logs(first_seed: int = FIRST_SEED) -> Iterator[tuple[str, Series]]:
    """Each is another chamber. Half have only the paper's seven sensors; half add set points and door."""
    cases = product(("start-up", "steps", "door", "mixed"), (1, 3), (FACTORS, tuple(CHANNELS)))
    for seed, (scenario, days, channels) in enumerate(cases, first_seed):
        yield f"{scenario}, {days} d, {len(channels)} channels", simulate(scenario, seed, days, channels)


def real_logs(folder: Path) -> Iterator[tuple[str, Series]]:
    for name, file, end in _REAL:
        log = read_log(folder / file, LogOptions(timezone="UTC", columns=_COLUMNS.get(name))).series
        yield name, rows_of(log, slice(int(np.searchsorted(log.times, end.timestamp())) if end else None))

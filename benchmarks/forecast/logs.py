"""The logs that are scored. Each has a source: logs cut from one file, or one experiment, share theirs."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from chamber.forecast.history import example_times, rows_of
from chamber.forecast.physics import PhysicsForecast, replay
from chamber.forecast.rows import SplitLog, split_log
from chamber.forecast.training import MAX_TRAINING_ROWS, issue_times
from chamber.logs.options import LogOptions
from chamber.logs.reader import read_log
from chamber.physics.observer import Observer
from chamber.physics.priors import ChamberSize
from chamber.series import Integers, Series
from simulators import events
from simulators.cabinet import Cabinet
from simulators.plant import CHANNELS
from simulators.recording import record_minutes
from simulators.scenarios import make_plant
from tests import fault_cases as faults
from tests.second_plant import SENSORS

HORIZON = 20
DESIGN_SEED, FIRST_SEED = 100, 83_000  # the first chose the settings, and the second scores them
SCENARIOS = ("steady", "steps", "door", "mixed")
_PROGRAMME_END = datetime(2017, 9, 1, 15, tzinfo=UTC)
# Name, file, source, and the time after which the file is left out. No source is in both parts.
_CHOSEN_ON = (
    *((f"lascar-{n}", f"lascar-chamber-{n}.txt", "lascar", None) for n in (1, 7)),
    *((f"lascar-{n}, programme", f"lascar-chamber-{n}.txt", "lascar", _PROGRAMME_END) for n in (4, 7)),
    ("memmert", "memmert-incubator.csv", "memmert", None),
    ("greenhouse", "greenhouse.csv", "greenhouse", datetime(2018, 9, 5, tzinfo=UTC)),
    *((f"nist-{name}", f"nist-{name}.csv", "nist", None) for name in ("ashp", "ibal")),
    ("growth-chamber", "growth-chamber.csv", "growth-chamber", None),
    *((f"cabinet-{n}", f"cabinet-{n}.csv", "cabinet", None) for n in (10, 17)),
)
_HELD_OUT = (
    *((f"office-{n}", f"office-{n}.txt", "office", None) for n in (1, 2)),
    # Its later rows were interpolated by its author.
    ("mini-greenhouse", "mini-greenhouse.csv", "mini-greenhouse", datetime(2024, 9, 20, 23, tzinfo=UTC)),
    *(
        (name, f"{name}.csv", name, None)
        for name in ("growth-box", "ecotron", "robod-room", "osu-greenhouse")
    ),
)
_COLUMNS = {"mini-greenhouse": ["chamber_rh=rh in - 118", "chamber_temp=temp in - 118"]}


class Log(NamedTuple):
    name: str
    source: str
    series: Series


class Replayed(NamedTuple):
    """A log from the four days before its split on, with the observer's forecast at every third minute."""

    history: Series
    physics: PhysicsForecast
    first: int  # the time at which the first 60% ends

    @classmethod
    def of(cls, log: Series, rows_after: int | None = None) -> "Replayed":
        rows = split_log(log, HORIZON)
        start = max(rows.first - MAX_TRAINING_ROWS["default"], 0)
        minutes = rows.minutes.rows(slice(start, rows_after and rows.first + rows_after))
        observer, history = Observer.of(minutes.channels, ChamberSize()), minutes.means()
        physics = replay(observer, minutes, issue_times(history), HORIZON)
        return cls(history, physics, int(rows.minutes.times[rows.first]))


def scored_times(rows: SplitLog) -> Integers:
    """The issue times, in the last 40% of a log, whose forecasts have an answer."""
    times = example_times(rows.minutes.means(), rows.horizon)
    return times[np.searchsorted(times, rows.minutes.times[rows.first]) :]


def simulate(scenario: str, seed: int, days: int, channels: tuple[str, ...] = SENSORS) -> Series:
    minutes = record_minutes(make_plant(scenario, seed), days * 1440)
    values = np.column_stack([minutes[channel] for channel in channels])
    return Series(faults.START + minutes["time"].astype(np.int64), channels, values)


def _script(scenario: str, seed: int, days: int) -> list[events.PlantEvent]:
    random, at = Random(seed), 0.0
    script: list[events.PlantEvent] = []
    while scenario != "steady" and (at := at + random.uniform(2, 6) * faults.HOUR) < days * 86400:
        if scenario == "steps" or (scenario == "mixed" and random.random() < 0.6):
            script.append(events.SetPoint(at, "rh_setpoint", random.randint(35, 70)))
        else:
            script.append(events.Door(at, random.uniform(20, 120)))
    return script


def _recorded(plant: object, days: int) -> Series:
    minutes, _ = faults.record(plant, days * 1440)
    times, means = np.array([each.time for each in minutes]), np.array([each.mean for each in minutes])
    return Series(times, minutes[0].channels, means)


def _second_plant(scenario: str, seed: int, days: int, channels: tuple[str, ...]) -> Series:
    script = _script(scenario, seed, days)
    plant = faults.Case("second plant", seed).build(script=script, cold=scenario == "mixed")
    return _recorded(plant, days).select([name for name in channels if name in faults.CHANNELS])


def cabinet_logs(first_seed: int) -> Iterator[Log]:
    """Each is two days of a simulated cabinet, which has loop outputs and no tanks."""
    for seed, scenario in enumerate(2 * SCENARIOS, first_seed):
        cabinet = Cabinet(seed, script=_script(scenario, seed, days=2))
        yield Log(f"{scenario}, cabinet {seed}", str(seed), _recorded(cabinet, days=2))


def simulated_logs(first_seed: int) -> Iterator[Log]:
    """Each is another chamber. Half have only the paper's seven sensors; half add set points and door."""
    cases = product(SCENARIOS, (("simulator", simulate), ("second plant", _second_plant)), (1, 3))
    for number, (scenario, (plant, make), days) in enumerate(cases):
        # So that each scenario meets both sets of channels, and both kinds of thermostat, at each length.
        seed, channels = (
            first_seed + 3 * number + number // 4,
            (SENSORS, CHANNELS)[(number + number // 2) % 2],
        )
        name = f"{scenario}, {plant}, {days} d, {'sensors only' if channels == SENSORS else 'all channels'}"
        yield Log(name, str(seed), make(scenario, seed, days, channels))


def real_logs(folder: Path, held_out: bool) -> Iterator[Log]:
    for name, file, source, end in _HELD_OUT if held_out else _CHOSEN_ON:
        log = read_log(folder / file, LogOptions(timezone="UTC", columns=_COLUMNS.get(name))).series
        yield Log(
            name,
            source,
            rows_of(log, slice(int(np.searchsorted(log.times, end.timestamp())) if end else None)),
        )

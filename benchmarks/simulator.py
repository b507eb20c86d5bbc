"""The simulator's speed, and how its population of chambers behaves: python -m benchmarks.simulator"""

import io
import time
from collections.abc import Callable
from datetime import UTC, datetime

import numpy as np

from simulators.design import DAY
from simulators.plant import Plant
from simulators.recording import Columns, record_in_chunks, record_minutes, write_log
from simulators.scenarios import SCENARIOS, make_plant

SEEDS = range(1000, 1040)
HEALTHY_SEEDS = SEEDS[:10]


def poll(plant: Plant) -> None:
    for _ in range(DAY):
        plant.advance(1)
        plant.read()


def speed() -> None:
    start = datetime(2026, 1, 1, tzinfo=UTC)
    jobs: dict[str, Callable[[Plant], object]] = {
        "advance(1) and read()": poll,
        "record_minutes": lambda plant: record_minutes(plant, 1440),
        "CSV of seconds": lambda plant: write_log(plant, 1440, start, io.StringIO(), True, False),
    }
    for name, job in jobs.items():
        plant, began = make_plant("test-28d"), time.process_time()
        job(plant)
        spent = time.process_time() - began
        print(f"{name}: {spent:.2f} s of CPU a simulated day, {spent / DAY * 1e6:.1f} µs a second")


def minutes_outside(run: Columns) -> list[int]:
    outside = (abs(run["chamber_rh"] - 45) > 3) | (abs(run["chamber_temp"] - 23) > 0.5)
    return [int(minute) + 1 for minute in np.flatnonzero(outside)]


def spread(minutes: list[int]) -> str:
    return f"{min(minutes)} to {max(minutes)} minutes, median {np.median(minutes):.0f}"


def population() -> None:
    starts = [minutes_outside(record_minutes(make_plant("start-up", seed), 720))[-1] for seed in SEEDS]
    print(f"start-up: in tolerance for good after {spread(starts)}")
    for name in ("failing-chiller", "wet-specimen", "heat-wave"):
        runs = [record_minutes(make_plant(name, seed, onset_minutes=0), 18 * 60) for seed in SEEDS]
        exits = [outside[0] for run in runs if (outside := minutes_outside(run))]
        print(f"{name}: {len(exits)} of {len(SEEDS)} leave tolerance, after {spread(exits)}")
    rh = temp = 0.0
    for seed in HEALTHY_SEEDS:
        for chunk in record_in_chunks(make_plant("test-28d", seed), SCENARIOS["test-28d"].hours * 60):
            rh = max(rh, abs(chunk["chamber_rh"] - 45).max())
            temp = max(temp, abs(chunk["chamber_temp"] - 23).max())
    print(f"test-28d: the worst second of {len(HEALTHY_SEEDS)} is {rh:.2f} %RH and {temp:.2f} K off target")


if __name__ == "__main__":
    speed()
    population()

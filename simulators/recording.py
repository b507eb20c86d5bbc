"""Runs a plant and keeps its readings, as arrays or as CSV. That is far faster than polling it."""

from collections.abc import Iterator
from datetime import datetime
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from simulators.design import MINUTE, STEP
from simulators.plant import CHANNELS, Chamber, Plant
from simulators.sensors import FAULT_CODE, NAMES

Columns = dict[str, NDArray[np.float64]]
TRUTH = ("true_rh", "true_temp", "condensed")
CHUNK_MINUTES = 360  # bounds the memory that a long run takes


def record_seconds(plant: Chamber, seconds: int) -> Columns:
    """Return what `advance(1)` then `read()` would give, `seconds` times, with NaN for a silent sensor.

    "time" is the plant's clock. "true_rh", "true_temp" and "condensed" are the truth.
    """
    if not isinstance(plant, Plant):
        return _record_by_reading(plant, seconds)
    sensors, physics = plant.sensors, plant.physics
    start, end = plant.seconds, plant.seconds + seconds
    # Between steps of the physics only the noise changes.
    rows = []
    for moment in (start, *range(start - start % STEP + STEP, end + 1, STEP)):
        plant.advance(moment - plant.seconds)
        exact = (*plant.controller.setpoints.values(), plant.door_open)
        rows.append((*sensors.levels, *sensors.spreads, *exact, physics.rh, physics.temp, physics.condensed))
    plant.advance(end - plant.seconds)

    times = np.arange(start + 1, end + 1)
    table = np.array(rows, dtype=np.float64)[times // STEP - start // STEP]
    levels, spreads, rest = np.split(table, [len(NAMES), 2 * len(NAMES)], axis=1)
    columns = (times.astype(np.float64), *sensors.read_many(start + 1, levels, spreads).T, *rest.T)
    return dict(zip(("time", *CHANNELS, *TRUTH), columns, strict=True))


def _record_by_reading(plant: Chamber, seconds: int) -> Columns:
    rows = []
    for _ in range(seconds):
        plant.advance(1)
        readings, truth = plant.read(), plant.truth()
        values = (readings.get(name, np.nan) for name in plant.channels)
        rows.append((plant.seconds, *values, truth.rh, truth.temp, truth.condensed))
    return dict(zip(("time", *plant.channels, *TRUTH), np.array(rows, dtype=np.float64).T, strict=True))


def record_in_chunks(plant: Chamber, minutes: int) -> Iterator[Columns]:
    for done in range(0, minutes, CHUNK_MINUTES):
        yield record_seconds(plant, min(CHUNK_MINUTES, minutes - done) * MINUTE)


def minute_means(seconds: Columns) -> Columns:
    """Average each 60 rows, stamped with the last. Fault codes are left out, and an empty minute is NaN."""
    means = {}
    for name, column in seconds.items():
        rows = column.reshape(-1, MINUTE)
        good = rows > FAULT_CODE  # false for NaN too
        with np.errstate(invalid="ignore"):
            means[name] = rows.sum(axis=1, where=good) / good.sum(axis=1)
    return means | {"time": seconds["time"][MINUTE - 1 :: MINUTE].copy()}


def record_minutes(plant: Chamber, minutes: int) -> Columns:
    """Return the columns of `record_seconds`, as the means of the plant's next minutes."""
    chunks = [minute_means(chunk) for chunk in record_in_chunks(plant, minutes)]
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def write_log(plant: Chamber, minutes: int, start: datetime, out: TextIO, seconds: bool, truth: bool) -> None:
    """Write a row for each minute or second, stamped at its end. `start` is the plant's second 0."""
    names = (*plant.channels, *TRUTH) if truth else plant.channels
    stamp = start.isoformat(timespec="seconds")
    origin, offset = np.datetime64(stamp[:19]), stamp[19:]
    row = f"%s{offset}" + (",%.2f" if seconds else ",%.3f") * len(names) + "\n"
    out.write(",".join(("time", *names)) + "\n")
    for chunk in record_in_chunks(plant, minutes):
        columns = chunk if seconds else minute_means(chunk)
        times = np.datetime_as_string(origin + columns["time"].astype("timedelta64[s]"))
        rows = zip(times.tolist(), *(columns[name].tolist() for name in names), strict=True)
        out.write("".join(row % values for values in rows).replace("nan", ""))

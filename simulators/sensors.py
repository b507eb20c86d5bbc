"""Models sensors that lag, are noisy, round their readings, and can fail."""

from collections.abc import Sequence
from math import exp, nan
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from simulators.design import HOUR, STEP, seeded_random

SensorState = Literal["healthy", "stuck", "drifting", "fault-code", "silent"]
FAULT_KINDS: tuple[SensorState, ...] = get_args(SensorState)
FAULT_CODE = -327.68  # what 0x8000 reads as, in hundredths
NOISE_BLOCK = 1800  # seconds of noise drawn at a time


class SensorSpec(NamedTuple):
    lag: float  # s
    noise: float  # standard deviation
    counts: int  # steps of the reading in one unit
    offset: float  # the largest calibration error


# The chamber's own two probes are the reference that the others are in error against.
SENSORS = {
    "chamber_rh": SensorSpec(lag=30, noise=0.06, counts=100, offset=0.0),
    "chamber_temp": SensorSpec(lag=40, noise=0.012, counts=100, offset=0.0),
    "temp_tank": SensorSpec(lag=12, noise=0.015, counts=100, offset=0.15),
    "dew_tank": SensorSpec(lag=12, noise=0.015, counts=100, offset=0.15),
    "dew_point": SensorSpec(lag=30, noise=0.03, counts=100, offset=0.2),
    "ambient_temp": SensorSpec(lag=60, noise=0.05, counts=10, offset=0.4),
    "ambient_rh": SensorSpec(lag=40, noise=0.2, counts=10, offset=2.0),
}
NAMES = tuple(SENSORS)
COUNTS = [model.counts for model in SENSORS.values()]


class Sensors:
    """A reading is `level + spread * noise`, rounded. Faults act on `levels` and `spreads` alone."""

    def __init__(self, seed: int, truth: Sequence[float]) -> None:
        between = seeded_random(seed, "sensors").uniform
        models = SENSORS.values()
        self._seed = seed
        self._shares = [1 - exp(-STEP / (model.lag * between(0.6, 1.5))) for model in models]
        self._healthy_spreads = [model.noise * between(0.6, 1.5) for model in models]
        self._offsets = [model.offset * between(-1, 1) for model in models]
        self._sensed = [value + offset for value, offset in zip(truth, self._offsets, strict=True)]
        self.levels, self.spreads = self._sensed, self._healthy_spreads
        self.states: dict[str, SensorState] = dict.fromkeys(NAMES, "healthy")
        # Each faulty sensor has a fixed level or an error, and a drift in each step.
        self._faults: dict[int, tuple[float, float]] = {}
        self._block = -1
        self._noise: list[list[float]] = []

    def step(self, truth: Sequence[float]) -> None:
        self.levels = self._sensed = [
            sensed + share * (value + offset - sensed)
            for value, offset, sensed, share in zip(truth, self._offsets, self._sensed, self._shares)  # noqa: B905
        ]
        if self._faults:
            self._faults = {index: (value + drift, drift) for index, (value, drift) in self._faults.items()}
            self._apply_faults()

    def fail(self, channel: str, kind: SensorState, drift_per_hour: float) -> None:
        index = NAMES.index(channel)
        self.states[channel] = kind
        if kind == "healthy":
            self._faults.pop(index, None)
        elif kind == "drifting":
            self._faults[index] = (0.0, drift_per_hour * STEP / HOUR)
        else:
            level = {"stuck": self._sensed[index], "fault-code": FAULT_CODE, "silent": nan}[kind]
            self._faults[index] = (level, 0.0)
        self._apply_faults()

    def shift(self, channel: str, by: float) -> None:
        """Change the sensor's calibration at once."""
        index = NAMES.index(channel)
        self._offsets[index] += by
        self._sensed[index] += by
        self._apply_faults()

    def _apply_faults(self) -> None:
        self.levels, self.spreads = self._sensed.copy(), self._healthy_spreads.copy()
        for index, (value, _) in self._faults.items():
            if self.states[NAMES[index]] == "drifting":
                self.levels[index] += value
            else:
                self.levels[index], self.spreads[index] = value, 0.0

    def feedback(self, channel: str) -> float | None:
        """Return the level that the chamber's controller sees. It detects a dead sensor, not a wrong one."""
        if self.states[channel] in ("fault-code", "silent"):
            return None
        return self.levels[NAMES.index(channel)]

    def read(self, second: int) -> dict[str, float]:
        block, row = divmod(second, NOISE_BLOCK)
        if block != self._block:
            self._block, self._noise = block, self._draw(block).tolist()
        return {
            name: ((level + spread * noise) * counts + 0.5) // 1 / counts
            for name, level, spread, noise, counts in zip(  # noqa: B905
                NAMES, self.levels, self.spreads, self._noise[row], COUNTS
            )
            if level == level  # a silent sensor's level is NaN
        }

    def read_many(
        self, first: int, levels: NDArray[np.float64], spreads: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """Return what `read` gives on each second from `first`, given its levels and spreads."""
        block, row = divmod(first, NOISE_BLOCK)
        blocks = range(block, (first + len(levels) - 1) // NOISE_BLOCK + 1)
        noise = np.concatenate([self._draw(each) for each in blocks])[row : row + len(levels)]
        readings: NDArray[np.float64] = np.floor((levels + spreads * noise) * COUNTS + 0.5) / COUNTS
        return readings

    def _draw(self, block: int) -> NDArray[np.float64]:
        # Noise belongs to the second and not to the call, so reading more often changes nothing.
        random = np.random.default_rng([self._seed, block])
        return random.standard_normal((NOISE_BLOCK, len(NAMES))).clip(-4, 4)

"""Whether one channel is about to leave its band, and when."""

import numpy as np

from chamber.channels import unit
from chamber.config.alarms import ForecastRule
from chamber.core.alarms.climate import NAMES, Reading
from chamber.core.alarms.latch import GOOD, UNKNOWN, Finding
from chamber.core.conformity import Band
from chamber.records import Prediction, State

WINDOW = 30


class EarlyWarning:
    def __init__(self, channel: str, state: State | None) -> None:
        self._channel = channel
        self._means: list[float] = list(state["means"]) if state else []

    def state(self) -> State:
        return {"means": list(self._means)}

    def step(
        self,
        time: int,
        reading: Reading | None,
        prediction: Prediction | None,
        band: Band,
        rule: ForecastRule,
    ) -> Finding:
        if reading is None or not reading.within(band):
            self._means = []
            return UNKNOWN
        self._means = [*self._means[1 - WINDOW :], reading.mean]
        if len(self._means) < WINDOW:
            return UNKNOWN
        slope = float(np.polyfit(np.arange(WINDOW), self._means, 1)[0])
        limit, edge = (band[1], reading.high) if slope > 0 else (band[0], reading.low)
        if abs(limit - edge) >= abs(slope) * rule.lead_minutes:
            return GOOD
        minutes = max(1, round((limit - edge) / slope))
        way, symbol = "rise above" if slope > 0 else "fall below", unit(self._channel)
        message = (
            f"{NAMES[self._channel]} is expected to {way} {limit:g} {symbol} in about {minutes} min; "
            f"it is {reading.mean:.2f} {symbol} now."
        )
        details = {"value": reading.mean, "low": band[0], "high": band[1], "limit": limit, "minutes": minutes}
        return Finding("bad", message, details, time + 60 * minutes, (way,))

"""Gives the constants that are assumed of a chamber until they are learnt, scaled to its size.

No settling time or lag of a real dew-point chamber is published, so a source that says "guess" is one.
"""

from dataclasses import dataclass
from typing import NamedTuple


class Prior(NamedTuple):
    value: float  # for 30 m³ at one air change an hour
    spread: float  # the standard deviation of its logarithm
    unit: str
    volume_power: float  # it goes with the volume to this power
    source: str


# fmt: off
PRIORS = {
    "moisture.air_minutes":     Prior(70.0, 0.55, "min", 0, "EN 717-1 sets 1 air change/h, and E1333 0.5"),
    "moisture.storage_ratio":   Prior(0.5, 1.1, "of the air's water", -0.2, "guess; walls go with the area"),
    "moisture.storage_minutes": Prior(70.0, 0.7, "min", 0, "guess"),
    # A lag that is longer than thought overshoots, while a shorter one costs only minutes.
    "moisture.source_minutes":  Prior(6.0, 0.7, "min", 0.15, "guess: the generator's water"),
    "moisture.dead_minutes":    Prior(4.0, 0.8, "min", 0.15, "guess: the duct"),
    "moisture.gain":            Prior(0.95, 0.05, "of saturation", 0, "guess: air leaves nearly saturated"),
    "moisture.room":            Prior(1200.0, 0.0, "Pa", 0, "a room at 21 °C and 48 %RH"),
    "heat.air_minutes":         Prior(6.0, 0.6, "min", 0.1, "guess: stirred air between its walls"),
    "heat.storage_ratio":       Prior(0.3, 0.9, "of the air's heat", 0, "guess: racks and boards"),
    "heat.storage_minutes":     Prior(40.0, 0.7, "min", 0, "guess"),
    "heat.source_minutes":      Prior(35.0, 0.6, "min", 0.2, "guess: the jacket"),
    "heat.dead_minutes":        Prior(1.0, 0.5, "min", 0, "guess: the pipes"),
    "heat.gain":                Prior(0.98, 0.02, "of the tank's pull", 0, "guess: an insulated jacket"),
    "heat.room":                Prior(21.0, 0.0, "°C", 0, "a heated laboratory"),
    "tank.warming_rate":        Prior(0.2, 0.0, "K/min", -0.15, "guess: 1.4 kW into 100 litres"),
    "tank.cooling_rate":        Prior(0.15, 0.0, "K/min", -0.15, "guess: 1 kW out of 100 litres"),
    "tank.lag_minutes":         Prior(1.8, 0.0, "min", 0, "guess: a relay thermostat"),
    "tank.coast_minutes":       Prior(1.5, 0.0, "min", 0, "guess: the element and the sensor"),
}
# fmt: on
USUAL_VOLUME = 30.0
USUAL_TEMP = 23.0  # °C, as in EN 717-1; it stands in for a missing thermometer
_STATED_SPREAD = 0.2  # of an air change that the lab has stated


@dataclass(frozen=True)
class ChamberSize:
    volume_m3: float | None = None
    air_change_per_hour: float | None = None

    def prior(self, name: str) -> Prior:
        prior = PRIORS[name]
        if name == "moisture.air_minutes" and self.air_change_per_hour:
            return prior._replace(value=60 / self.air_change_per_hour, spread=_STATED_SPREAD)
        factor = ((self.volume_m3 or USUAL_VOLUME) / USUAL_VOLUME) ** prior.volume_power
        return prior._replace(value=prior.value * factor)

"""The forecast from physics alone: the heat balance, then the moisture balance, on the channels at hand."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from chamber import channels
from chamber.model.balance import HEAT_PRIOR, MOISTURE_PRIOR, Balance
from chamber.model.history import Windows, or_else
from chamber.model.projection import PAST_MINUTES, Projection
from chamber.model.psychrometrics import saturation_pressure
from chamber.model.tanks import HEAT, MOISTURE, Drive, Plans, coming_tank, past_tank, without_glitches
from chamber.series import Floats

USUAL_TEMP = 23.0  # stands in for a missing thermometer; only changes matter
_RIPPLES = (0.35, 0.1)  # %RH and K; a smaller expected change may be no more than the tanks' relays


class Course(NamedTuple):
    rh: Floats  # the change by each coming minute
    temp: Floats
    surprises: Floats  # for each past minute, the change in RH that the balance did not expect
    driven: (
        Floats  # for RH and for temperature, from 0 to 1: whether a known tank and a clear move are at work
    )


def past_temp(seen: Windows) -> Floats:
    return without_glitches(or_else(seen.column(channels.TEMP)[:, -PAST_MINUTES:], USUAL_TEMP))


def humidity_course(projection: Projection, rh: Floats, temp: Floats, tank: Floats) -> tuple[Floats, Floats]:
    """The change in RH and its past surprises. `temp` and `tank` run on to the horizon."""
    per_percent = saturation_pressure(temp) / 100
    vapour = rh * per_percent[:, :PAST_MINUTES]
    warming = rh[:, -1:] * (per_percent - per_percent[:, :1])
    change, surprises = projection(vapour, saturation_pressure(tank), warming)
    ahead = (vapour[:, -1:] + change) / per_percent[:, PAST_MINUTES:]
    return ahead - rh[:, -1:], surprises / per_percent[:, :PAST_MINUTES]


def _move(past: Floats, coming: Floats) -> Floats:
    """The size of the move under way. The last hour counts too, as a move is not over where it turns."""
    return np.asarray(np.maximum(np.abs(coming[:, -1]), np.ptp(past[:, -60:], axis=1) / 3))


@dataclass(frozen=True)
class Physics:
    horizon: int
    moisture: Balance = MOISTURE_PRIOR
    heat: Balance = HEAT_PRIOR

    @cached_property
    def _projections(self) -> tuple[Projection, Projection]:
        return Projection(self.heat, self.horizon), Projection(self.moisture, self.horizon)

    def course(self, seen: Windows, plans: Plans) -> Course:
        heat, moisture = self._projections
        temp = past_temp(seen)
        warming, _ = heat(temp, self._tank(seen, HEAT, self.heat, plans))
        warming[np.isnan(seen.column(channels.TEMP)[:, -1])] = 0.0
        rh, surprises = humidity_course(
            moisture,
            seen.column(channels.RH)[:, -PAST_MINUTES:],
            np.hstack([temp, temp[:, -1:] + warming]),
            self._tank(seen, MOISTURE, self.moisture, plans),
        )
        moves = np.column_stack([_move(seen.column(channels.RH), rh), _move(temp, warming)]) / _RIPPLES
        known = np.column_stack([drive.is_known(seen) for drive in (MOISTURE, HEAT)])
        return Course(rh, warming, surprises, known * (moves - 1).clip(0, 1))

    def _tank(self, seen: Windows, drive: Drive, balance: Balance, plans: Plans) -> Floats:
        past = past_tank(seen, drive, balance, PAST_MINUTES)
        coming = coming_tank(
            past, seen.column(drive.set_point), plans.get(drive.set_point), balance, self.horizon
        )
        return np.hstack([past, coming])

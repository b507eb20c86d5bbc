"""Running a balance forward from a window of readings.

What the tank does not explain of the window is put down to a disturbance, minute by minute. Its past then
fixes the hidden state, and its recent average is assumed to go on. So the projection has no offset, needs no
state of its own, and is the same in training, in a backtest and after a restart.
"""

import numpy as np

from chamber.model.balance import Balance
from chamber.series import Floats

PAST_MINUTES = 120
_SHOCK_RANK = int(0.9 * PAST_MINUTES)


def _convolution(response: Floats) -> Floats:
    """The matrix M for which `inputs @ M` sums each input's response."""
    minutes = np.arange(len(response))
    return np.asarray(np.triu(response[minutes - minutes[:, None]]))


class Projection:
    def __init__(self, balance: Balance, horizon: int) -> None:
        to_tank, to_disturbance = balance.step_responses(PAST_MINUTES + horizon)
        self._balance = balance
        self._from_tank = _convolution(np.diff(to_tank, prepend=0))
        self._from_disturbance = _convolution(np.diff(to_disturbance, prepend=0))
        past = self._from_disturbance[:PAST_MINUTES, :PAST_MINUTES]
        self._to_disturbance = _convolution(np.linalg.solve(past.T, np.eye(PAST_MINUTES)[0]))
        self._lasting = to_disturbance[:horizon]
        weights = np.exp(np.arange(1 - PAST_MINUTES, 1) / balance.disturbance_minutes)
        self._weights = weights / weights.sum()

    def __call__(self, air: Floats, tank: Floats, warming: Floats | None = None) -> tuple[Floats, Floats]:
        """The air's change over each coming minute, and the past disturbances beyond the one projected.

        `air` covers the past; `tank` the past and the horizon. So does `warming`: the vapour pressure that
        would keep RH constant as the temperature moves, less that at the start.
        """
        explained = (tank - tank[:, :1]) @ self._from_tank
        if warming is not None:
            # Storage that holds its RH: the same balance in a variable that rises with the temperature.
            held = self._balance.sorption * warming
            withdrawn = held / self._balance.air_minutes + np.diff(held, prepend=0)
            explained += held - withdrawn @ self._from_disturbance
        disturbances = (air - air[:, :1] - explained[:, :PAST_MINUTES]) @ self._to_disturbance
        lasting = self._average(disturbances)
        ahead = (
            explained[:, PAST_MINUTES:]
            + disturbances @ self._from_disturbance[:PAST_MINUTES, PAST_MINUTES:]
            + lasting * self._lasting
        )
        return ahead + air[:, :1] - air[:, -1:], disturbances - lasting

    def _average(self, disturbances: Floats) -> Floats:
        # An open door is a shock, not a trend: a minute counts for at most twice the usual deviation.
        middle = np.sort(disturbances)[:, PAST_MINUTES // 2, None]
        deviations = disturbances - middle
        limit = 2 * np.sort(np.abs(deviations))[:, _SHOCK_RANK, None]
        return np.asarray(middle + np.minimum(np.maximum(deviations, -limit), limit) @ self._weights[:, None])

"""The experts on one channel's change over the horizon, and the blend of their opinions."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from chamber.model.experts.blend import Blend
from chamber.model.experts.forest import LeafMeans
from chamber.model.experts.ridge import Ridge
from forecasting.arrays import Flags, Floats, Integers

NO_CHANGE, BALANCE = 0, 1  # their places among the opinions
_SHOCK_SCALES = 6.0


class Cases(NamedTuple):
    """What the experts are told, with a row per issue time."""

    features: Floats
    leaves: Integers
    scales: Floats  # how much the channel has lately been moving
    given: Floats  # the opinions of those that do not learn: no change, the balance and any others

    def take(self, rows: Flags | slice) -> "Cases":
        return Cases(self.features[rows], self.leaves[rows], self.scales[rows], self.given[rows])


@dataclass(frozen=True)
class Committee:
    ridges: tuple[Ridge, ...]  # each corrects the balance
    analogues: LeafMeans  # of the change itself, and of what the balance missed
    blend: Blend

    def opinions(self, cases: Cases) -> Floats:
        balance = cases.given[:, BALANCE]
        change, missed = self.analogues.predict(cases.leaves).T
        corrected = [balance + ridge.predict(cases.features, cases.scales) for ridge in self.ridges]
        return np.column_stack([cases.given, change, balance + missed, *corrected])

    def learn(self, cases: Cases, changes: Floats) -> Self:
        balance = cases.given[:, BALANCE]
        missed = changes - balance
        # One opening of the door must not be forecast again each time things look as they did before it.
        bounded = missed.clip(-_SHOCK_SCALES * cases.scales, _SHOCK_SCALES * cases.scales)
        return replace(
            self,
            ridges=tuple(ridge.learn(cases.features, cases.scales, missed) for ridge in self.ridges),
            analogues=self.analogues.learn(
                cases.leaves, cases.scales, np.column_stack([balance + bounded, bounded])
            ),
        )

    def reweigh(self, opinions: Floats, cases: Cases, changes: Floats) -> Self:
        """`opinions` must be those held before the outcomes were known."""
        return replace(self, blend=self.blend.learn(opinions - changes[:, None], cases.scales))

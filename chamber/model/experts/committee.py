"""The experts on one channel's change over the horizon, and the blend of their opinions."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from chamber.model.experts.blend import Blend
from chamber.model.experts.forest import Forest, LeafMeans
from chamber.model.experts.ridge import Ridge
from forecasting.arrays import Flags, Floats, Integers

NO_CHANGE, BALANCE = 0, 1  # their places among the opinions
_SHOCK_SCALES = 2.5
# Until moves have been seen, the experts are weighed as if each had made one error of this size.
_PRESUMED_OF_BALANCE = 1.0
_PRESUMED_OF_CORRECTIONS = 2.5
_PRESUMED_OF_OTHERS = 25.0


class Cases(NamedTuple):
    """What the experts are told, with a row per issue time."""

    features: Floats
    leaves: Integers
    scales: Floats  # the size of error to expect
    driven: Floats  # from 0 at rest to 1 when the tanks, or a door just shut, make the balance expect a move
    given: Floats  # the opinions of those that do not learn: no change, the balance and any others

    def take(self, rows: Flags | slice) -> "Cases":
        return Cases._make(column[rows] for column in self)


@dataclass(frozen=True)
class Committee:
    """The balance is best on the move and worst at rest, so each state has its own blend."""

    ridges: tuple[Ridge, ...]
    analogues: LeafMeans  # of the change itself, and of what the balance missed
    at_rest: Blend
    on_the_move: Blend

    @classmethod
    def blank(cls, ridges: tuple[Ridge, ...], forest: Forest, given: tuple[bool, ...]) -> Self:
        """`given` says of each given opinion whether it builds on the balance."""
        corrects = [*given, False, True, *(bool(ridge.on_balance) for ridge in ridges)]
        presumed = np.where(corrects, _PRESUMED_OF_CORRECTIONS, _PRESUMED_OF_OTHERS)
        presumed[BALANCE] = _PRESUMED_OF_BALANCE
        moving = Blend(np.diag(presumed**2))
        return cls(ridges, LeafMeans.blank(forest, targets=2), Blend(0 * moving.products), moving)

    def opinions(self, cases: Cases) -> Floats:
        balance = cases.given[:, BALANCE]
        change, missed = self.analogues.predict(cases.leaves).T
        linear = [ridge.predict(cases.features, cases.scales, balance) for ridge in self.ridges]
        return np.column_stack([cases.given, change, balance + missed, *linear])

    def weights(self, cases: Cases) -> Floats:
        driven = cases.driven[:, None]
        return (1 - driven) * self.at_rest.weights + driven * self.on_the_move.weights

    def weighing_as(self, other: "Committee") -> Self:
        return replace(self, at_rest=other.at_rest, on_the_move=other.on_the_move)

    def learn(self, cases: Cases, changes: Floats) -> Self:
        balance = cases.given[:, BALANCE]
        # One opening of the door must not be forecast again each time things look as they did before it.
        missed = (changes - balance).clip(-_SHOCK_SCALES * cases.scales, _SHOCK_SCALES * cases.scales)
        return replace(
            self,
            ridges=tuple(
                ridge.learn(cases.features, cases.scales, balance, changes) for ridge in self.ridges
            ),
            analogues=self.analogues.learn(cases.leaves, cases.scales, np.column_stack([changes, missed])),
        )

    def reweigh(self, opinions: Floats, cases: Cases, changes: Floats) -> Self:
        """`opinions` must be those held before the outcomes were known."""
        errors = opinions - changes[:, None]
        return replace(
            self,
            at_rest=self.at_rest.learn(errors, cases.scales, 1 - cases.driven),
            on_the_move=self.on_the_move.learn(errors, cases.scales, cases.driven),
        )

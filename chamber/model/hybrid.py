"""The default model: the balances carry the trend, an SVR learns what they miss, and a committee that keeps
learning weighs both against no change and some simpler learners.
"""

from dataclasses import dataclass

import numpy as np

from chamber.channels import RH, TEMP
from chamber.model.experts.committee import NO_CHANGE, Cases, Committee
from chamber.model.experts.forest import Forest
from chamber.model.features import Description, Features
from chamber.model.forecaster import Paths, Provenance
from chamber.model.history import answered, changes_after, or_else
from chamber.model.tanks import Plans, plans_followed
from chamber.series import Floats, Integers, Series
from forecasting.arrays import Flags
from forecasting.svr import Svr

CATCH_UP_MINUTES = 2 * 1440  # after a restart or a roll-back, how much of the past is learnt again
GIVEN_ON_BALANCE = (False, True, True, False)  # no change, the balance, the SVR, the recent level
_MIN_BLOCK_MINUTES = 20
_FEATURE_LIMIT = 100.0
_DOUBT_PER_MOVE = 0.1


@dataclass(frozen=True)
class Scaling:
    centres: Floats
    spreads: Floats
    calm: Floats  # the least scale of a change in RH, and in temperature
    kernel_weights: Floats  # so that each kind of feature counts alike, however many it has
    kernel_powers: Floats  # 1 for the features that grow with the size of a move, else 0

    @property
    def ripple(self) -> float:
        """The largest of the changes in RH that are usual here."""
        return 8 * float(self.calm[0])

    def features(self, description: Description) -> Floats:
        standard = (np.hstack(list(description.groups.values())) - self.centres) / self.spreads
        return or_else(standard, 0.0).clip(-_FEATURE_LIMIT, _FEATURE_LIMIT)

    def scales(self, description: Description) -> Floats:
        return description.unrest + self.calm

    def kernel_scales(self, scales: Floats) -> Floats:
        """The SVR's say shrinks when all is calm, but is not blown up by a storm."""
        return np.asarray(np.minimum(scales, self.ripple))

    def kernel_inputs(self, features: Floats, scales: Floats) -> Floats:
        """An RBF cannot extrapolate, so it is shown the shape of a move rather than its size."""
        size = scales[:, None] / (self.ripple / 2)
        return np.asarray(np.arcsinh(features / size**self.kernel_powers) * self.kernel_weights)


@dataclass(frozen=True)
class HybridModel:
    provenance: Provenance
    features: Features
    scaling: Scaling
    svr: Svr  # of what the balance misses, in scales
    forest: Forest
    committees: tuple[Committee, ...]  # on RH and on temperature, as they were when training ended

    def start(self) -> "HybridForecaster":
        return HybridForecaster(self)

    def cases(self, description: Description) -> list[Cases]:
        """For RH, and for temperature."""
        features = self.scaling.features(description)
        leaves = self.forest.leaves(features)
        rh_scales, temp_scales = self.scaling.scales(description).T
        rh, temp = description.course.rh[:, -1], description.course.temp[:, -1]
        svr = rh + self.scaling.kernel_scales(rh_scales) * self.svr.predict(
            self.scaling.kernel_inputs(features, rh_scales)
        )
        # Ripple and noise return to the recent level; a move much larger than them does not.
        level = description.to_level / (1 + (description.to_level / self.scaling.ripple) ** 4)
        still = np.zeros(len(rh))
        rh_driven, temp_driven = description.course.driven.T
        return [
            Cases(
                features,
                leaves,
                rh_scales,
                rh_driven,
                np.column_stack([still, rh, svr, level]),
            ),
            Cases(features, leaves, temp_scales, temp_driven, np.column_stack([still, temp])),
        ]


class HybridForecaster:
    """Learns in blocks fixed on the clock, from the history alone, so a restart rebuilds what it had learnt.

    A block is at least a horizon long. When block k begins, all of block k - 2 has fallen due.
    """

    def __init__(self, model: HybridModel) -> None:
        self._model = model
        self._length = 60 * max(model.provenance.horizon, _MIN_BLOCK_MINUTES)
        self._block = model.provenance.trained_until // self._length
        self.committees = self._earlier = model.committees

    def __call__(self, history: Series, times: Integers, plans: Plans) -> Paths:
        model = self._model
        description = model.features.describe(history, times, plans)
        cases = model.cases(description)
        courses = description.course.rh, description.course.temp
        paths = np.empty((2, *courses[0].shape))
        blocks = times // self._length
        for block in sorted(set(blocks.tolist())):
            self._advance(history, block)
            rows = blocks == block
            for path, course, committee, its_cases in zip(
                paths, courses, self.committees, cases, strict=True
            ):
                path[rows] = _path(committee, its_cases.take(rows), course[rows])
        # Errors grow far less than in proportion to the unrest; the cube root scored best.
        doubt = np.cbrt(cases[0].scales + _DOUBT_PER_MOVE * np.abs(paths[0, :, -1]))
        return Paths(paths[0], paths[1] if TEMP in model.features.channels else None, doubt)

    def _advance(self, history: Series, block: int) -> None:
        if block <= self._block:
            return
        model, horizon = self._model, self._model.provenance.horizon
        first = max(self._block + 1, block - 60 * CATCH_UP_MINUTES // self._length)
        since = max((first - 2) * self._length, model.provenance.trained_until - 60 * horizon + 1)
        times = answered(history, horizon, since, (block - 1) * self._length)
        self._block = block
        if not len(times):
            self._earlier = self.committees
            return
        # With the set points that really followed, a controller's moves are never mistaken for a habit.
        plans = plans_followed(history, times, horizon)
        cases = model.cases(model.features.describe(history, times, plans))
        changes = changes_after(history, times, horizon, (RH, TEMP)).T
        for due in range(first - 2, block - 1):
            rows = times // self._length == due
            learnt = [
                _learn(now, then, its_cases, its_changes, rows)
                for now, then, its_cases, its_changes in zip(
                    self.committees, self._earlier, cases, changes, strict=True
                )
            ]
            self._earlier, self.committees = self.committees, tuple(learnt)


def _learn(now: Committee, then: Committee, cases: Cases, changes: Floats, rows: Flags) -> Committee:
    rows = rows & ~np.isnan(changes)
    if not rows.any():
        return now
    cases, changes = cases.take(rows), changes[rows]
    return now.learn(cases, changes).reweigh(then.opinions(cases), cases, changes)


def _path(committee: Committee, cases: Cases, course: Floats) -> Floats:
    """The balance gives the path its shape, and the committee its end."""
    weights = committee.weights(cases)
    shape = course * (1 - weights[:, NO_CHANGE, None])
    correction = (committee.opinions(cases) * weights).sum(axis=1) - shape[:, -1]
    return np.asarray(shape + correction[:, None] * np.arange(1, course.shape[1] + 1) / course.shape[1])

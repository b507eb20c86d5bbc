"""What the learners are told about a moment: recent moves, levels, the balance's view, and other days."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from chamber.channels import RH, RH_SETPOINT, TEMP
from chamber.model.history import Windows, or_else, windows
from chamber.model.physics import Course, Physics
from chamber.model.projection import PAST_MINUTES
from chamber.model.tanks import Plans
from chamber.series import Floats, Integers, Series

DAYS_BACK = 3
_DAY = 86_400
# Edges of the spans whose means are compared with the present, in minutes ago at a 20-minute horizon.
_OWN_LAGS = (1, 2, 3, 5, 7, 10, 13, 17, 21, 26, 32, 40, 50, 60, 80, 120)
_OTHER_LAGS = (1, 3, 6, 10, 16, 26, 45, 120)
_SURPRISE_MINUTES = (2, 6, 20)


class Description(NamedTuple):
    groups: dict[str, Floats]  # features by kind; NaN where a channel is lost
    course: Course
    unrest: Floats  # [issue time, (RH, temperature)]: the recent size of what is hard to foresee
    to_level: Floats  # from RH to its median of late


class _Filters(NamedTuple):
    """Matrices that reduce windows."""

    own: Floats
    others: Floats
    surprises: Floats
    motion: Floats
    sums: Floats  # of the surprises, over each span of one horizon
    recent_sums: Floats


def _span_means(length: int, spans: list[tuple[int, int]]) -> Floats:
    """The matrix that turns a window into its means over spans given in minutes ago."""
    ago = np.arange(length)[::-1]
    return np.column_stack([((start <= ago) & (ago < stop)) / (stop - start) for start, stop in spans])


def _fading_mean(length: int, minutes: float) -> Floats:
    weights = np.exp(np.arange(1 - length, 1) / minutes)
    return np.asarray(weights / weights.sum())


@dataclass(frozen=True)
class Features:
    channels: tuple[str, ...]  # RH first
    physics: Physics

    def describe(self, history: Series, times: Integers, plans: Plans) -> Description:
        horizon = self.physics.horizon
        seen = windows(history, times, PAST_MINUTES * self._stretch, horizon).select(self.channels)
        course = self.physics.course(seen, plans)
        rh = seen.values[:, 0]
        filters = self._filters
        to_go = seen.column(RH_SETPOINT)[:, -1] - rh[:, -1]
        angle = times % _DAY * (2 * np.pi / _DAY)
        groups = {
            "own": rh @ filters.own,
            "balance": np.column_stack(
                [
                    course.rh[:, [horizon // 2, -1]],
                    course.temp[:, -1],
                    course.surprises @ filters.surprises,
                    to_go,
                ]
            ),
            "others": (seen.values[:, 1:] @ filters.others).reshape(len(times), -1),
            "days": self._other_days(history, seen),
            "levels": seen.values[:, :, -1],
            "clock": np.column_stack([np.sin(angle), np.cos(angle)]),
        }
        recent = np.sort(rh[:, -3 * max(horizon, 10) :])
        to_level = recent[:, recent.shape[1] // 2] - rh[:, -1]
        return Description(groups, course, self._unrest(seen, course), to_level)

    def _unrest(self, seen: Windows, course: Course) -> Floats:
        horizon = self.physics.horizon
        both = np.stack([seen.values[:, 0], or_else(seen.column(TEMP), 0.0)], axis=1)
        unrest: Floats = np.sqrt((both[..., horizon:] - both[..., :-horizon]) ** 2 @ self._filters.motion)
        # A move that the balance explains is far less of a reason to expect errors.
        unexplained = np.sqrt((course.surprises @ self._filters.sums) ** 2 @ self._filters.recent_sums)
        unrest[:, 0] = 0.2 * unrest[:, 0] + 0.8 * np.minimum(unrest[:, 0], unexplained)
        return unrest

    @property
    def _stretch(self) -> int:
        return -(-self.physics.horizon // 20)

    @cached_property
    def _filters(self) -> _Filters:
        length = PAST_MINUTES * self._stretch
        present = _span_means(length, [(0, 1)])
        own, others = (
            present - _span_means(length, list(pairwise(lag * self._stretch for lag in lags)))
            for lags in (_OWN_LAGS, _OTHER_LAGS)
        )
        surprises = np.column_stack([_fading_mean(PAST_MINUTES, minutes) for minutes in _SURPRISE_MINUTES])
        motion = _fading_mean(length - self.physics.horizon, 40 * self._stretch)
        span = min(self.physics.horizon, PAST_MINUTES // 2)
        sums = _span_means(PAST_MINUTES, [(ago, ago + span) for ago in reversed(range(PAST_MINUTES - span))])
        return _Filters(
            own, others, surprises, motion, sums * self.physics.horizon, _fading_mean(PAST_MINUTES - span, 40)
        )

    @cached_property
    def _day_filter(self) -> Floats:
        """For a window that ends two horizons after this time of day."""
        step = self.physics.horizon
        close, wide = step // 10, step // 2
        spans = [(ago * step - half, ago * step + half + 1) for half in (close, wide) for ago in (1, 2, 3)]
        ahead, then, before, around_ahead, around_then, _ = _span_means(4 * step, spans).T
        return np.column_stack([ahead - then, around_ahead - around_then, then - before, ahead])

    def _other_days(self, history: Series, seen: Windows) -> Floats:
        """How RH moved around this time yesterday, and on average over the last few days."""
        horizon = self.physics.horizon
        ends = seen.times + 120 * horizon - _DAY * np.arange(1, DAYS_BACK + 1)[:, None]
        rh = Series(history.times, (RH,), history.column(RH)[:, None])
        days = windows(rh, ends.ravel(), 4 * horizon, horizon).values[:, 0] @ self._day_filter
        days = days.reshape(DAYS_BACK, len(seen.times), -1)
        days[..., -1] -= seen.values[:, 0, -1]
        known = np.maximum((~np.isnan(days)).sum(axis=0), 1)
        return np.hstack([days[0], or_else(days, 0.0).sum(axis=0) / known])

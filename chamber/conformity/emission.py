"""Works out a test's emission result, in mg/m³, from its samplings by the profile's procedure."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from chamber.config.standards import SamplingPlan, Standard, SteadyRule
from chamber.conformity.events import PlannedEvent

_DAY_S = 86400
_ROUNDING = 1e-9  # a result exactly on a limit must not be lost to binary arithmetic


@dataclass(frozen=True)
class Withdrawal:
    time: int
    by: str
    reason: str


@dataclass(frozen=True)
class Sampling:
    number: int  # from 1 in each test, in the order in which they were entered
    event: PlannedEvent
    is_open: bool = False  # nobody has said when it ends, so it lasts as long as an event may
    value: float | None = None
    withdrawal: Withdrawal | None = None

    def is_under_way(self, time: int) -> bool:
        return self.withdrawal is None and self.event.start <= time < self.event.end


@dataclass(frozen=True)
class Emission:
    """The emission is the result that the test is run for. It does not affect the climate's verdict."""

    results: tuple[float, ...]  # of the samplings that count, in the order of time
    steady: bool
    value: float | None  # None while there is no result, or while the profile's rule gives none
    limit: float | None
    is_final: bool
    stated_by: str = ""  # who stated that the steady state was reached, for a profile with no rule

    @property
    def is_within_limit(self) -> bool | None:
        """Return whether the final value is within the limit, or None if either is lacking."""
        if self.value is None or self.limit is None or not self.is_final:
            return None
        return self.value <= self.limit + _ROUNDING


@dataclass(frozen=True)
class NextSampling:
    earliest: int
    due: int  # if it starts later than this, the day has too few samplings


def emission_of(
    samplings: Iterable[Sampling], standard: Standard, stated_by: str = "", is_complete: bool = False
) -> Emission:
    """Apply the profile's rule to the results. A test `is_complete` once it has run its planned length."""
    measured = [
        (each.event.start, each.value) for each in _not_withdrawn(samplings) if each.value is not None
    ]
    starts, results = [start for start, _ in measured], tuple(value for _, value in measured)
    rule, limit = standard.steady_state, standard.emission_limit
    if rule and _is_steady(starts[-rule.results :], results[-rule.results :], rule, standard.sampling):
        return Emission(results, True, fmean(results[-rule.results :]), limit, is_final=True)
    value = results[-1] if results and (is_complete or not rule) else None
    return Emission(results, bool(stated_by), value, limit, is_complete or bool(stated_by), stated_by)


def next_sampling(
    samplings: Iterable[Sampling], standard: Standard, started: int, planned_s: int | None
) -> NextSampling | None:
    """Work out the next sampling that the profile's plan asks for, or return None if there is none."""
    plan, valid = standard.sampling, _not_withdrawn(samplings)
    if plan is None or emission_of(valid, standard).steady:
        return None
    first_day = started + (plan.from_day - 1) * _DAY_S
    starts = [each.event.start for each in valid if each.event.start >= first_day]
    earliest = max([first_day, *(each.event.start + plan.apart_s for each in valid)])
    if len(starts) < plan.per_day:
        due = first_day + _DAY_S - (plan.per_day - len(starts)) * plan.apart_s
    else:
        due = starts[-plan.per_day] + _DAY_S
    is_over = planned_s is not None and max(earliest, due) >= started + planned_s
    return None if is_over else NextSampling(earliest, max(earliest, due))


def _not_withdrawn(samplings: Iterable[Sampling]) -> list[Sampling]:
    return sorted((each for each in samplings if not each.withdrawal), key=lambda each: each.event.start)


def _is_steady(
    starts: list[int], results: tuple[float, ...], rule: SteadyRule, plan: SamplingPlan | None
) -> bool:
    """Return whether the results meet the steady-state rule. Results too close in time never do."""
    are_too_close = plan and any(later - earlier < plan.apart_s for earlier, later in pairwise(starts))
    if len(results) < rule.results or are_too_close:
        return False
    mean = fmean(results)
    allowed = max(mean * rule.within_percent / 100, rule.within_mg_m3)
    return max(max(results) - mean, mean - min(results)) <= allowed + _ROUNDING

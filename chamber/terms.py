"""What each chamber is held to, from its configuration and from what people have entered."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np

from chamber.channels import REFERENCE_OF
from chamber.config.chamber import ChamberConfig
from chamber.config.root import Config
from chamber.config.target import Target
from chamber.conformity.emission import next_sampling
from chamber.conformity.events import LONGEST_EVENT_S, LONGEST_RECOVERY_S
from chamber.conformity.limits import Band, Limit, OpenRun, Terms, limits_of
from chamber.conformity.probes import Calibration, ProbeCheck, ProbeHistory, in_force
from chamber.storage.runs import (
    EVENT_ACTIONS,
    TestRun,
    events_of,
    last_idle_spans,
    list_runs,
    running,
    samplings_of,
)
from chamber.storage.settings import calibrations, probe_checks, requested_checks, settings_over_time
from chamber.storage.store import FOREVER, Store
from chamber.storage.trail import Entry, entries, record_time

_LATE_S = 3600  # an event that is over may still bear on a minute that the daemon has yet to judge


@dataclass(frozen=True)
class _CachedTerms:
    trail_mark: object
    chambers: list[ChamberConfig]
    terms: dict[str, Terms]


_cache: WeakKeyDictionary[Store, _CachedTerms] = WeakKeyDictionary()


@dataclass(frozen=True)
class LimitsSpan:
    """This holds the limits that applied in (after, until]."""

    after: int
    until: int
    limits: dict[str, Limit]
    run: int | None


def terms_in_force(store: Store, chambers: Iterable[ChamberConfig]) -> dict[str, Terms]:
    """Return each chamber's terms. The daemon asks often, so the answer is kept until the trail grows."""
    chambers = list(chambers)
    newest = store.trail_mark()
    cached = _cache.get(store)
    if cached is None or (cached.trail_mark, cached.chambers) != (newest, chambers):
        cached = _cache[store] = _CachedTerms(newest, chambers, _read_terms(store, chambers))
    return cached.terms


def limits_over_time(store: Store, config: Config, chamber: str, after: int, until: int) -> list[LimitsSpan]:
    """Return the limits over the whole span, in parts of which no two in a row are alike."""
    runs, every = list_runs(store, chamber), calibrations(store, chamber)
    settings = settings_over_time(store, config, chamber, after, until)
    changes = {time for run in runs for time in (run.started, run.stopped or after)}
    changes |= {each.time for each in every} | {each.since for each in settings}
    stretches: list[LimitsSpan] = []
    for start, end in pairwise([after, *sorted(time for time in changes if after < time < until), until]):
        run = next((each for each in runs if each.started <= start < (each.stopped or end)), None)
        then = next((each for each in reversed(settings) if each.since <= start), settings[0])
        terms = _terms(then.target, then.limits, run, in_force(every, start))
        run_id = run.id if run else None
        if stretches and (stretches[-1].limits, stretches[-1].run) == (terms.limits, run_id):
            start = stretches.pop().after
        stretches.append(LimitsSpan(start, end, terms.limits, run_id))
    return stretches


def _read_terms(store: Store, chambers: Sequence[ChamberConfig]) -> dict[str, Terms]:
    now = record_time(store)
    recent: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries(store, actions=EVENT_ACTIONS, after=now - LONGEST_EVENT_S - LONGEST_RECOVERY_S):
        recent[entry.chamber].append(entry)
    idle, found = last_idle_spans(store), {}
    for each in chambers:
        history = ProbeHistory(calibrations(store, each.name), probe_checks(store, each.name))
        every = in_force(history.calibrations, FOREVER)
        calibrated = {name: last for name, last in every.items() if name in each.channels}
        run = running(store, each.name, with_notes=False)
        terms = replace(
            _terms(each.target, each.channel_limits(), run, calibrated),
            run=_open_run(store, run) if run else None,
            events=tuple(e for e in events_of(store, recent[each.name]) if e.recovered_by > now - _LATE_S),
            idle=idle.get(each.name),
        )
        checks = _last_checks(history, calibrated, terms.limits)
        wrong = {
            name: last.error for name, last in checks.items() if name in terms.limits and not last.agrees
        }
        found[each.name] = replace(terms, checks=checks, unchecked=wrong | requested_checks(store, each.name))
    return found


def _last_checks(
    history: ProbeHistory, calibrated: Mapping[str, Calibration], limits: Mapping[str, Limit]
) -> dict[str, ProbeCheck]:
    """Return each probe's last check, or else the certificate that has taken its place."""
    checks = {name: ProbeCheck(name, each.valid_from, 0.0, True) for name, each in calibrated.items()}
    for name, last in {each.channel: each for each in history.checks}.items():
        if history.superseded_at(last, limits[name].band if name in limits else None) is None:
            checks[name] = last
    return checks


def _open_run(store: Store, run: TestRun) -> OpenRun:
    profile = run.profile
    samplings = samplings_of(store, run) if profile.sampling else []
    upcoming = next_sampling(samplings, profile, run.started, run.plan.planned_s)
    return OpenRun(run.id, run.started, run.policy, run.sample, upcoming.due if upcoming else None)


def _terms(
    target: Target | None,
    own_limits: Mapping[str, Band],
    run: TestRun | None,
    calibrated: Mapping[str, Calibration],
) -> Terms:
    corrections = {name: each.correction for name, each in calibrated.items()}
    uncertainties = {name: each.uncertainty for name, each in calibrated.items()}
    due = {name: each.overdue_from for name, each in calibrated.items()}
    guards = {}
    if run:
        plan = run.plan
        # A limit that is added during a run is watched too, though the run is not judged by it.
        added = {name: band for name, band in own_limits.items() if name not in run.target.bands()}
        target, own_limits = run.target, added | plan.limits
        guards = uncertainties if plan.guard_band else {}
    limits = limits_of(target, own_limits, corrections, guards)
    for name in limits.keys() & calibrated.keys():
        at_low, at_middle, at_high = map(calibrated[name].correction_at, np.linspace(*limits[name].band, 3))
        if calibrated[name].points:
            limits[name] = replace(
                limits[name], correction=at_middle, corrections_at_limits=(at_low, at_high)
            )
            corrections[name] = at_middle
    for name, reference in REFERENCE_OF.items():
        if name in limits and reference in calibrated:
            corrections[reference] = calibrated[reference].correction_at(sum(limits[name].band) / 2)
    return Terms(target, limits, uncertainties=uncertainties, corrections=corrections, due=due)

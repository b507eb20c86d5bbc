"""Works out each chamber's limits, test and certificates from its configuration and people's entries."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from chamber.channels import REFERENCE_OF
from chamber.config.chamber import ChamberConfig
from chamber.config.root import Config
from chamber.config.standards import Target
from chamber.conformity.emission import next_sampling
from chamber.conformity.events import LONGEST_EVENT_S, LONGEST_RECOVERY_S
from chamber.conformity.limits import Band, Limit, OpenRun, Terms, limits_of, narrowed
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
class LimitsSpan:
    """A span holds the limits that applied in (after, until]."""

    after: int
    until: int
    limits: dict[str, Limit]
    run: int | None


def terms_in_force(store: Store, chambers: Sequence[ChamberConfig]) -> dict[str, Terms]:
    """Return each chamber's terms. The daemon asks often, so the answer is kept until the trail grows."""
    return store.cached(_read_terms, list(chambers))


def limits_over_time(store: Store, config: Config, chamber: str, after: int, until: int) -> list[LimitsSpan]:
    """Return the limits over the whole span, in parts of which no two in a row are alike."""
    runs, every = list_runs(store, chamber), calibrations(store, chamber)
    settings = settings_over_time(store, config, chamber, after, until)
    changes = {time for run in runs for time in (run.started, run.stopped or after)}
    changes |= {each.time for each in every} | {each.since for each in settings}
    spans: list[LimitsSpan] = []
    for start, end in pairwise([after, *sorted(time for time in changes if after < time < until), until]):
        run = next((each for each in runs if each.started <= start < (each.stopped or end)), None)
        then = next((each for each in reversed(settings) if each.since <= start), settings[0])
        terms = _terms(then.target, then.limits, run, in_force(every, start))
        run_id = run.id if run else None
        if spans and (spans[-1].limits, spans[-1].run) == (terms.limits, run_id):
            start = spans.pop().after
        spans.append(LimitsSpan(start, end, terms.limits, run_id))
    return spans


def _read_terms(store: Store, chambers: Sequence[ChamberConfig]) -> dict[str, Terms]:
    now = record_time(store)
    recent: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries(store, actions=EVENT_ACTIONS, after=now - LONGEST_EVENT_S - LONGEST_RECOVERY_S):
        recent[entry.chamber].append(entry)
    idle, found = last_idle_spans(store), {}
    for each in chambers:
        certificates, run = calibrations(store, each.name), running(store, each.name, with_notes=False)
        calibrated = {
            name: last for name, last in in_force(certificates, FOREVER).items() if name in each.channels
        }
        terms = _terms(each.target, each.channel_limits(), run, calibrated)
        # A probe's certificate stands for a check, until a check is made that it does not supersede.
        checks = {name: ProbeCheck(name, last.valid_from, 0.0, True) for name, last in calibrated.items()}
        for name, last in {check.channel: check for check in probe_checks(store, each.name)}.items():
            band = terms.limits[name].band if name in terms.limits else None
            if ProbeHistory(name, certificates).superseded_at(last, band) is None:
                checks[name] = last
        wrong = {
            name: last.error for name, last in checks.items() if name in terms.limits and not last.agrees
        }
        found[each.name] = replace(
            terms,
            run=_open_run(store, run) if run else None,
            events=tuple(e for e in events_of(store, recent[each.name]) if e.recovered_by > now - _LATE_S),
            idle=idle.get(each.name),
            checks=checks,
            unchecked=wrong | requested_checks(store, each.name),
        )
    return found


def _open_run(store: Store, run: TestRun) -> OpenRun:
    profile = run.profile
    samplings = samplings_of(store, run) if profile.sampling else []
    upcoming = next_sampling(samplings, profile, run.started, run.plan.planned_s)
    return OpenRun(run.id, run.started, run.policy, run.sample, upcoming.due if upcoming else None)


def _terms(
    target: Target | None, own: Mapping[str, Band], run: TestRun | None, calibrated: Mapping[str, Calibration]
) -> Terms:
    """Return the terms that follow from the limits and the certificates. `own` are the channels' limits."""
    if run:
        # A limit that is added during a run is watched too, though the run is not judged by it.
        added = {name: band for name, band in own.items() if name not in run.target.bands()}
        target, own = run.target, added | run.plan.limits
    limits, corrections = limits_of(target, own), {name: each.correction for name, each in calibrated.items()}
    for name in limits.keys() & calibrated.keys():
        guard = calibrated[name].uncertainty if run and run.plan.guard_band else 0.0
        band = narrowed(limits[name].band, guard)
        at_low, corrections[name], at_high = map(calibrated[name].correction_at, np.linspace(*band, 3))
        limits[name] = Limit(*band, corrections[name], (at_low, at_high) if calibrated[name].points else None)
    for name, reference in REFERENCE_OF.items():
        if name in limits and reference in calibrated:
            corrections[reference] = calibrated[reference].correction_at(sum(limits[name].band) / 2)
    uncertainties = {name: each.uncertainty for name, each in calibrated.items()}
    due = {name: each.overdue_from for name, each in calibrated.items()}
    return Terms(target, limits, uncertainties=uncertainties, corrections=corrections, due=due)

"""On simulated chambers: how soon and how rightly faults are named, and how often a healthy one is accused.

python -m benchmarks.diagnosis [--first-seed 66000] [--seeds 4] [--only faults|healthy|cabinets]
"""

import argparse
import copy
from collections import Counter, defaultdict
from random import Random
from statistics import geometric_mean, median

import numpy as np

from chamber.engine import Engine, State
from chamber.series import Series
from simulators import cabinet, events
from tests.control_rig import chamber_of
from tests.fault_cases import CHANNELS, HOUR, KINDS, Case, play, record, without

PLANTS = ("simulator", "second plant")
TARGET, TOLERANCE = np.array([45, 23]), np.array([3, 0.5])
HEALTHY_DAYS, WATCHED_MINUTES = 7, 720


def new_engine(channels=CHANNELS):
    return Engine(chamber_of(channels, None, period=1), Series.empty(), State())


def errors(minutes):
    return np.abs(np.array([each.mean[:2] for each in minutes]) - TARGET)


def first(flags):
    found = np.flatnonzero(flags)
    return int(found[0]) + 1 if len(found) else None


def minute_outside(truth):
    return first((np.abs(truth - TARGET) > TOLERANCE).any(axis=1))


def fault_trials(case, at_rest):
    """For each kind of fault, the minutes from its onset to each thing of note.

    The alarms of the healthy week, which also sets the rival's limits, are counted in `at_rest`.
    """
    onset, healthy = 60 * (12, 26, 40)[case.seed % 3], {}
    for kind in KINDS:
        own_loop = kind == "hidden drift" or case.seed % 4 > 1
        if own_loop not in healthy:
            plant, engine = case.build(own_loop), new_engine()
            raised = play(engine, before := record(plant, onset)[0])
            at_onset = copy.deepcopy((plant, engine))
            raised += play(engine, after := record(plant, HEALTHY_DAYS * 1440 - onset)[0])
            healthy[own_loop] = at_onset, errors(before + after).max(axis=0)
            at_rest.update([f"{each.kind} {each.subject}" for _, each in raised], days=HEALTHY_DAYS)
        (plant, engine), tightest = copy.deepcopy(healthy[own_loop])
        plant.schedule(case.fault(kind, 60 * onset + 5))
        minutes, truth = record(plant, WATCHED_MINUTES)
        raised = play(engine, minutes)
        named = [(number, each.subject) for number, each in raised if each.kind == "fault"]
        yield {
            "kind": kind,
            "named": named[0][0] if named else WATCHED_MINUTES,
            "right": bool(named) and named[0][1] == KINDS[kind],
            "told": raised[0][0] if raised else np.inf,
            "left": minute_outside(truth),
            "rival": first((errors(minutes) > tightest).any(axis=1)) or WATCHED_MINUTES,
        }


def print_faults(cases):
    by_kind, at_rest = defaultdict(list), Counter()
    for trial in (trial for case in cases for trial in fault_trials(case, at_rest)):
        by_kind[trial["kind"]].append(trial)
    by_kind["all"] = [row for rows in by_kind.values() for row in rows]
    print("| Fault | Right part | Minutes, median | ÷ the tightest quiet limit | 10 min ahead |")
    print("|---" * 5 + "|")
    for kind, rows in by_kind.items():
        ratios = [row["named"] / row["rival"] for row in rows]
        # A fault that takes the climate out within a quarter of an hour allows no such warning.
        ahead = [row["told"] <= row["left"] - 10 for row in rows if (row["left"] or 0) > 15]
        right, minutes = sum(row["right"] for row in rows), median(row["named"] for row in rows)
        ratio = f"{geometric_mean(ratios):.2f} ({median(ratios):.2f})"
        print(f"| {kind} | {right} of {len(rows)} | {minutes:g} | {ratio} | {sum(ahead)} of {len(ahead)} |")
    print(f"Alarms of any kind at rest: {dict(at_rest)}")


def busy_script(seed, days, with_loads=True):
    """Doors, loadings and new set points, none of which is a fault."""
    random, script, at = Random(seed), [], 8.0 * HOUR
    while (at := at + random.choice((1, 3, 8, 20)) * HOUR * random.uniform(0.7, 1.3)) < days * 86400:
        choices = (
            [events.Door(at, random.uniform(20, 240))],
            [events.Door(at, 300), events.Load(at, random.choice((30, 55, 70)))],
            [events.SetPoint(at, "rh_setpoint", random.choice((35, 42, 46, 50, 60, 65)))],
        )
        script += random.choices(choices, (3, with_loads, 2))[0]
    return script


def print_false_faults(title, recordings, *views):
    """Each view is the channels that the diagnosis is not given."""
    for lacking in views:
        counts = Counter()
        for minutes in recordings:
            shown = without(minutes, *lacking)
            counts.update(
                each.subject for _, each in play(new_engine(shown[0].channels), shown) if each.kind == "fault"
            )
        days = sum(map(len, recordings)) // 1440
        print(f"{title}, without {lacking}: {counts.total()} faults in {days} days. {dict(counts)}")


def print_healthy(cases, days=4):
    plants = (case.build(case.seed % 4 > 1, busy_script(case.seed, days), cold=True) for case in cases)
    recordings = [record(plant, days * 1440)[0] for plant in plants]
    print_false_faults("Cold start, doors, loads and moves", recordings, (), ("door",))


def print_cabinets(seeds, days=3):
    for part, subject in (events.Humidifier, "rh_loop"), (events.Chiller, "temp_loop"):
        leads, right = [], 0
        for seed in seeds:
            random = Random(seed)
            onset, fading = random.randrange(360, 1560), round(60 / random.uniform(0.04, 0.12))
            minutes, truth = record(
                cabinet.Cabinet(seed, script=[part(60 * onset, 0, 60 * fading)]), onset + fading
            )
            named = [
                (n - onset, each.subject)
                for n, each in play(new_engine(cabinet.CHANNELS), minutes)
                if each.kind == "fault"
            ]
            if left := minute_outside(truth[onset:]):
                leads.append(left - named[0][0] if named else 0)
                right += bool(named) and named[0][0] > 0 and named[0][1] == subject
        print(f"{subject}: named rightly in {right} of {len(leads)}, with leads of {sorted(leads)} minutes.")
    plants = (cabinet.Cabinet(seed, script=busy_script(seed, days, with_loads=False)) for seed in seeds)
    recordings = [record(plant, days * 1440)[0] for plant in plants]
    print_false_faults("Cabinets with doors and moves", recordings, ("door",), ("door", *cabinet.OUTPUTS))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--first-seed", type=int, default=66_000, help="lower seeds were used in development")
    parser.add_argument("--seeds", type=int, default=4, help="for each kind of plant")
    parser.add_argument("--only", choices=("faults", "healthy", "cabinets"))
    options = parser.parse_args()
    cases = [Case(plant, options.first_seed + n) for plant in PLANTS for n in range(options.seeds)]
    if options.only in (None, "faults"):
        print_faults(cases)
    if options.only in (None, "healthy"):
        print_healthy(cases)
    if options.only in (None, "cabinets"):
        print_cabinets(range(options.first_seed, options.first_seed + 2 * options.seeds))


if __name__ == "__main__":
    main()

"""How often the second opinion holds up a healthy test, and how often it lets a wrong probe pass.

    python -m benchmarks.probes [--chambers 40] [--first-seed 100]

Each simulated chamber, of two builds and of 1 or 30 m³, runs under its own loop. It is loaded with
conditioned boards as a test starts. The test is judged as if it had been stopped at each of several lengths.
"""

import argparse
from collections import Counter
from random import Random

import numpy as np

from chamber.channels import RH, TEMP
from chamber.conformity.events import PlannedEvent
from chamber.conformity.excursions import find_excursions
from chamber.conformity.limits import Policy
from chamber.conformity.probes import ProbeCheck, ProbeHistory
from chamber.conformity.recording import recording_of_minutes
from chamber.conformity.second_opinion import weigh_doubts, with_second_opinions
from chamber.series import Minutes
from simulators.events import Door, Load, SensorFault
from simulators.recording import record_minutes
from simulators.scenarios import make_plant
from tests.second_plant import SENSORS, OtherChamber

START = 1_767_225_600
BANDS = {RH: (42.0, 48.0), TEMP: (22.5, 23.5)}
HOURS = (3, 6, 12, 24, 72)
WIRINGS = {"dew point": ("dew_point", "temp_tank"), "dew-point tank only": ("dew_tank", "temp_tank")}
LOADING = PlannedEvent("loading", START, START + 600, 4 * 3600, "Li")


def simulate(seed, hours, faults=()):
    """Return each minute's readings, and the true RH and temperature."""
    random, volume = Random(seed), (1, 30)[seed // 2 % 2]
    script = [Door(0, random.uniform(180, 480)), Load(0, random.uniform(43, 50)), *faults]
    if seed % 2:
        plant = make_plant("steady", seed, mode="climate", volume=volume, events=script)
        return record_minutes(plant, 60 * hours)
    plant, rows = OtherChamber(seed // 2, volume=volume, own_loop=True, script=script), []
    for _ in range(60 * hours):
        plant.advance(60)
        means = [level + random.gauss(0, noise / 60**0.5) for level, noise in plant.levels()]
        rows.append([*means, plant.truth().rh, plant.truth().temp])
    return dict(zip((*SENSORS, "true_rh", "true_temp"), np.transpose(rows), strict=True))


def judged(columns, minutes, supplies, checks=()):
    """Return the doubts that may hide an excursion, and whether the readings showed one after the loading."""
    channels, end = (RH, TEMP, *supplies), START + 60 * minutes
    mean = np.column_stack([columns[name][:minutes] for name in channels])
    times, count = START + 60 * np.arange(1, minutes + 1), np.full(mean.shape, 60)
    stored = Minutes(times, channels, mean, mean, mean, count, np.zeros(minutes, bool))
    recording = recording_of_minutes(stored, BANDS, START, end, [LOADING])
    recording = with_second_opinions(recording, BANDS, lambda name: ProbeHistory(name, checks=checks))
    policy = Policy(allow_events=True)
    doubts = [
        each for name, band in BANDS.items() for each in weigh_doubts(recording, name, band, policy, ())
    ]
    is_outside = any(each.end > LOADING.recovered_by for each in find_excursions(recording, BANDS))
    return [each for each in doubts if each.outcome == "may-hide"], is_outside


def healthy(seeds):
    passed, asked = Counter(), 0
    for seed in seeds:
        columns = simulate(seed, max(HOURS))
        looks = (judged(columns, minutes, WIRINGS["dew point"]) for minutes in range(20, 1441, 20))
        asked += any(not each.is_fading for doubts, _ in looks for each in doubts)
        for hours in HOURS:
            checks = {"no check": None, "a check half-way": 1800 * hours, "a check at the end": 3600 * hours}
            for wiring, supplies in WIRINGS.items():
                for when, time in checks.items():
                    made = [ProbeCheck(RH, START + time, 0.0, True)] if time else []
                    doubts, _ = judged(columns, 60 * hours, supplies, made)
                    passed[wiring, when, hours] += not doubts
    print(f"Healthy tests with no probe in doubt, of {len(seeds)}\n")
    print("| Supply | Checks |", " | ".join(f"{hours} h" for hours in HOURS), "|")
    print("|---" * (len(HOURS) + 2) + "|")
    for row in dict.fromkeys((wiring, when) for wiring, when, _ in passed):
        print("|", " | ".join([*row, *(str(passed[*row, hours]) for hours in HOURS)]), "|")
    print(f"\nThe daemon would have asked for a check on the first day of {asked} of them.")


def wrong(seeds):
    """Each test is stopped half an hour after the true climate has left its limits, and again later."""
    counts = Counter()
    for seed in seeds:
        random = Random(f"fault {seed}")
        channel = RH if seed % 8 < 6 or seed % 2 == 0 else TEMP  # the second build has no temperature loop
        rate = random.choice((-1, 1)) * random.uniform(0.3, 1.5) * (1 if channel == RH else 0.15)
        fault = SensorFault(random.uniform(0, 12) * 3600, channel, "drifting", rate)
        columns = simulate(seed, 32, [fault])
        outside = (np.abs(columns["true_rh"] - 45) > 3) | (np.abs(columns["true_temp"] - 23) > 0.5)
        left = 240 + int(outside[240:].argmax())
        for later in (30, 60, 180) if outside[left] else ():
            for wiring, supplies in WIRINGS.items():
                counts[wiring, later, any(judged(columns, min(left + later, outside.size), supplies))] += 1
    print("\nDrifting probes that did not pass, by the time from the true excursion's start to the stop\n")
    for wiring, later in dict.fromkeys((wiring, later) for wiring, later, _ in counts):
        caught, missed = counts[wiring, later, True], counts[wiring, later, False]
        print(f"{wiring}, {later} min: {caught} of {caught + missed}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chambers", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=100)
    options = parser.parse_args()
    for measure in healthy, wrong:
        measure(range(options.first_seed, options.first_seed + options.chambers))

"""On measured logs with sound sensors: false faults, freezes written into them, and early warnings.

python -m benchmarks.replay DATA [--only chosen|held-out]
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from chamber.channels import RH, TEMP
from chamber.config.standards import Target
from chamber.conformity.frozen import frozen_spans
from chamber.conformity.series import ChannelSeries
from chamber.logs.options import LogOptions
from chamber.logs.reader import read_log
from chamber.replay import replay

LOGS = {
    "chosen": [
        "cabinet-10.csv",
        "cabinet-17.csv",
        "greenhouse.csv",
        "lascar-chamber-1.txt",
        "lascar-chamber-4.txt",
        "lascar-chamber-7.txt",
        "memmert-incubator.csv",
        "nist-ashp.csv",
        "nist-ibal.csv",
        "office-1.txt",
        "office-2.txt",
        "robod-room.csv",
    ],
    "held-out": [
        "ecotron.csv",
        "growth-box.csv",
        "growth-chamber.csv",
        "hoboware-export.csv",
        "mini-greenhouse.csv",
        "osu-greenhouse.csv",
    ],
}
COLUMNS = {"mini-greenhouse.csv": ["chamber_rh=rh in - 118", "chamber_temp=temp in - 118"]}
INTERPOLATED_FROM = {"mini-greenhouse.csv": 1_726_873_200}  # by its author
LIVELY = 0.75  # the share of rows in which RH changes, in a log with a row at least every two minutes
TRUE_WITHIN_S = 3600


def load(folder, name):
    series = read_log([folder / name], LogOptions(timezone="UTC", columns=COLUMNS.get(name))).series
    kept = series.times < INTERPOLATED_FROM.get(name, np.inf)
    return replace(series, times=series.times[kept], values=series.values[kept])


def target_holding(log, share):
    """Limits about each median, with this share of the readings inside them."""
    limits = {}
    for key, channel in ("rh", RH), ("temp", TEMP):
        if channel in log.channels:
            middle = np.nanmedian(log.column(channel))
            limits |= {
                key: middle,
                f"{key}_tolerance": np.nanquantile(abs(log.column(channel) - middle), share),
            }
    return Target(**limits)


def minutes_to_find_freezes(log):
    """For a freeze of RH at each of five rows. The rule is the same for alarms and for reports."""
    rh, found = ChannelSeries.of(log.times, log.column(RH)), []
    if np.mean(np.diff(rh.mean) != 0) < LIVELY or np.median(np.diff(rh.times)) > 120:
        return found
    for row in np.linspace(0.2, 0.9, 5) * len(rh.times):
        times = rh.times[: int(row)]
        times = np.append(times, times[-1] + 60 * np.arange(1, 181))
        values = np.append(rh.mean[: int(row)], np.full(180, rh.mean[int(row) - 1]))
        lengths = range(10, 181, 5)
        is_found = (
            any(
                last == times[int(row) + n - 1]
                for _, last in frozen_spans(ChannelSeries.of(times[: int(row) + n], values[: int(row) + n]))
            )
            for n in lengths
        )
        found.append(next((n for n, yes in zip(lengths, is_found, strict=True) if yes), np.inf))
    return found


def warnings_come_true(alarms):
    """For each early warning, whether its limit was crossed within an hour."""
    raised = [each for each in alarms if each.state == "active"]
    crossings = [each for each in alarms if each.came_true]
    return [
        any(
            each.subject == warning.subject and 0 <= each.time - warning.time <= TRUE_WITHIN_S
            for each in crossings
        )
        for warning in raised
        if warning.kind == "forecast_excursion"
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=LOGS)
    options = parser.parse_args()
    print("| Log | Days | Faults | Frozen spans | Minutes to find a freeze | True warnings | ms a row |")
    print("|---" * 7 + "|")
    for name in [name for group in LOGS if options.only in (None, group) for name in LOGS[group]]:
        log = load(options.data / "humidity", name)
        started = time.process_time()
        alarms = list(replay(log, target_holding(log, 0.97), {}))
        cost = 1000 * (time.process_time() - started) / len(log.times)
        faults = [
            f"{each.subject} {each.reason}"
            for each in alarms
            if (each.kind, each.state) == ("fault", "active")
        ]
        frozen = sum(len(frozen_spans(ChannelSeries.of_series(log, channel))) for channel in (RH, TEMP))
        days, warnings = len(log.times) * np.median(np.diff(log.times)) / 86400, warnings_come_true(alarms)
        cells = (
            name,
            f"{days:.1f}",
            faults,
            frozen,
            minutes_to_find_freezes(log),
            f"{sum(warnings)} of {len(warnings)}",
        )
        print("| " + " | ".join(map(str, cells)) + f" | {cost:.2f} |", flush=True)


if __name__ == "__main__":
    main()

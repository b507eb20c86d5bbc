"""Closed-loop control beside a fixed set point and two PI loops, on simulated chambers.

python -m benchmarks.control [--first-seed 96000] [--seeds 4] [--tasks first cold] [--jacket] [--no-rivals]
"""

import argparse
import copy
import sys
from collections import defaultdict
from statistics import geometric_mean, mean, median

import numpy as np

from chamber.records import Advice
from simulators.events import Door
from simulators.scenarios import make_plant
from tests import control_rivals as rivals
from tests.control_rig import CHANNELS, SETPOINT, Rig, follow_advice, run_law
from tests.second_plant import OtherChamber

KINDS = ("simulator", "second plant")
VOLUMES = (1, 30, 50)  # m³; the product is not told which
LAGS = (0.5, 1.0, 2.0)
# Start, first target, second target. Every third chamber of the simulator has boards in it.
MOVES = ((45, 55, 45), (55, 45, 60), (45, 60, 50), (45, 65, 40), (50, 38, 45), (45, 50, 42))
PRODUCT, FIXED, TEXTBOOK, SEARCHED = "MPC", "fixed set point", "PI, textbook", "PI, searched"
FIRST, SECOND, COLD = "First move, no history", "Second move", "Cold start"
LOADING, STEADY, ADVICE = "Loading", "Steady", "Advice"
TASK_OPTIONS = {
    "first": FIRST,
    "second": SECOND,
    "cold": COLD,
    "loading": LOADING,
    "steady": STEADY,
    "advice": ADVICE,
}


def build(kind, seed, lag, rh=45.0, scenario="steady", loaded=False):
    volume = VOLUMES[seed // 2 % len(VOLUMES)]
    if kind == "simulator":
        return make_plant(
            scenario, seed, lag_scale=lag, rh=rh, loaded=loaded, onset_minutes=120, volume=volume
        )
    return OtherChamber(seed, lag, rh, cold=scenario == "start-up", volume=volume)


def right_setpoint(kind, seed, lag, rh):
    """The one fixed value that holds `rh` in this chamber on this day, as an operator would find by trial."""
    plant = build(kind, seed, lag, rh)
    chart = plant.read()[SETPOINT]
    minutes = int(480 * lag)
    miss = np.mean(run_law(plant, rivals.fixed(chart), minutes).rh[minutes // 2 :]) - rh
    return chart - miss / (0.065 * rh)


class Trial:
    """Every task on one chamber."""

    def __init__(self, kind, seed, lag, with_rivals, channels):
        self.chamber, self.with_rivals = (kind, seed, lag), with_rivals
        self.channels, self.rows = channels, []
        self.advised = None
        self._steady = {}
        self._searched = None
        start = build(kind, seed, lag)
        self._textbook = with_rivals and rivals.textbook_gains(start, self.steady(45), int(480 * lag))

    def steady(self, rh):
        if rh not in self._steady:
            self._steady[rh] = right_setpoint(*self.chamber, rh)
        return self._steady[rh]

    def compare(self, task, rig, rh, minutes, **known):
        """Runs each rival from a copy of the plant as it now is, and then the product on the plant itself."""
        laws = {FIXED: rivals.fixed(self.steady(rh))}
        if self.with_rivals:
            if task != STEADY or self._searched is None:
                self._searched = rivals.searched_gains(rig.plant, rh, self.steady(rh), minutes * 2 // 3)
            laws[TEXTBOOK] = rivals.pi_loop(rh, self.steady(rh), *self._textbook)
            laws[SEARCHED] = rivals.pi_loop(rh, self.steady(rh), *self._searched)
        # The fixed set point gets longer, or its time would often be cut short.
        traces = {
            name: run_law(
                copy.deepcopy(rig.plant), law, minutes * (2 if name == FIXED and task != STEADY else 1)
            )
            for name, law in laws.items()
        }
        spent, traces[PRODUCT] = rig.cpu_seconds, rig.run(rh, minutes)
        for name, trace in traces.items():
            self.rows.append(
                {
                    "chamber": self.chamber,
                    "task": task,
                    "by": name,
                    "minutes": trace.settled(rh),
                    "fixed": traces[FIXED].settled(rh),
                    "searched": traces[SEARCHED].settled(rh) if self.with_rivals else None,
                    "overshoot": trace.overshoot(rh),
                    "wet": max(trace.condensed) > 0,
                    "rms": trace.rms(rh),
                    "writes": trace.writes * 1440 / minutes,
                    "ms": (rig.cpu_seconds - spent) / minutes * 1000,
                }
                | known
            )

    def advise(self, start, rh):
        """An operator who follows the advice, looking every ten minutes, until within ±3 %RH."""
        plant, minutes = build(*self.chamber, start), int(360 * self.chamber[2])
        fixed = run_law(copy.deepcopy(plant), rivals.fixed(self.steady(rh)), 2 * minutes)
        rig = Rig(plant, config=None)
        trace = follow_advice(rig, rh, minutes)
        took, advice = trace.settled(rh, 3), next(each for each in rig.records if isinstance(each, Advice))
        promised = (advice.ready_with - advice.time) / 60 if advice.ready_with else np.inf
        row = {"minutes": took, "fixed": fixed.settled(rh, 3), "moves": trace.writes, "promised": promised}
        self.advised = row | {"overshoot": trace.overshoot(rh)}

    def run(self, tasks):
        kind, seed, lag = self.chamber
        start, *targets = MOVES[seed % len(MOVES)]
        rig = Rig(build(kind, seed, lag, start, loaded=seed % 3 == 2), channels=self.channels)
        for task, rh in zip((FIRST, SECOND), targets, strict=True):
            if task in tasks or SECOND in tasks:
                limit = rivals.time_at_the_limit(rig.plant, rh, int(900 * lag))
                best = rivals.best_possible_time(rig.plant, rh, limit)
                self.compare(task, rig, rh, best + int(270 * lag), limit=limit, best=best)
        if ADVICE in tasks:
            self.advise(start, targets[0])
        if COLD in tasks:
            rig = Rig(build(kind, seed, lag, scenario="start-up"), channels=self.channels)
            best = rivals.soonest_recovery(rig.plant, 45, int(240 * lag))
            self.compare(COLD, rig, 45, int(480 * lag), best=best)
        if LOADING in tasks:
            rig = Rig(build(kind, seed, lag, scenario="loading"), channels=(*self.channels, "door"))
            rig.run(45, 119)
            if kind != "simulator":
                rig.plant.schedule(Door(0, 30))
                rig.plant.load(28 if seed % 3 == 0 else 65)
            self.compare(LOADING, rig, 45, int(480 * lag))
        if STEADY in tasks:
            rig = Rig(build(kind, seed, lag), channels=self.channels)
            rig.run(45, 120)
            self.compare(STEADY, rig, 45, 720)
        return self.rows


def share(flags):
    flags = list(flags)
    return f"{sum(flags)}/{len(flags)}"


def move_columns(rows):
    ratios = [row["minutes"] / row["limit"] for row in rows]
    return {
        "time / limit, median": f"{median(ratios):.2f}",
        "geometric mean": f"{geometric_mean(ratios):.2f}",
        "worst": f"{max(ratios):.2f}",
        "≤ 1.10": share(ratio <= 1.1 for ratio in ratios),
        "overshoot, median": f"{median(row['overshoot'] for row in rows):.2f}",
        "largest": f"{max(row['overshoot'] for row in rows):.2f}",
        "≤ 0.5": share(row["overshoot"] <= 0.5 for row in rows),
    }


def recovery_columns(rows):
    ratios = [row["fixed"] / row["minutes"] for row in rows]
    # A loading has no useful bound, so it is set beside the searched PI loop.
    yardstick = "the bound" if "best" in rows[0] else "searched PI"
    over = [row["minutes"] / (row.get("best") or row["searched"] or np.nan) for row in rows]
    return {
        "minutes, median": f"{median(row['minutes'] for row in rows):.0f}",
        "times sooner, geometric mean": f"{geometric_mean(ratios):.1f}",
        "least": f"{min(ratios):.1f}",
        "≥ 3": share(ratio >= 3 for ratio in ratios),
        f"over {yardstick}, geometric mean": f"{np.exp(np.log(over).mean()):.2f}",
        "median": f"{median(over):.2f}",
        "condensation": share(row["wet"] for row in rows),
    }


def steady_columns(rows):
    return {
        "RMS error, mean": f"{mean(row['rms'] for row in rows):.2f}",
        "worst": f"{max(row['rms'] for row in rows):.2f}",
        "≤ 0.2": share(row["rms"] <= 0.2 for row in rows),
        "writes a day": f"{mean(row['writes'] for row in rows):.0f}",
    }


TASKS = {
    FIRST: move_columns,
    SECOND: move_columns,
    COLD: recovery_columns,
    LOADING: recovery_columns,
    STEADY: steady_columns,
}


def print_table(task, rows):
    groups = defaultdict(list)
    for row in rows:
        groups[row["by"]].append(row)
    ours = groups.pop(PRODUCT)
    table = {PRODUCT: ours}
    table |= {f"MPC, lags × {lag:g}": [row for row in ours if row["chamber"][2] == lag] for lag in LAGS}
    table |= {f"MPC, {kind}": [row for row in ours if row["chamber"][0] == kind] for kind in KINDS}
    if task in (FIRST, SECOND):
        table["best possible"] = [row | {"minutes": row["best"], "overshoot": 0.5} for row in ours]
    if task == COLD:
        table["physical bound"] = [row | {"minutes": row["best"], "wet": False} for row in ours]
    lines = {name: TASKS[task](group) for name, group in (table | groups).items()}
    headings = lines[PRODUCT].keys()
    print(f"\n| {task} | {' | '.join(headings)} |\n|---|{'--:|' * len(headings)}")
    for name, cells in lines.items():
        print(f"| {name} | {' | '.join(cells.values())} |")
    print(f"\nCPU time of one step: {mean(row['ms'] for row in ours):.2f} ms")


def print_advice(rows):
    moves = [row["moves"] for row in rows]
    sooner = geometric_mean(row["fixed"] / row["minutes"] for row in rows)
    error = median(abs(row["promised"] / row["minutes"] - 1) for row in rows)
    print(
        f"Advice, followed: {median(moves):g} moves (at most {max(moves)}); in tolerance {sooner:.1f} times "
        f"sooner than with the fixed set point; overshoot up to {max(row['overshoot'] for row in rows):.1f} "
        f"%RH; the first minute's estimate of the wait is off by {error:.0%} (median)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--first-seed", type=int, default=96_000, help="lower seeds were used in development")
    parser.add_argument(
        "--seeds", type=int, default=4, help="for each kind of chamber and each scale of lags"
    )
    parser.add_argument(
        "--no-rivals", action="store_true", help="skip the PI loops, which take most of the time"
    )
    parser.add_argument("--each", action="store_true", help="also print the product's every run")
    parser.add_argument("--tasks", nargs="+", choices=TASK_OPTIONS, default=list(TASK_OPTIONS))
    parser.add_argument("--jacket", action="store_true", help="also give the product the channel temp_tank")
    options = parser.parse_args()
    tasks = [TASK_OPTIONS[name] for name in options.tasks]
    channels = (*CHANNELS, "temp_tank") if options.jacket else CHANNELS
    rows, advised = [], []
    for kind in KINDS:
        for number, lag in enumerate(LAGS):
            first = options.first_seed + number * options.seeds
            for seed in range(first, first + options.seeds):
                print(f"{kind} {seed}, lags × {lag:g}", file=sys.stderr)
                trial = Trial(kind, seed, lag, not options.no_rivals, channels)
                rows += trial.run(tasks)
                advised.append(trial.advised)
    if ADVICE in tasks:
        print_advice(advised)
    for task in (each for each in TASKS if each in tasks):
        of_task = [row for row in rows if row["task"] == task]
        print_table(task, of_task)
        for row in of_task:
            if options.each and row["by"] == PRODUCT:
                print(
                    {
                        key: round(value, 2) if isinstance(value, float) else value
                        for key, value in row.items()
                    }
                )


if __name__ == "__main__":
    main()

"""Prints the forecast's tables for docs/results.md. Example: python -m benchmarks.forecast --data DIR"""

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.forecast.accuracy import RIVALS, print_accuracy
from benchmarks.forecast.defaults import print_defaults
from benchmarks.forecast.intervals import print_intervals
from benchmarks.forecast.logs import (
    DESIGN_SEED,
    FIRST_SEED,
    Log,
    cabinet_logs,
    real_logs,
    simulate,
    simulated_logs,
)
from benchmarks.forecast.parts import print_channels, print_parts
from benchmarks.forecast.searches import print_searches
from benchmarks.forecast.speed import print_costs, print_tuning
from chamber.channels import DEW_POINT, RH, TEMP
from chamber.series import Series

PARTS = (
    "held-out",
    "chosen-on",
    "simulated",
    "parts",
    "intervals",
    "defaults",
    "searches",
    "tuning",
    "costs",
)


def one_day_logs(*scenarios: str) -> list[tuple[str, Series]]:
    seeded = enumerate(scenarios, 7100)
    return [(f"{scenario}, seed {seed}", simulate(scenario, seed, days=1)) for seed, scenario in seeded]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder that holds humidity/; without it, no real logs")
    parser.add_argument("--only", choices=PARTS, action="append", help="print just this table; repeatable")
    parser.add_argument("--rivals", choices=RIVALS, nargs="*", default=RIVALS, help="score just these")
    parser.add_argument(
        "--release", nargs=2, action="append", default=[], metavar=("NAME", "CHECKOUT"), help="repeatable"
    )
    arguments = parser.parse_args()
    parts = arguments.only or PARTS
    releases = {name: Path(checkout).resolve() for name, checkout in arguments.release}

    def measured(held_out: bool) -> list[Log]:
        return list(real_logs(arguments.data / "humidity", held_out)) if arguments.data else []

    with threadpool_limits(1):
        for part in ("held-out", "chosen-on"):
            if part in parts and arguments.data:
                print_accuracy(f"Measured, {part}", measured(part == "held-out"), arguments.rivals, releases)
        if "simulated" in parts:
            print_accuracy("Simulated", simulated_logs(FIRST_SEED), arguments.rivals, releases)
        if "parts" in parts:
            tankless = {"Measured": measured(held_out=False), "Cabinets": list(cabinet_logs(DESIGN_SEED))}
            tanks = list(simulated_logs(DESIGN_SEED))
            hidden = [log._replace(series=log.series.select((RH, TEMP, DEW_POINT))) for log in tanks]
            print_parts(tankless | {"With tanks": tanks, "Tanks hidden": hidden})
            print_channels(tankless)
        if "intervals" in parts:
            print_intervals(measured(held_out=True))
        if "defaults" in parts:
            print_defaults(measured(held_out=False), list(simulated_logs(DESIGN_SEED)))
        if "searches" in parts:
            print_searches(one_day_logs("mixed", "steps", "door"))
        if "tuning" in parts:
            print_tuning(one_day_logs("mixed", "steps", "mixed", "steps", "steps"))
        if "costs" in parts:
            print_costs()


main()

"""CPU time and peak memory of each command on the store: python -m benchmarks.scale.commands"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.scale.long_record import repeated
from benchmarks.scale.setting import CONTROL, LOCKSTEP, Cost, cost_of, megabytes, write_config
from chamber.config.load import load_config
from chamber.lockstep import FIRST_START
from chamber.storage.blocks import DAY_S
from chamber.storage.runs import EVENT, RESULT, running
from chamber.storage.store import Store
from chamber.storage.trail import add_entry
from chamber.times import iso
from chamber.views.report_issued import issued_reports

# Chambers and days.
SIZES = {"A day": (1, 1), "28 days": (1, 28), "280 days": (1, 280), "100 chambers, 3 days": (100, 3)}
TEST_DAYS = 28, 280  # the usual length of one test, and ten times that
PASSWORD = "a password for the benchmark\n"


def measure(config: Path) -> dict[str, Cost]:
    """Commands that can take all chambers do. The import brings what the export of minutes wrote."""
    one, out = (config, "--chamber", "c0"), config.with_name("out.csv")
    end = FIRST_START + DAY_S
    commands: dict[str, tuple[object, ...]] = {
        "status": ("status", config),
        "control status": ("control", "status", config),
        "alarms": ("alarms", config),
        "alarms --history": ("alarms", config, "--history", "--days", 365),
        "test list": ("test", "list", config),
        "trail": ("trail", config),
        "models": ("models", *one),
        "report, the last test": ("report", *one, "--out", config.with_name("out.html")),
        "export, a day's seconds": ("export", *one, "--every", "second", "--from", iso(end - DAY_S)),
        "export, all seconds": ("export", *one, "--every", "second"),
        "export, all minutes": ("export", *one, "--out", out),
        "verify": ("verify", config),
    }
    costs = {work: _least(words) for work, words in commands.items()}
    costs["backup"] = cost_of("backup", config, config.with_name("copy"))
    out.write_text(out.read_text().replace("\n2025-", "\n2021-").replace("\n2026-", "\n2022-"))
    cost_of("import", *one, out, "--preview")  # so that its libraries are compiled
    costs["import, as many minutes"] = cost_of("import", *one, out)
    return costs


def add_samplings(store: Store, days: int) -> None:
    """Give the running test two samplings a day, with their results."""
    with store.writing():
        run = running(store, "c0")
        assert run is not None
        for number in range(1, 2 * days + 1):
            start = run.started + number * DAY_S // 2 - 7200
            event = {"kind": "sampling", "seconds": 1800, "recovery_s": 0, "channel": "", "run": run.id}
            entry = add_entry(store, "c0", EVENT, "Li", event, time=start)
            data = {"run": run.id, "event": entry.number, "sampling": number, "value": 0.05}
            add_entry(store, "c0", RESULT, "Li", data, time=start + 3600)


def measure_a_test(config: Path, days: int) -> dict[str, Cost]:
    """The steps of a test that has had two samplings a day. The page's forms call the same actions."""
    data_dir, page, bundle = (
        load_config(config).data_dir,
        config.with_name("r.html"),
        config.with_name("r.zip"),
    )
    with Store.open(data_dir) as store:
        add_samplings(store, days)
    certificate = "--serial S1 --certificate K1 --date 2026-01-01 --due 2027-01-01 --uncertainty 1"
    steps = {
        "test sample": "",
        "test result": "--value 0.05",
        "test withdraw": "--reason Leak",
        "test samplings": "",
        "test note": "Seen",
        "test event": "--kind door --minutes 5",
        "probe check": "--channel chamber_rh --reference 45",
        "status": "",
        "test stop": "",
        "probe calibrate": f"--channel chamber_rh {certificate} --correction 0.1",
        "idle": "--for 8h --reason Baking",
    }
    costs = {name: cost_of(*name.split(), config, *options.split()) for name, options in steps.items()}
    costs["report --preview"] = cost_of("report", config, "--preview", "--out", page)
    costs["report"] = cost_of("report", config, "--out", page)
    cost_of("user", "add", config, "Wang", "--approver", typed=PASSWORD)
    with Store.open(data_dir) as store:
        decisions = ["--decision=Accepted" for _ in issued_reports(store)[-1].deviations]
    costs["approve"] = cost_of("approve", config, "1-1", "--by", "Wang", *decisions, typed=PASSWORD)
    costs["bundle"] = cost_of("bundle", config, "--out", bundle)
    costs["verify, the bundle"] = cost_of("verify", bundle)
    costs["test start"] = cost_of("test", "start", config, "--sample", "MDF", "--loading")
    return costs


def _least(words: tuple[object, ...]) -> Cost:
    first = cost_of(*words)
    return min(first, cost_of(*words)) if first.cpu_s < 2 else first


def _print_table(columns: dict[str, dict[str, Cost]]) -> None:
    print(f"\n| | {' | '.join(columns)} |")
    for work in next(iter(columns.values())):
        print(f"| {work} | {' | '.join(str(column[work]) for column in columns.values())} |", flush=True)


def main() -> None:
    stores, tests = {}, {}
    with TemporaryDirectory() as folder:
        original, lab = write_config(Path(folder, "original"), [502], CONTROL), Path(folder, "lab")
        cost_of(original, 1440, FIRST_START, program=LOCKSTEP)
        for title, size in SIZES.items():
            config = repeated(original.with_name("data"), lab, *size)
            print(f"{title}: {megabytes(config.with_name('data')):.0f} MB on disk", flush=True)
            stores[title] = measure(config)
            shutil.rmtree(lab)
        _print_table(stores)
        for days in TEST_DAYS:
            config = repeated(original.with_name("data"), lab, 1, days, test_days=days)
            tests[f"A test of {days} days"] = measure_a_test(config, days)
            shutil.rmtree(lab)
        _print_table(tests)


if __name__ == "__main__":
    main()

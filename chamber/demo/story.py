"""Scripts the demo: a healthy day ends with a test that passes, and then the chiller fails."""

from pathlib import Path

import numpy as np

from chamber import lockstep
from chamber.actions.context import ActionContext
from chamber.actions.probes import check_probe
from chamber.actions.runs import StartRequest, start_test, stop_test
from chamber.actions.samplings import record_result, start_sampling
from chamber.channels import RH
from chamber.config.load import load_config
from chamber.minutes import downsample
from chamber.series import Series
from chamber.storage.imports import add_history
from chamber.storage.store import Store
from chamber.views.report import Report
from simulators.events import Chiller, Door, Load, Unload
from simulators.plant import CHANNELS, Plant
from simulators.recording import record_minutes
from simulators.scenarios import make_plant

NAME = "hall-a"
OPERATOR = "demo"
LOGGED_MINUTES = 21 * 60
REHEARSED_MINUTES = 3 * 60  # the last of yesterday, in which the test is run
FAILS_AFTER_MINUTES = 30
REPAIRED_AFTER_MINUTES = 300


def make_chamber(seed: int) -> Plant:
    live = (LOGGED_MINUTES + REHEARSED_MINUTES) * 60
    failure = Chiller(live + FAILS_AFTER_MINUTES * 60, health=0, over=1800)
    repair = Chiller(live + REPAIRED_AFTER_MINUTES * 60, health=1)
    return make_plant("steady", seed, events=[failure, repair])


def write_config(folder: Path, modbus_port: int, web_port: int, speed: float) -> Path:
    channels = "".join(
        f'{name} = {{ device = "plc", address = {address}, type = "int16", scale = 0.01 }}\n'
        for address, name in enumerate(CHANNELS)
    )
    path = folder / "chamber.toml"
    path.write_text(
        f"speed = {speed}\nweb.port = {web_port}\n"
        f'[[chamber]]\nname = "{NAME}"\nstandard = "en717-1"\nvolume_m3 = 30\n'
        f'devices.plc.url = "modbus-tcp://127.0.0.1:{modbus_port}"\n'
        f"[chamber.channels]\n{channels}"
    )
    return path


def record_yesterday(config: Path, data_dir: Path, plant: Plant, now: int) -> Report:
    """Import an old log for a model to learn from, then run a test in lockstep, and return its report."""
    start = now // 60 * 60 - (LOGGED_MINUTES + REHEARSED_MINUTES) * 60
    log = record_minutes(plant, LOGGED_MINUTES)
    values = np.column_stack([log[name] for name in CHANNELS])
    series = Series(start + log["time"].astype(np.int64), tuple(CHANNELS), values)
    with Store.create(data_dir) as store:
        add_history(store, NAME, downsample(series), "the simulator", start + LOGGED_MINUTES * 60, OPERATOR)
    return _run_a_test(config, plant)


def _run_a_test(config: Path, plant: Plant) -> Report:
    """Load, sample, check the probe and stop, through the same actions as the page."""
    settings = load_config(config)

    def wait(minutes: int) -> None:
        lockstep.run(config, {NAME: plant}, minutes)

    wait(10)
    with Store.open(settings.data_dir) as store:
        context = ActionContext(store, settings, settings.chamber(NAME), OPERATOR)
        specimen = StartRequest(
            "MDF 16 mm", "reach", loading=True, lot="2611-B", area_m2=30, edges="Aluminium tape"
        )
        start_test(context, specimen)
        plant.schedule(Door(plant.seconds, 120), Load(plant.seconds, rh=45, temp=23))
        wait(REHEARSED_MINUTES - 50)
        start_sampling(context, minutes=30)
        wait(40)
        record_result(context, 0.048)
        check_probe(context, RH, round(plant.truth().rh, 1), "Hand-held reference")
        plant.schedule(Unload(plant.seconds))
        return stop_test(context, steady_state=True)

"""A lab whose chamber is the simulator, which knows the true climate."""

import pickle
from functools import cache

import numpy as np

from simulators.recording import record_seconds
from simulators.scenarios import make_plant
from tests.chamber.actions.scripted import NAME, REFERENCE, RH, TEMP, Lab

WIRED = (RH, TEMP, "temp_tank", "dew_tank", "dew_point", "dew_tank_setpoint", "temp_tank_setpoint", "door")
CONTROL = '[chamber.control]\nmode = "auto"\nchannel = "dew_tank_setpoint"\nmin = 4\nmax = 20\nmax_step = 16'


@cache
def settled_plant(*arguments, **keywords):
    """Most tests start from the same plant, and a copy is far quicker than letting it settle again."""
    return pickle.dumps(make_plant(*arguments, **keywords))


class Watched:
    """The simulator, with a reference probe and a door contact that may stick. It notes the true climate."""

    def __init__(self, plant):
        self.plant, self.write = plant, plant.write
        self.reference_error, self.is_door_stuck, self.truth = 0.0, False, []

    def play(self, _):
        pass

    def advance(self, seconds):
        self.plant.advance(seconds)
        if self.plant.seconds % 60 == 0:
            self.truth.append(self.plant.truth()[:2])

    def read(self):
        readings = self.plant.read()
        readings["door"] = max(readings["door"], self.is_door_stuck)
        return readings | {REFERENCE: self.plant.truth().rh + self.reference_error}

    def record(self, seconds):
        """Give the same readings for many seconds at once."""
        columns = record_seconds(self.plant, seconds)
        self.truth += zip(columns["true_rh"][59::60], columns["true_temp"][59::60], strict=True)
        columns["door"] = np.maximum(columns["door"], self.is_door_stuck)
        noise = np.random.default_rng(self.plant.seconds).normal(0, 0.05, seconds)
        return columns | {REFERENCE: columns["true_rh"] + self.reference_error + noise}


class SimulatedLab(Lab):
    """`run` goes through the daemon. `record` stores the same minutes with no daemon, and is much faster."""

    def __init__(self, folder, seed=1, *, scenario="steady", is_controlled=False, wired=WIRED, **plant):
        self.wired, self.control = wired, CONTROL if is_controlled else ""
        super().__init__(folder)
        mode = "tanks" if is_controlled else "climate"
        self.plant = Watched(pickle.loads(settled_plant(scenario, seed, mode=mode, **plant)))
        self.store_minutes(1)

    def configure(self, chamber="", extra=""):
        wiring = "".join(
            f'{name} = {{ device = "plc", address = {2 * place}, type = "float32" }}\n'
            for place, name in enumerate(self.wired)
        )
        self.config.write_text(
            f'timezone = "UTC"\n[[chamber]]\nname = "{NAME}"\nstandard = "en717-1"\n{chamber}\n'
            'forecast.model = "no-change"\n[chamber.devices.plc]\nurl = "modbus-tcp://127.0.0.1:5020"\n'
            f"[chamber.channels]\n{wiring}{self.control}\n{extra}\n",
            encoding="utf-8",
        )

    def happen(self, kind, *arguments, **keywords):
        """Let one of the simulator's events happen now."""
        self.plant.plant.schedule(kind(self.plant.plant.seconds, *arguments, **keywords))

    def record(self, hours):
        self.store_minutes(round(60 * hours))

    def check_truly(self, channel=RH):
        truth = self.plant.plant.truth()
        return self.check(round(truth.rh if channel == RH else truth.temp, 2), channel=channel)

    def minutes_outside(self, last=0, rh=3.0, temp=0.5):
        """Count those in which the true climate was further than this from its target."""
        apart = np.abs(np.array(self.plant.truth[-last:]) - (45, 23))
        return int((apart > (rh, temp)).any(axis=1).sum())

"""An ordinary test on a simulated chamber: a loading, samplings, a probe check and a reboot.

The actions, the store and the verdict are the product's own. A verdict depends on the record alone, so the
engine is left out and the minutes are stored directly, which makes 28 days take seconds.
"""

import random
from dataclasses import dataclass

import numpy as np

from chamber.actions.context import ActionContext
from chamber.actions.events import declare_event
from chamber.actions.probes import check_probe
from chamber.actions.runs import StartRequest, start_test, stop_test
from chamber.actions.samplings import end_sampling, record_result, start_sampling
from chamber.config.load import load_config
from chamber.config.standards import find_standard
from chamber.lockstep import FIRST_START
from chamber.minutes import downsample, each_minute
from chamber.records import Second
from chamber.series import Series
from chamber.storage.recorder import record_now
from chamber.storage.store import Store
from chamber.storage.trail import BY_DAEMON, add_entry
from simulators.events import Door, Load, SaltCell
from simulators.plant import CHANNELS
from simulators.recording import record_seconds
from simulators.scenarios import make_plant

NAME, RH, TEMP = "hall-a", "chamber_rh", "chamber_temp"
SALT_CELL_RH = 75.3


@dataclass(frozen=True)
class Kind:
    standard: str
    hours: int
    sampling_minutes: tuple[int, ...]  # after the loading; each lasts half an hour


def twice_a_day(first_day, days):
    return tuple(1440 * day + minute for day in range(first_day - 1, days) for minute in (300, 600))


KINDS = {
    "3 hours": Kind("astm-d6007", 3, (145,)),
    "20 hours": Kind("astm-e1333", 20, (960, 1080)),
    "3 days": Kind("gb50325", 72, twice_a_day(2, 3)),
    "28 days": Kind("reach", 672, twice_a_day(1, 28)),
}


class OrdinaryTest:
    """`boards` is how far from the target's RH the boards may have been conditioned."""

    def __init__(self, folder, kind, volume, seed, mode="climate", boards=5.0):
        self.kind, self.boards, self.random = kind, boards, random.Random(seed)
        self.standard = find_standard(kind.standard)
        self.plant = make_plant(
            seed=seed, volume=volume, mode=mode, rh=self.standard.rh, temp=self.standard.temp
        )
        channels = "".join(
            f'{name} = {{ device = "plc", address = {n} }}\n' for n, name in enumerate(CHANNELS)
        )
        (folder / "chamber.toml").write_text(
            f'timezone = "UTC"\n[[chamber]]\nname = "{NAME}"\nstandard = "{kind.standard}"\n'
            f'volume_m3 = {volume}\ndevices.plc.url = "modbus-tcp://127.0.0.1:5020"\n[chamber.channels]\n{channels}'
        )
        self.config = load_config(folder / "chamber.toml")
        self.outage = (0, 0)  # in the plant's seconds
        self.settled_by = 0  # likewise
        self.is_good = True  # the true climate was within the limits once settled, and in every sampling

    def run(self):
        """Return the test's report."""
        with Store.create(self.config.data_dir) as store:
            add_entry(store, "", "simulation", BY_DAEMON, {"kind": "lockstep"}, time=FIRST_START)
            self.context = ActionContext(store, self.config, self.config.chamber(NAME), "Li")
            self._wait(30)
            loaded = self.plant.seconds
            self._load()
            for minute, step in self._steps(loaded):
                self._wait(minute - (self.plant.seconds - loaded) // 60)
                step()
            return stop_test(self.context)

    def _load(self):
        now, uniform = self.plant.seconds, self.random.uniform
        start_test(self.context, StartRequest("MDF", planned_s=3600 * self.kind.hours, loading=True))
        run = self.context.open_test()
        self.settled_by = now + run.plan.settling_s
        board_rh = self.standard.rh + uniform(-self.boards, self.boards)
        self.plant.schedule(Door(now, uniform(180, 480)), Load(now, board_rh))

    def _steps(self, loaded):
        """The reboot and the probe check come outside any sampling, the check after the first hour."""
        minutes, samplings = 60 * self.kind.hours, self.kind.sampling_minutes

        def free_minute(first, length):
            starts = range(first, minutes - length)
            return self.random.choice(
                [m for m in starts if not any(m - 31 < s < m + length for s in samplings)]
            )

        reboot = loaded + 60 * free_minute(1, 5) + self.random.randrange(60)
        self.outage = reboot, reboot + self.random.randint(90, 150)
        steps = [(free_minute(60, 60), self._check_the_probe), *((each, self._sample) for each in samplings)]
        return [*sorted(steps, key=lambda step: step[0]), (minutes, lambda: None)]

    def _sample(self):
        start_sampling(self.context)
        self._wait(30, is_sampling=True)
        end_sampling(self.context)
        record_result(self.context, round(self.random.gauss(0.05, 0.001), 4))

    def _check_the_probe(self):
        """The chamber's own loop is held while its probe is away, as a technician would hold it."""
        plant, mode = self.plant, self.plant.controller.mode
        declare_event(self.context, "calibration", 45)
        plant.controller.mode = "tanks"
        plant.schedule(SaltCell(plant.seconds, SALT_CELL_RH))
        self._wait(45)
        if not plant.seconds - 60 < self.outage[1] < plant.seconds + 150:
            check_probe(self.context, RH, SALT_CELL_RH)
        plant.schedule(SaltCell(plant.seconds, None))
        self._wait(4)
        plant.controller.mode = mode

    def _wait(self, minutes, is_sampling=False):
        for done in range(0, minutes, 720):
            columns = record_seconds(self.plant, 60 * min(720, minutes - done))
            times, bands = columns["time"].astype(np.int64), self.standard.bands()
            for channel, truth in (RH, columns["true_rh"]), (TEMP, columns["true_temp"]):
                outside = times[(truth < bands[channel][0]) | (truth > bands[channel][1])]
                self.is_good &= (
                    not (is_sampling and outside.size) and outside.max(initial=0) <= self.settled_by
                )
            heard = (times <= self.outage[0]) | (times > self.outage[1])
            values = np.column_stack([columns[name] for name in CHANNELS])
            series = Series(FIRST_START + times[heard], tuple(CHANNELS), values[heard])
            last = zip(series.times[-30:].tolist(), series.values[-30:].tolist(), strict=True)
            seconds = [Second(time, series.channels, row) for time, row in last]
            record_now(self.context.store, NAME, [*each_minute(downsample(series)), *seconds])

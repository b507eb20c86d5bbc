"""Defines the scenarios. The seed decides the chamber, and when and how hard things happen to it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from random import Random
from typing import get_args

from simulators.cabinet import Cabinet
from simulators.controller import BuiltInController, ControllerMode
from simulators.design import DAY, HOUR, MINUTE, ChamberDesign, seeded_random
from simulators.events import (
    Chiller,
    Door,
    Generator,
    Heater,
    Humidifier,
    Leak,
    Load,
    PlantEvent,
    SaltCell,
    SensorFault,
    SensorJump,
    SetPoint,
    Weather,
)
from simulators.moist_air import dew_point, saturation
from simulators.physics import Physics
from simulators.plant import Plant
from simulators.sensors import SensorState

RECURS_FOR = 60 * DAY  # steps and door openings go on this long; then the chamber is left alone
LAG_SCALES = (0.25, 4.0)
VOLUMES = (0.5, 100.0)

Script = Callable[[Random, float], Iterable[PlantEvent]]  # from random numbers and the onset, in seconds


def steps(random: Random, onset: float) -> Iterator[PlantEvent]:
    at, temp = onset, 23.0
    while at < onset + RECURS_FOR:
        if random.random() < 0.3:
            temp = random.randint(20, 27)
            yield SetPoint(at, "temp_setpoint", temp)
        # An operator asks only for what liquid water can give, and keeps clear of fogging the door.
        reachable = [rh for rh in range(30, 76) if 4 <= dew_point(rh / 100 * saturation(temp)) <= 18]
        yield SetPoint(at, "rh_setpoint", random.choice(reachable))
        at += random.uniform(2.5, 7) * HOUR


def doors(random: Random, onset: float) -> Iterator[PlantEvent]:
    at = onset
    while at < onset + RECURS_FOR:
        yield Door(at, random.uniform(20, 180))
        at += random.uniform(1, 7) * HOUR


def steps_and_doors(random: Random, onset: float) -> Iterator[PlantEvent]:
    yield from steps(random, onset + random.uniform(2, 4) * HOUR)
    yield from doors(random, onset + random.uniform(0, 5) * HOUR)


def loading(random: Random, onset: float) -> Iterator[PlantEvent]:
    yield Door(onset, random.uniform(3, 8) * MINUTE)
    yield Load(onset, random.uniform(55, 70) if random.random() < 0.7 else random.uniform(25, 36))


def failing_chiller(random: Random, onset: float) -> Iterator[PlantEvent]:
    yield Chiller(onset, health=random.uniform(0, 0.1), over=random.uniform(1, 4) * HOUR)


def failing_heater(random: Random, onset: float) -> Iterator[PlantEvent]:
    # Only in a cold room does the jacket need its heater.
    yield Weather(0, warmer=-random.uniform(19, 23), damper=-12, over=6 * HOUR)
    yield Heater(onset, health=0, over=random.uniform(0, 2) * HOUR)


def low_water(random: Random, onset: float) -> Iterator[PlantEvent]:
    yield Weather(0, warmer=0, damper=-8, over=6 * HOUR)
    yield Generator(onset, health=random.uniform(0.1, 0.5), over=random.uniform(0.2, 6) * HOUR)


def leak(random: Random, onset: float) -> Iterator[PlantEvent]:
    yield Weather(0, warmer=0, damper=-8, over=6 * HOUR)
    yield Leak(onset, per_hour=random.uniform(0.4, 1.5), over=random.uniform(0, 1) * HOUR)


def salt_cell(random: Random, onset: float) -> Iterator[PlantEvent]:
    yield SaltCell(onset, 75.3)
    yield SaltCell(onset + 45 * MINUTE, None)


def sensor_jump(random: Random, onset: float) -> Iterator[PlantEvent]:
    yield SensorJump(onset, "chamber_rh", random.choice((-1, 1)) * random.uniform(2, 9))


def wet_specimen(random: Random, onset: float) -> Iterator[PlantEvent]:
    # Conditioned on the outside only, and passed in without disturbing the air.
    yield Load(onset, rh=45, core_rh=random.uniform(80, 97), temp=23)


def heat_wave(random: Random, onset: float) -> Iterator[PlantEvent]:
    warmer = random.uniform(17, 22)
    yield Weather(onset, warmer, damper=warmer * random.uniform(0.5, 0.9), over=random.uniform(4, 9) * HOUR)


def fading(part: type[Chiller | Humidifier], random: Random, onset: float) -> Iterator[PlantEvent]:
    yield part(onset, health=0, over=HOUR / random.uniform(0.04, 0.12))


def sensor_fault(kind: SensorState, random: Random, onset: float) -> Iterator[PlantEvent]:
    yield SensorFault(onset, "chamber_rh", kind, random.choice((-1, 1)) * random.uniform(0.3, 1.5))


@dataclass(frozen=True)
class Scenario:
    summary: str
    script: Script = lambda random, onset: ()
    hours: int = 24  # how long it takes to play out
    onset_hours: tuple[float, float] = (2, 4)
    loaded: bool = False
    cold: bool = False
    is_cabinet: bool = False


def fault(summary: str, script: Script) -> Scenario:
    """Make a fault's scenario. A healthy day under test comes first, for a model to learn from."""
    return Scenario(summary, script, hours=48, onset_hours=(25, 30), loaded=True)


def cabinet_fault(summary: str, part: type[Chiller | Humidifier]) -> Scenario:
    return replace(fault(summary, partial(fading, part)), is_cabinet=True)


SCENARIOS = {
    "steady": Scenario("An empty chamber, settled and left alone"),
    "start-up": Scenario("A cold, empty chamber is switched on", cold=True),
    "steps": Scenario("New set points every few hours", steps),
    "door": Scenario("The door opens every few hours", doors),
    "mixed": Scenario("Start-up, then steps and door openings", steps_and_doors, hours=72, cold=True),
    "loading": Scenario("Damp or dry boards go in through the door", loading),
    "test-28d": Scenario("A healthy 28-day emission test", hours=28 * 24, loaded=True),
    "failing-chiller": fault("The chiller fades over some hours", failing_chiller),
    "failing-heater": fault("The jacket's heater fails in a cold room", failing_heater),
    "low-water": fault("The generator runs low on water in a dry room", low_water),
    "leak": fault("A seal fails in a dry room", leak),
    "wet-specimen": fault("Boards with a wet core give up their water", wet_specimen),
    "heat-wave": fault("The room grows too hot for the chiller", heat_wave),
    "sensor-stuck": fault("The RH reading freezes", partial(sensor_fault, "stuck")),
    "sensor-drifting": fault("The RH reading drifts from the truth", partial(sensor_fault, "drifting")),
    "sensor-jumped": fault("The RH reading jumps, and stays off", sensor_jump),
    "salt-cell": fault("The RH probe spends 45 minutes in a 75 %RH salt cell", salt_cell),
    "sensor-fault-code": fault("The RH sensor gives its fault code", partial(sensor_fault, "fault-code")),
    "sensor-silent": fault("The RH sensor stops answering", partial(sensor_fault, "silent")),
    "cabinet": Scenario("A small cabinet under its own loops, whose door opens", doors, is_cabinet=True),
    "cabinet-humidifier": cabinet_fault("A cabinet's humidifier slowly loses its capacity", Humidifier),
    "cabinet-chiller": cabinet_fault("A cabinet's chiller slowly loses its capacity", Chiller),
}


def find_scenario(name: str) -> Scenario:
    if name not in SCENARIOS:
        raise ValueError(f"there is no scenario {name!r}; choose from {', '.join(SCENARIOS)}")
    return SCENARIOS[name]


def default_onset(scenario: str, seed: int) -> int:
    """Return the minute at which the scenario's events begin, unless `make_plant` is given another."""
    return round(seeded_random(seed, "onset").uniform(*find_scenario(scenario).onset_hours) * 60)


def make_plant(
    scenario: str = "steady",
    seed: int = 0,
    *,
    onset_minutes: float | None = None,
    mode: ControllerMode = "tanks",
    lag_scale: float = 1.0,
    rh: float = 45.0,
    temp: float = 23.0,
    loaded: bool | None = None,
    events: Iterable[PlantEvent] = (),
    design: ChamberDesign | None = None,
    volume: float | None = None,
) -> Plant:
    """Make a chamber at second 0 of a scenario, set to `rh` and `temp`. `events` add to its own."""
    chosen = find_scenario(scenario)
    if chosen.is_cabinet:
        raise ValueError(f"{scenario} is a cabinet's scenario; use make_cabinet")
    if seed < 0:
        raise ValueError(f"the seed must be 0 or more, not {seed}")
    if mode not in get_args(ControllerMode):
        raise ValueError(f"the mode must be {' or '.join(get_args(ControllerMode))}, not {mode!r}")
    least, most = LAG_SCALES
    if not least <= lag_scale <= most:
        raise ValueError(f"the lag scale must be from {least} to {most}, not {lag_scale}")
    design = design or ChamberDesign(seed)
    if volume is not None:
        smallest, largest = VOLUMES
        if not smallest <= volume <= largest:
            raise ValueError(f"the volume must be from {smallest} to {largest} m³, not {volume}")
        design = design.resized(volume)
    if onset_minutes is None:
        onset_minutes = default_onset(scenario, seed)
    random = seeded_random(seed, scenario)
    first_rh, first_temp = (random.uniform(30, 75), random.uniform(11, 19)) if chosen.cold else (rh, temp)
    controller = BuiltInController(design, mode, lag_scale, rh, temp)
    physics = Physics(design, lag_scale, first_temp, first_rh)
    if chosen.loaded if loaded is None else loaded:
        physics.load(first_temp, first_rh, first_rh)
    plant = Plant(seed, controller, physics, settled=not chosen.cold)
    plant.schedule(*chosen.script(random, onset_minutes * MINUTE), *events)
    return plant


def make_cabinet(
    scenario: str = "cabinet",
    seed: int = 0,
    *,
    onset_minutes: float | None = None,
    rh: float = 45.0,
    temp: float = 23.0,
) -> Cabinet:
    """Make a cabinet at second 0 of a scenario, set to `rh` and `temp`."""
    onset = default_onset(scenario, seed) if onset_minutes is None else onset_minutes
    script = find_scenario(scenario).script(seeded_random(seed, scenario), onset * MINUTE)
    return Cabinet(seed, rh, temp, script)

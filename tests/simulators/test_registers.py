import math

import pytest

from simulators.plant import CHANNELS
from simulators.registers import Registers, from_words
from simulators.scenarios import make_plant
from simulators.serving import LivePlant


class Clock:
    now = 1000.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def plant():
    return make_plant("steady", 1)


@pytest.fixture
def registers(plant, clock):
    return Registers(LivePlant(plant, 600, clock))


def test_each_read_is_of_the_present_moment(registers, clock):
    twin = make_plant("steady", 1)
    for seconds in (150, 300, 450):
        clock.now += 0.25
        twin.advance(150)
        assert registers.read(0, 12) == [round(100 * twin.read()[channel]) for channel in CHANNELS]
        assert registers.read(300, 2) == [0, seconds]


def test_floats_are_copies(registers, plant):
    assert from_words("f", registers.read(100, 24)) == pytest.approx(list(plant.read().values()))


def test_a_negative_reading_is_in_twos_complement(registers, plant):
    plant.sensors.levels[4], plant.sensors.spreads[4] = -10.0, 0.0
    assert registers.read(4, 1) == [0xFC18]


@pytest.mark.parametrize("fault", [3, 4])
@pytest.mark.parametrize("sensor", [0, 6])
def test_a_dead_sensor_gives_the_fault_code_until_it_is_mended(registers, sensor, fault):
    before = registers.read(0, 12)
    registers.write(200 + sensor, [fault])
    assert registers.read(200 + sensor, 1) == [fault]
    assert registers.read(0, 12) == [*before[:sensor], 0x8000, *before[sensor + 1 :]]
    assert math.isnan(from_words("f", registers.read(100 + 2 * sensor, 2))[0])
    registers.write(200 + sensor, [0])
    assert registers.read(0, 12) == before


def test_set_points_are_written_as_integers_or_floats_and_counted(registers):
    registers.write(9, [1250, 2400])
    assert registers.read(9, 2) == [1250, 2400]
    registers.write(118, [0x4168, 0x0000])
    assert registers.read(9, 1) == [1450]
    registers.write(12, [0xFFFF])
    assert registers.read(12, 1) == [0xFFFF]
    assert registers.read(302, 1) == [3]


@pytest.mark.parametrize(
    ("address", "words", "error"),
    [
        (0, [5000], LookupError),
        (10, [2400, 0, 1], LookupError),
        (118, [0x4168], LookupError),
        (119, [0x4168, 0], LookupError),
        (900, [0], LookupError),
        (50, [0], LookupError),
        (9, [1250, 9900], ValueError),
        (9, [0xFF9C], ValueError),
        (118, [0x7FC0, 0], ValueError),
        (200, [1, 5], ValueError),
    ],
)
def test_a_bad_write_changes_nothing(registers, address, words, error):
    before = registers.read(0, 13), registers.read(200, 7)
    with pytest.raises(error):
        registers.write(address, words)
    assert (registers.read(0, 13), registers.read(200, 7)) == before

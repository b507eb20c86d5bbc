"""A temperature of 0 °C is a value like any other, and never stands for "not given"."""

import pytest

from chamber.config.chamber import ControlConfig
from chamber.config.standards import Target
from chamber.conformity.limits import Terms
from chamber.control.controller import _as_read
from chamber.control.wiring import miswiring
from simulators.scenarios import make_plant
from tests.control_rig import AUTO, Rig


def target_at(temp):
    return Target(rh=45, rh_tolerance=3, temp=temp, temp_tolerance=None if temp is None else 0.5)


@pytest.mark.parametrize(("temp", "as_read"), [(23.0, 22.6), (0.0, -0.4), (None, None)])
def test_the_temperature_target_is_corrected_for_its_sensor(temp, as_read):
    terms = Terms(target_at(temp), corrections={"chamber_temp": 0.4})
    assert _as_read(terms).temp == pytest.approx(as_read)


@pytest.mark.parametrize("temp", [0.0, 0.1])
def test_a_chamber_far_warmer_than_its_target_is_suspected_of_swapped_probes(temp):
    assert miswiring(AUTO, target_at(temp), {"chamber_rh": 50, "chamber_temp": 45}).reason == "swapped"


def test_advice_keeps_to_a_maximum_of_zero():
    rig = Rig(make_plant("steady", 3), ControlConfig(max=0.0))
    rig.run(45, 3)
    assert rig.advice.value == 0

import copy
from itertools import groupby

import pytest

from chamber.config.chamber import ControlConfig
from chamber.records import Advice
from chamber.wording import Wording
from simulators.scenarios import make_plant
from tests.control_rig import CHANNELS, SETPOINT, Rig, follow_advice, run_law
from tests.control_rivals import fixed
from tests.second_plant import OtherChamber


def advised_values(rig):
    return [value for value, _ in groupby(each.value for each in rig.records if isinstance(each, Advice))]


@pytest.mark.parametrize(
    ("plant", "rh"),
    [(make_plant("steady", 3), 58), (make_plant("steady", 4, lag_scale=2), 36), (OtherChamber(2), 60)],
)
def test_following_the_advice_takes_few_moves_and_saves_time(plant, rh):
    rig = Rig(plant, config=None)
    unboosted = copy.deepcopy(plant)
    trace = follow_advice(rig, rh, 480)
    assert trace.writes <= 3
    assert all(value % 0.5 == 0 for value in advised_values(rig))
    assert trace.overshoot(rh) < 2
    steady = run_law(unboosted, fixed(rig.interlock.holding), 480)
    assert trace.settled(rh, within=3) < 0.8 * steady.settled(rh, within=3)


def test_advice_that_is_ignored_does_not_wander():
    rig = Rig(make_plant("steady", 3), config=None)
    assert rig.run(55, 360).writes == 0
    advice = rig.advice
    assert len(advised_values(rig)) == 1
    assert (advice.reason, advice.ready_without, rig.engine.status(rig.now).ready_at) == ("boost", None, None)
    message = Wording("en", None).advice(advice)
    assert message.startswith(f"Set the dew-point tank to {advice.value:g} °C: humidity is too low")
    assert "without the change, not in tolerance" in message


def test_a_healthy_chamber_is_left_as_it_is():
    rig = Rig(make_plant("steady", 3), config=None)
    rig.run(45, 480)
    assert {each.reason for each in rig.records if isinstance(each, Advice)} == {"keep"}
    assert rig.advice.ready_with == rig.advice.ready_without == rig.now


def test_a_new_set_point_or_target_is_answered_in_the_next_minute():
    rig = Rig(make_plant("steady", 3), config=None)
    rig.run(45, 33)
    rig.plant.write(SETPOINT, 14)
    rig.run(45, 1)
    assert (rig.advice.time, rig.advice.current, rig.advice.reason) == (rig.now, 14, "lower")
    rig.run(65, 1)
    assert rig.advice.value > 14


def test_a_tank_that_has_stopped_following_is_named_instead_of_a_new_value():
    rig = Rig(make_plant("failing-chiller", 1, onset_minutes=30), config=None)
    rig.run(45, 300)
    advice = rig.advice
    assert (advice.reason, advice.value, advice.ready_with) == ("stalled", advice.current, None)


def test_the_time_until_ready_is_about_right():
    rig = Rig(make_plant("steady", 3), config=None)
    rig.plant.write("rh_setpoint", 60)
    rig.run(60, 75)
    promised = (rig.engine.status(rig.now).ready_at - rig.now) / 60
    assert rig.run(60, 300).settled(60, within=3) == pytest.approx(promised, rel=0.25)


@pytest.mark.parametrize(
    ("rh", "config", "reason"), [(99, None, "condensation"), (20, ControlConfig(min=4), "unreachable")]
)
def test_a_target_out_of_reach_is_said_to_be(rh, config, reason):
    rig = Rig(make_plant("steady", 3), config)
    rig.run(rh, 3)
    assert rig.advice.reason == reason
    assert 4 <= rig.advice.value <= 22


@pytest.mark.parametrize(
    ("channels", "channel", "lowest", "highest"),
    [
        (("chamber_rh",), "rh_setpoint", 55, 55),
        (("chamber_rh", "rh_setpoint"), "rh_setpoint", 55, 55),
        (("chamber_rh", "dew_point"), SETPOINT, 13, 19),
        (("chamber_rh", SETPOINT), SETPOINT, 13, 19),
        ((*CHANNELS, "rh_setpoint"), SETPOINT, 13, 19),
    ],
)
def test_advice_is_given_with_whatever_channels_there_are(channels, channel, lowest, highest):
    rig = Rig(make_plant("steady", 3, mode="climate"), None, channels)
    rig.run(55, 20)
    advice = rig.advice
    assert advice.channel == channel and lowest <= advice.value <= highest
    assert advice.reason in ("raise", "boost")

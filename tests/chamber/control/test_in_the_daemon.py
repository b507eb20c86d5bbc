"""Control with the store, the forecaster and the commands around it."""

import numpy as np
import pytest
from typer.testing import CliRunner

from chamber import lockstep
from chamber.cli.control import app
from chamber.records import Command, Score, WriteResult
from chamber.runtime import setpoints
from chamber.storage.store import Store
from simulators.scenarios import make_plant
from tests.hil.rig import chamber_table
from tests.servers import free_port

CONTROL = (
    '[chamber.control]\nmode = "auto"\nchannel = "dew_tank_setpoint"\nmin = 4.0\nmax = 20.0\nmax_step = 16.0'
)


def configure(folder, rh):
    table = chamber_table(f"modbus-tcp://127.0.0.1:{free_port()}", extra=CONTROL)
    path = folder / "chamber.toml"
    path.write_text(table.replace('standard = "en717-1"', f"target = {{ rh = {rh}, rh_tolerance = 3.0 }}"))
    return path


class Unwritable:
    """Takes a first write, and then no more."""

    def __init__(self, plant):
        self.advance, self.read, self._writes = plant.advance, plant.read, [plant.write]

    def write(self, channel, value):
        if not self._writes:
            raise ConnectionError("unplugged")
        self._writes.pop()(channel, value)


def test_a_model_learnt_under_control_foresees_a_planned_move(tmp_path):
    plant = make_plant("steady", 3)
    lockstep.run(configure(tmp_path, 58), {"hall-a": plant}, 420)
    assert plant.truth().rh == pytest.approx(58, abs=0.5)
    lockstep.run(configure(tmp_path, 45), {"hall-a": plant}, 150)
    assert plant.truth().rh == pytest.approx(45, abs=0.5)

    with Store.open(tmp_path / "data") as store:
        scores = store.records(Score, "hall-a", lockstep.FIRST_START + 441 * 60)
        commands, results = store.records(Command, "hall-a"), store.records(WriteResult, "hall-a")
    assert [result.command for result in results] == commands
    assert {score.basis for score in scores} == {"model"}
    model, no_change = np.array(
        [(each.predicted - each.actual, each.no_change - each.actual) for each in scores]
    ).T
    assert np.linalg.norm(model) < 0.4 * np.linalg.norm(no_change)


def test_hold_says_so_and_fails_when_the_controller_cannot_be_reached(tmp_path, monkeypatch):
    monkeypatch.setattr(setpoints, "READ_SECONDS", 0.3)
    config = configure(tmp_path, 60)
    lockstep.run(config, {"hall-a": Unwritable(make_plant("steady", 3))}, 5)
    result = CliRunner().invoke(app, ["hold", str(config)])
    assert result.exit_code == 1
    assert "from 20 to" in result.stdout and "at the panel" in result.stderr


def test_hold_before_any_run_does_nothing(tmp_path):
    result = CliRunner().invoke(app, ["hold", str(configure(tmp_path, 60))])
    assert (result.exit_code, (tmp_path / "data").exists()) == (0, False)

import re

import pytest

from chamber.config.alarms import AlarmConfig
from chamber.config.chamber import ChamberConfig
from chamber.config.control import ControlConfig
from chamber.config.devices import DeviceConfig
from chamber.config.forecast import ForecastConfig
from chamber.config.load import load_config
from chamber.config.outputs import InfluxConfig, MqttOutputConfig
from chamber.config.presets import presets
from chamber.config.root import Config
from chamber.config.starter import copy_deployment, write_starter
from forecasting.errors import InputError
from tests.hil.rig import chamber
from tests.simulator_process import simulator


@pytest.fixture
def starter(tmp_path):
    write_starter(path := tmp_path / "chamber.toml")
    return path


def test_the_starter_reads_the_simulator_and_can_write_nothing(tmp_path):
    path = tmp_path / "new" / "lab.toml"
    chamber("init", path)
    assert load_config(path).chambers[0].control is None
    with simulator(tmp_path) as sim:
        path.write_text(
            path.read_text().replace(":5020", f":{sim.port}").replace("#timeout = 0.8", "timeout = 10")
        )
        assert "Every channel has a reading" in chamber("check", path).stdout


def test_every_commented_setting_is_valid(starter):
    starter.write_text(re.sub(r"(?m)^#(?=\S)", "", starter.read_text()))
    config = load_config(starter)
    assert all([config.influxdb, config.mqtt, config.notify, config.standards, config.chambers[0].control])


def test_the_starter_mentions_every_table_key_and_preset(starter):
    tables = (
        Config,
        ChamberConfig,
        DeviceConfig,
        ForecastConfig,
        AlarmConfig,
        ControlConfig,
        InfluxConfig,
        MqttOutputConfig,
    )
    keys = {field.alias or name for table in tables for name, field in table.model_fields.items()}
    assert (keys | set(presets())) - set(re.findall(r"[\w-]+", starter.read_text())) == set()


def test_no_file_is_ever_overwritten(starter):
    starter.write_text("mine")
    assert "exists" in chamber("init", starter, status=2).stderr
    with pytest.raises(InputError, match="exists"):
        copy_deployment(starter.parent)
    assert [path.read_text() for path in starter.parent.iterdir()] == ["mine"]


def test_the_deployment_files_can_be_copied_out(tmp_path):
    chamber("init", "--deploy", tmp_path)
    assert (tmp_path / "chamber.service").exists()
    assert len(list(tmp_path.glob("grafana/dashboards/*.json"))) == 3

import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from chamber.config.load import load_config
from tests.hil.rig import chamber
from tests.servers import require

DEPLOY = Path(__file__).parents[2] / "deploy"
UNIT = (DEPLOY / "chamber.service").read_text()


def analyze(folder, unit, *arguments):
    # The programs that a unit names must exist.
    path = folder / "chamber.service"
    path.write_text(unit.replace("/opt/chamber/bin", str(Path(sys.executable).parent)))
    command = [require("systemd-analyze", "systemd"), *arguments, path]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("unit", "passes"),
    [(UNIT, True), (UNIT.replace("WatchdogSec", "Watchdog"), False)],
    ids=["as shipped", "misspelt"],
)
def test_systemd_accepts_the_unit(tmp_path, unit, passes):
    done = analyze(tmp_path, unit, "verify", "--recursive-errors=no")
    assert (done.returncode == 0) == passes, done.stderr


def test_the_exposure_score_is_2_5_or_better(tmp_path):
    done = analyze(tmp_path, UNIT, "security", "--offline=true", "--threshold=25")
    assert done.returncode == 0, done.stdout


def test_the_stop_hook_succeeds_on_the_example_before_anything_is_recorded(tmp_path):
    config = tmp_path / "chamber.toml"
    config.write_text((DEPLOY / "chamber.toml").read_text().replace("/var/lib/chamber", "data"))
    chamber(*re.search(r"ExecStopPost=\S+ (.*) /etc/chamber/chamber.toml", UNIT)[1].split(), config)


def test_the_example_keeps_its_data_where_the_service_may_write(tmp_path):
    config = tmp_path / "chamber.toml"
    config.write_text(re.sub(r"(?m)^#(?=\S)", "", (DEPLOY / "chamber.toml").read_text()))
    state_directory = re.search(r"StateDirectory=(.*)", UNIT)[1]
    assert load_config(config).data_dir == Path("/var/lib", state_directory)


def test_compose_listens_on_loopback_only_and_has_no_default_password():
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    assert set(services) == {"influxdb", "grafana", "mosquitto"}
    for service in services.values():
        assert all(port.startswith("127.0.0.1:") for port in service["ports"])
        passwords = [value for key, value in service["environment"].items() if "PASSWORD" in key]
        assert passwords
        assert all(re.fullmatch(r"\$\{\w+:\?.*\}", password) for password in passwords)
        mounted = [volume.split(":")[0] for volume in service["volumes"] if volume.startswith("./")]
        assert all((DEPLOY / path).exists() for path in mounted)


def test_compose_gives_grafana_what_its_provisioning_asks_for():
    grafana = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["grafana"]
    source, provider = (
        (DEPLOY / f"grafana/provisioning/{kind}/chamber.yaml").read_text()
        for kind in ("datasources", "dashboards")
    )
    assert set(re.findall(r"\$(\w+)", str(yaml.safe_load(source)))) < set(grafana["environment"])
    folder = yaml.safe_load(provider)["providers"][0]["options"]["path"]
    assert f"./grafana/dashboards:{folder}:ro" in grafana["volumes"]

import pytest

from chamber.config.load import load_config
from chamber.config.table import Secret
from forecasting.errors import InputError

MINIMAL = """\
data_dir = "data"

[web]
port = 8750

[[chamber]]
name = "hall-a"
target = { temp = 23.0, temp_tolerance = 0.5, rh = 45.0, rh_tolerance = 3.0 }

[chamber.devices.plc]
url = "modbus-tcp://127.0.0.1:5020"
unit = 1

[chamber.channels]
chamber_rh   = { device = "plc", address = 0, type = "int16", scale = 0.01 }
chamber_temp = { device = "plc", address = 1, type = "int16", scale = 0.01 }
"""
TARGET = MINIMAL.splitlines()[7]


def load(folder, text, **how):
    (folder / "chamber.toml").write_text(text, **how)
    return load_config(folder / "chamber.toml")


def test_the_minimal_file_is_read_only_and_on_loopback(tmp_path):
    config = load(tmp_path, MINIMAL)
    assert config.data_dir == tmp_path / "data"
    assert config.web.host == "127.0.0.1"
    assert config.chamber(None).control is None
    assert config.chamber(None).target.bands() == {"chamber_rh": (42, 48), "chamber_temp": (22.5, 23.5)}


def test_a_file_saved_by_notepad_is_the_same(tmp_path):
    assert load(tmp_path, MINIMAL, encoding="utf-8-sig", newline="\r\n") == load(tmp_path, MINIMAL)


def test_one_key_of_an_alarm_leaves_that_kinds_other_defaults(tmp_path):
    alarms = (
        load(tmp_path, MINIMAL + "[chamber.alarms.sensor_steady]\nclear_minutes = 9").chamber(None).alarms
    )
    assert (alarms.sensor_steady.delay_minutes, alarms.sensor_steady.clear_minutes) == (180, 9)


def test_a_standard_supplies_the_target(tmp_path):
    config = load(tmp_path, MINIMAL.replace(TARGET, 'standard = "iso12460-1"'))
    assert config.chamber("hall-a").target.bands()["chamber_rh"] == (47, 53)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("unit = 1", "unitt = 1", r"chamber\[1\].devices.plc.unitt: unknown key"),
        ("port = 8750", "port = 99999", "web.port"),
        ("port = 8750", "port = ", "line 4"),
        ("[[chamber]]", "[chamber]", "double brackets"),
        ('name = "hall-a"', "", r"chamber\[1\].name: missing"),
        ("chamber_rh ", "humidity ", "add chamber_rh"),
        ("rh_tolerance = 3.0", "rh_tolerance = nan", "rh_tolerance"),
        ("temp_tolerance = 0.5, ", "", "together"),
        (TARGET, 'standard = "en717"', "en717-1"),
        (TARGET, f'{TARGET}\nstandard = "en717-1"', "keep one"),
        ('data_dir = "data"', 'timezone = "UTC+8"', "timezone: .*Asia/Shanghai"),
        (TARGET, "target = 45", "target: should be a table"),
        ('data_dir = "data"', 'notify.urls = [{ fil = "url" }]', r"notify.urls\[1\].fil: unknown key"),
    ],
)
def test_a_mistake_is_named_once_with_its_file(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message) as error:
        load(tmp_path, MINIMAL.replace(old, new))
    assert str(error.value).count("chamber.toml") == 1


def test_chambers_need_their_own_names_and_commands_must_pick_one(tmp_path):
    second = MINIMAL[MINIMAL.index("[[chamber]]") :]
    with pytest.raises(InputError, match="own name"):
        load(tmp_path, MINIMAL + second)
    config = load(tmp_path, MINIMAL + second.replace("hall-a", "hall-b"))
    with pytest.raises(InputError, match="--chamber with one of: hall-a, hall-b"):
        config.chamber(None)


@pytest.mark.parametrize(("content", "cause"), [("hunter2".encode("utf-16"), "UTF-8"), (b"\r\n", "empty")])
def test_an_unusable_secret_file_is_named(tmp_path, content, cause):
    (tmp_path / "token").write_bytes(content)
    with pytest.raises(InputError, match=f"token.*{cause}"):
        Secret(file=tmp_path / "token").reveal()


def test_paths_are_beside_the_file_unless_they_name_a_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/li")
    top = 'data_dir = "~old"\nnotify.urls = [{ file = "url" }, { file = "~/url" }]'
    config = load(tmp_path, MINIMAL.replace('data_dir = "data"', top))
    assert config.data_dir == tmp_path / "~old"
    assert [str(each.file) for each in config.notify.urls] == [f"{tmp_path}/url", "/home/li/url"]

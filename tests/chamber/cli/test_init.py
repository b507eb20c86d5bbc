import os
import pty
import re
import struct
from unittest.mock import patch

import pytest
from typer.testing import CliRunner

from chamber.cli.main import app
from chamber.config.load import load_config, parse_config
from chamber.config.starter import Answers, choices, copy_deployment, needs_channels, starter_text, url_for
from forecasting.errors import InputError
from tests.chamber.devices.test_text_drivers import WEISS
from tests.hil.rig import chamber
from tests.modbus_peer import Peer
from tests.servers import free_port
from tests.simulator_process import simulator
from tests.text_peer import TextPeer


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new" / "lab.toml"


def init(*words):
    return CliRunner().invoke(app, ["init", *map(str, words)], catch_exceptions=False)


def answering(path, *answers, options=()):
    """Runs the command with a terminal to ask on, and returns its exit status."""
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, "".join(f"{answer}\n" for answer in answers).encode())
        with open(terminal, closefd=False) as stdin, patch("sys.stdin", stdin):
            app(["init", str(path), *options])
    except SystemExit as end:
        return end.code
    finally:
        os.close(keyboard)
        os.close(terminal)


def test_with_nobody_to_ask_the_file_reads_the_simulator_and_can_write_nothing(path, tmp_path):
    assert init(path).exit_code == 0
    assert load_config(path).chambers[0].control is None
    with simulator(tmp_path) as sim:
        path.write_text(path.read_text().replace(':5020"', f':{sim.port}"\ntimeout = 10'))
        assert "Every channel has a reading" in chamber("check", path).stdout


@pytest.mark.parametrize("preset", choices())
def test_every_choice_gives_a_short_file_whose_commented_settings_are_valid(preset, path):
    places = {"rh": "VW0" if preset.startswith("s7") else "0"} if needs_channels(preset) else {}
    text = starter_text(
        Answers(preset, "127.0.0.1", unit=239 if preset == "ee212" else None, name='1号 "舱" \\', **places)
    )
    assert len(text.splitlines()) < 36
    config = parse_config(re.sub(r"(?m)^#(?=\S)", "", text), path)
    assert (config.chambers[0].name, bool(config.notify)) == ('1号 "舱" \\', True)


@pytest.mark.parametrize(
    ("preset", "address", "url"),
    [
        ("watlow-f4t", "oven", "modbus-tcp://oven"),
        ("binder-mb2", " oven ", "modbus-rtu-tcp://oven:10001"),
        ("binder-mb2", "oven:4001", "modbus-rtu-tcp://oven:4001"),
        ("binder-mb2", "/dev/ttyS0", "modbus-rtu:///dev/ttyS0"),
        ("espec", "/dev/ttyS0", "espec-serial:///dev/ttyS0"),
        ("mqtt", "mqtts://hub", "mqtts://hub"),
    ],
)
def test_an_address_becomes_the_presets_kind_of_url(preset, address, url):
    assert url_for(preset, address) == url


def test_a_preset_and_address_are_tried_and_written(path):
    with TextPeer(WEISS, "weiss") as peer:
        result = init(path, "--preset", "weiss", "--address", f"127.0.0.1:{peer.port}")
    assert (result.exit_code, "45.12 %RH" in result.stdout) == (0, True)
    assert load_config(path).chambers[0].devices["plc"].url == peer.url


def test_a_failed_trial_leaves_a_file_to_mend(path):
    result = init(path, "--preset", "s7-1200", "--address", f"127.0.0.1:{free_port()}", "--rh", "DB1.DBD0")
    assert (result.exit_code, "connection refused" in result.stdout) == (1, True)
    assert load_config(path).chambers[0].channels["chamber_rh"].address == "DB1.DBD0"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--preset weiss", "both --preset and --address"),
        ("--preset f4 --address /dev/null", "Choose from watlow-f4"),
        ("--preset xy-md02 --address /dev/null", "measures the room"),
        ("--preset weiss --address /dev/null", "reached by weiss://"),
        ("--preset modbus --address /dev/null", "with --rh"),
        ("--preset modbus --address /dev/null --rh forty", "not a register"),
        ("--preset espec --address /dev/null --rh 1", "has its own map"),
        ("--preset ee212 --address /dev/null", "give the unit id"),
        ("--add", "no such file"),
        ("--standard en717", "en717-1"),
    ],
)
def test_a_bad_answer_writes_nothing(path, options, words):
    with pytest.raises(InputError, match=words):
        init(path, *options.split())
    assert not path.exists()


def test_a_person_is_asked_again_until_the_trial_works(path, capsys):
    with Peer({7: dict(enumerate(struct.unpack(">4H", struct.pack(">2f", 45.12, 23.5))))}) as peer:
        first = [
            "lab 2",
            "iso",
            "iso12460-1",
            "plc",
            "modbus",
            f"127.0.0.1:{free_port()}",
            7,
            0,
            2,
            "float32",
            "",
        ]
        second = ["y", "", f"127.0.0.1:{peer.port}", "", "", "", "", ""]
        assert answering(path, *first, *second) == 0
    assert re.search(
        r"connection refused.*45\.12 %RH.*23\.5 °C.*chamber run", capsys.readouterr().out, re.DOTALL
    )
    written = load_config(path).chambers[0]
    assert (written.name, written.standard, written.devices["plc"].unit) == ("lab 2", "iso12460-1", 7)
    assert peer.writes() == []


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_chamber_is_added_and_the_rest_of_the_file_is_left_as_it_was(path, newline):
    init(path)
    before = path.read_text().rstrip().replace("\n", newline).encode("utf-8-sig")
    path.write_bytes(before)
    with pytest.raises(InputError, match="give --add"):
        init(path, "--name", "hall-b")
    with pytest.raises(InputError, match="2 chambers are named 'hall-a'"):
        init(path, "--add")
    with TextPeer(WEISS, "weiss") as peer:
        result = init(path, "--add", "--name", "$b", "--preset", "weiss", "--address", peer.url)
    assert (result.exit_code, "hall-a" in result.stdout) == (0, False), "only the new one is tried"
    assert path.read_bytes().startswith(before)
    assert [each.name for each in load_config(path).chambers] == ["hall-a", "$b"]


def test_a_name_that_is_taken_and_an_ee212s_unit_are_asked_for(path):
    init(path)
    with Peer({239: {0x19: 0, 0x1A: 0x41B8, 0x1B: 0, 0x1C: 0x4234}}) as peer:
        assert (
            answering(path, "", "b", "", "ee212", f"127.0.0.1:{peer.port}", "", 239, options=["--add"]) == 0
        )
    assert load_config(path).chamber("b").devices["plc"].unit == 239


def test_no_file_is_ever_overwritten(tmp_path):
    (mine := tmp_path / "chamber.toml").write_text("mine")
    assert "exists" in chamber("init", mine, status=2).stderr
    with pytest.raises(InputError, match="exists"):
        copy_deployment(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_deployment_files_can_be_copied_out(tmp_path):
    umask = os.umask(0o077)
    try:
        assert init("--deploy", tmp_path).exit_code == 0
    finally:
        assert os.umask(umask) == 0o077
    for each in tmp_path.rglob("*"):
        assert each.stat().st_mode & 0o777 == (0o755 if each.is_dir() else 0o644), "Grafana is another user"
    assert (tmp_path / "chamber.service").exists()
    assert len(list(tmp_path.glob("grafana/dashboards/*.json"))) == 3

import subprocess
import sys
from importlib import import_module

import pytest
from typer.main import get_command

PROGRAMS = ["chamber.cli.main", "simulators.cli", "forecasting.futures.cli"]


def every_command(command):
    yield command
    for child in getattr(command, "commands", {}).values():
        yield from every_command(child)


@pytest.mark.parametrize("program", PROGRAMS)
def test_every_command_has_an_example(program):
    commands = every_command(get_command(import_module(program).app))
    assert [each.name for each in commands if "Example" not in f"{each.help} {each.epilog}"] == []


def modules_loaded_by(module):
    code = f"import sys, {module}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


@pytest.mark.parametrize("program", PROGRAMS)
def test_help_loads_nothing_heavy(program):
    assert not modules_loaded_by(program) & {"numpy", "pandas", "pydantic", "pymodbus", "torch"}


def test_the_daemon_leaves_the_big_libraries_to_its_worker():
    assert not modules_loaded_by("chamber.daemon") & {"pandas", "sklearn", "torch"}

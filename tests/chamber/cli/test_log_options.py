import subprocess
import sys

import typer
from typer.testing import CliRunner

from chamber.cli.files import load_log
from chamber.cli.options import LogFiles
from chamber.logs.options import LogOptions
from forecasting.tables.options import with_options
from tests.forecasting.tables.saving import save

app = typer.Typer()


@app.command()
@with_options
def first_row(logs: LogFiles, label: str = "", *, reading: LogOptions) -> None:
    series = load_log(logs, reading).series
    print(label, series.times[0], *series.values[0])


def test_options_reach_the_reader_and_notes_go_to_stderr(tmp_path):
    path = save(tmp_path, "when,a,b\n01/02/2024 08:00,452,73.4\n")
    options = "--column chamber_rh=a --column chamber_temp=b --scale chamber_rh=0.1 --fahrenheit --label x"
    result = CliRunner().invoke(app, [str(path), *options.split(), "--timezone=UTC+8", "--date-order=dmy"])
    assert result.stdout == "x 1706745600 45.2 23.0\n"
    assert "chamber_rh = 'a'" in result.stderr


def test_taking_the_options_loads_nothing_heavy():
    code = "import sys, chamber.cli.files; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0

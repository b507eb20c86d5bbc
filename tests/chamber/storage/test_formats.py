"""A data directory of each released format, with its store and model file, must go on working.

`python -m tests.chamber.storage.test_formats` writes the sample of the current format.
"""

import shutil
import tempfile
from pathlib import Path

import pytest

from chamber import lockstep
from chamber.config.standards import find_standard
from chamber.forecast.training import MIN_TRAINING_MINUTES
from chamber.records import Forecast, Score
from chamber.storage import feed, models, schema
from chamber.storage.integrity import verify
from chamber.storage.models import list_versions
from chamber.storage.runs import add_note, list_runs, start_run
from chamber.storage.store import Store
from simulators.scenarios import make_plant
from tests.chamber.samples import write_config

NAME = "hall-a"
CHANNELS = ("chamber_rh", "chamber_temp", "dew_tank")
SAMPLES = Path(__file__).with_name("formats")
CURRENT = SAMPLES / f"store-{schema.VERSION}-model-{models.FORMAT}.zip"
MINUTES = MIN_TRAINING_MINUTES + 15
END = lockstep.FIRST_START + 60 * MINUTES


def run(folder, minutes):
    config = write_config(folder, channels=CHANNELS)
    lockstep.run(config, {NAME: make_plant("steps", 1, onset_minutes=30)}, minutes)


def write_sample(folder):
    run(folder, MINUTES)
    with Store.open(folder / "data") as store:
        test = start_run(store, NAME, END - 600, "板 7", "Li", "en717-1", find_standard("en717-1"))
        add_note(store, test.id, END - 300, "Door opened")
    shutil.make_archive(str(CURRENT.with_suffix("")), "zip", folder, "data")


@pytest.fixture(params=sorted({CURRENT, *SAMPLES.glob("*.zip")}), ids=lambda path: path.stem)
def lab(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return tmp_path


def test_it_opens_and_resumes_with_its_model_and_pending_forecasts(lab, request):
    is_current = request.node.callspec.id == CURRENT.stem
    with Store.open(lab / "data") as store:
        assert len(store.minutes(NAME).times) == MINUTES
        assert store.seconds(NAME, END - 600).times.tolist() == list(range(END - 599, END + 1))
        assert all(feed.read_after(store, table, 0, 10_000) for table in feed.TABLES)
        assert store.status(NAME).time == END
        (test,) = list_runs(store)
        assert (test.sample, test.notes[0].text) == ("板 7", "Door opened")
        assert verify(store).ok
    run(lab, 1)
    with Store.open(lab / "data") as store:
        forecast = store.latest(Forecast, NAME)
        assert [(each.version, each.standing, each.rmse > 0) for each in list_versions(store, NAME)] == [
            (1, "current", True)
        ]
        assert (forecast.issued, forecast.basis, forecast.model_version) == (END + 60, "model", 1)
        # Pending forecasts are a cache, which only the release that saved it is sure to read.
        assert store.latest(Score, NAME).target == END + 60 or not is_current


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_sample(Path(scratch))

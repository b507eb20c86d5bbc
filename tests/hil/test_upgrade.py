"""The daemon on a data directory that the first release wrote, with a model in its format."""

import shutil
from dataclasses import replace
from itertools import groupby

import numpy as np

from chamber.records import Forecast, Score
from chamber.storage.integrity import verify
from chamber.storage.models import list_versions, load_model, models_dir
from chamber.storage.store import Store
from chamber.storage.trail import entries
from tests.chamber.storage.made import sql
from tests.chamber.storage.test_formats import CHANNELS, END, NAME, SAMPLES
from tests.hil.rig import Daemon, chamber_table
from tests.simulator_process import simulator


def test_its_model_is_refitted_under_the_same_version_while_physics_forecasts(tmp_path):
    shutil.unpack_archive(SAMPLES / "store-1-model-1.zip", tmp_path)
    (old_file,) = models_dir(tmp_path / "data").iterdir()
    with np.load(old_file) as arrays:
        trained_until = arrays["model.provenance.trained_until"]
    past = sql(tmp_path / "data", "SELECT kind, count(*) FROM records GROUP BY kind")
    with Store.open(shutil.copytree(tmp_path / "data", tmp_path / "before")) as store:
        (registered,) = list_versions(store, NAME)
        before = {kind: store.records(kind, NAME) for kind in (Forecast, Score)}
    assert [len(each) for each in before.values()] == [dict(past)["forecast"], dict(past)["score"]]

    speed = 600  # so that the first minute ends long before the training process has even started up
    with (
        simulator(tmp_path, speed=speed) as sim,
        Daemon(tmp_path, chamber_table(sim.url, channels=CHANNELS), speed) as daemon,
    ):
        daemon.wait_for(
            lambda store: "model" in [each.basis for each in store.records(Forecast, NAME, END)],
            "the refit",
        )

    with Store.open(daemon.data_dir) as store:
        since = ((each.basis, each.model_version) for each in store.records(Forecast, NAME, END))
        assert [basis for basis, _ in groupby(since)] == [("physics", None), ("model", 1)]
        assert {kind: store.records(kind, NAME, until=END) for kind in before} == before
        (refitted,) = list_versions(store, NAME)
        assert replace(refitted, file=registered.file) == registered
        assert [each.data for each in entries(store, NAME, ["model"])] == [
            {"change": "refitted", "version": 1}
        ]
        assert verify(store).ok
    (new_file,) = models_dir(daemon.data_dir).iterdir()
    assert new_file.name == refitted.file
    assert load_model(new_file).provenance.trained_until == trained_until < END

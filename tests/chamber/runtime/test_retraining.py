import json
import shutil

import numpy as np

from chamber.config.load import load_config
from chamber.forecast.history import AFTERMATH_MINUTES, targets
from chamber.runtime.retraining import recent_minutes
from chamber.storage.models import current_version, load_model, models_dir
from chamber.storage.store import Store
from tests.chamber.actions.scripted import Lab
from tests.chamber.storage.test_formats import END, NAME, SAMPLES, run


def test_a_declared_event_and_its_aftermath_are_not_learnt_as_habit(tmp_path):
    lab = Lab(tmp_path, 0)
    lab.run(10)
    lab.event("door", 3)
    lab.run(10)
    with lab.store() as store:
        history = recent_minutes(store, load_config(lab.config).chambers[0], 100).means()
    learnt = ~np.isnan(targets(history, history.times, 2, AFTERMATH_MINUTES)[:, 0])
    assert learnt[:7].all() and not learnt[10:].any()


def test_a_model_of_format_2_is_refitted_with_what_it_had_learnt_since_its_training(tmp_path, caplog):
    shutil.unpack_archive(SAMPLES / "store-2-model-2.zip", tmp_path)
    (old_file,) = models_dir(tmp_path / "data").iterdir()
    assert json.loads(json.loads(old_file.read_text())["body"])["provenance"]["trained_until"] < END
    for _ in range(2):
        run(tmp_path, 1)
    with Store.open(tmp_path / "data") as store:
        current = current_version(store, NAME)
    assert current.version == 1 and not old_file.exists() and "unreadable" not in caplog.text
    assert load_model(models_dir(tmp_path / "data") / current.file).provenance.trained_until == END

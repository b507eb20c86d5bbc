import numpy as np
import pytest

from chamber.forecast.history import rows_of
from chamber.forecast.paper import PaperTrainer
from chamber.forecast.physics import replay
from chamber.minutes import downsample
from chamber.physics.observer import Observer
from chamber.physics.priors import ChamberSize
from chamber.storage.models import load_model, save_model
from forecasting.errors import InputError
from tests.chamber.forecast.logs import LEARNT, stepped_day, stepped_model


@pytest.fixture
def saved(tmp_path):
    save_model(tmp_path / "model.json", stepped_model())
    return tmp_path / "model.json"


@pytest.fixture(scope="module")
def physics():
    log = rows_of(stepped_day(), slice(1000))
    return replay(Observer.of(log.channels, ChamberSize()), downsample(log), log.times[900:], 20)


@pytest.mark.parametrize("kind", ["default", "paper"])
def test_a_saved_model_forecasts_exactly_as_it_did(tmp_path, physics, kind):
    log = rows_of(stepped_day(), slice(1000))
    model = stepped_model() if kind == "default" else PaperTrainer(rows_of(log, slice(LEARNT)), 20).fit(1, 1)
    save_model(tmp_path / "model.json", model)
    loaded = load_model(tmp_path / "model.json")
    np.testing.assert_equal(*(tuple(each.forecast(log, physics)) for each in (loaded, model)))
    np.testing.assert_equal(vars(loaded.provenance), vars(model.provenance))
    assert [path.name for path in tmp_path.iterdir()] == ["model.json"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"a text",
        lambda data: data[:9000],
        lambda data: data[:9000] + bytes(500) + data[9500:],
    ],
    ids=["empty", "text", "cut short", "overwritten"],
)
def test_a_damaged_file_is_named(saved, damage):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(InputError, match=r"model\.json: not a .* damaged"):
        load_model(saved)


def test_a_newer_format_is_refused(saved):
    saved.write_text(saved.read_text().replace('"version": 3', '"version": 4'))
    with pytest.raises(InputError, match="format 4, newer"):
        load_model(saved)


def test_a_pickle_is_never_opened(tmp_path):
    np.savez(tmp_path / "pickled.npz", **{"model.provenance.horizon": np.array([{}], dtype=object)})
    with pytest.raises(InputError, match="a damaged one"):
        load_model(tmp_path / "pickled.npz")

import numpy as np
import pytest

from chamber.model.history import rows_of
from chamber.model.paper import PaperRecipe
from chamber.storage.model_files import load_model, save_model
from forecasting.errors import InputError
from tests.chamber.model.logs import LEARNT, stepped_day, stepped_model


@pytest.fixture
def saved(tmp_path):
    save_model(tmp_path / "model.npz", stepped_model())
    return tmp_path / "model.npz"


def forecasts(model, log, times):
    return model.start()(log, times, {})


@pytest.mark.parametrize("kind", ["default", "paper"])
def test_a_saved_model_forecasts_exactly_as_it_did(tmp_path, kind):
    log = stepped_day()
    model = stepped_model() if kind == "default" else PaperRecipe(rows_of(log, slice(LEARNT)), 20).fit(1, 1)
    save_model(tmp_path / "model.npz", model)
    loaded = load_model(tmp_path / "model.npz")
    np.testing.assert_equal(*(tuple(forecasts(each, log, log.times[900:1000])) for each in (loaded, model)))
    np.testing.assert_equal(vars(loaded.provenance), vars(model.provenance))
    assert [path.name for path in tmp_path.iterdir()] == ["model.npz"]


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
    with pytest.raises(InputError, match=r"model\.npz: not a readable model file"):
        load_model(saved)


def test_a_newer_format_is_refused(tmp_path):
    np.savez(tmp_path / "model.npz", format=2)
    with pytest.raises(InputError, match="format 2, newer"):
        load_model(tmp_path / "model.npz")


def test_a_pickle_is_never_opened(saved, tmp_path):
    with np.load(saved) as arrays:
        np.savez(tmp_path / "pickled.npz", **{**arrays, "model.svr.weights": np.array([{}], dtype=object)})
    with pytest.raises(InputError, match="not a readable model file"):
        load_model(tmp_path / "pickled.npz")

from pathlib import Path

import numpy as np
import pytest

from chamber.model.history import rows_of
from chamber.model.paper import PaperRecipe
from chamber.storage.model_files import load_model, save_model
from forecasting.errors import InputError
from tests.chamber.model.logs import LEARNT, series, stepped_day, stepped_model

FORMAT_1 = Path(__file__).with_name("model-format-1.npz")


def formula_log():
    """Made of formulas, so that it never changes. The committed model learnt its first 300 minutes."""
    minutes = np.arange(420)
    return series(
        chamber_rh=45 + 6 * np.sin((minutes - 50) / 45) + 0.1 * np.sin(minutes**2 % 17),
        chamber_temp=23 + 0.1 * np.sin(minutes / 9),
        dew_tank=10 + 3 * np.sin(minutes / 45),
    )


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


def test_a_file_of_format_1_opens_and_forecasts_as_it_did_when_written():
    log = formula_log()
    paths = forecasts(load_model(FORMAT_1), log, log.times[[300, 350, 419]])
    assert paths.rh[:, -1] == pytest.approx([2.354781, 2.263663, -1.476785], abs=1e-5)
    assert paths.temp[:, -1] == pytest.approx([-0.179843, -0.118495, -0.155408], abs=1e-5)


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
def test_a_damaged_file_is_named(tmp_path, damage):
    (tmp_path / "model.npz").write_bytes(damage(FORMAT_1.read_bytes()))
    with pytest.raises(InputError, match=r"model\.npz: not a readable model file"):
        load_model(tmp_path / "model.npz")


def test_a_newer_format_is_refused(tmp_path):
    np.savez(tmp_path / "model.npz", format=2)
    with pytest.raises(InputError, match="format 2, newer"):
        load_model(tmp_path / "model.npz")


def test_a_pickle_is_never_opened(tmp_path):
    with np.load(FORMAT_1) as arrays:
        np.savez(tmp_path / "model.npz", **{**arrays, "model.svr.weights": np.array([{}], dtype=object)})
    with pytest.raises(InputError, match="not a readable model file"):
        load_model(tmp_path / "model.npz")

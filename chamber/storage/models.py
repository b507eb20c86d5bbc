"""Keeps each chamber's trained models as files, with a register that says which one is current."""

import zlib
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from math import isfinite
from pathlib import Path
from typing import Literal

from chamber.forecast.model import Model
from chamber.forecast.training import KINDS
from chamber.storage.chain import REPLACED, Stream
from chamber.storage.folder import MODELS_FOLDER
from chamber.storage.store import Store
from chamber.storage.trail import BY_DAEMON, add_entry
from forecasting.errors import InputError
from forecasting.saving import dump, load, read_model_file, write_model_file

# A change to a model's fields, or to what they mean, needs a new format.
FORMAT = 3
SUFFIX = f".v{FORMAT}.json"  # so that the register alone shows which models need refitting
_KIND = "chamber-companion humidity model"
_REMEDY = "Go back to another version with `chamber models`, or make a new one with `chamber train`."

Standing = Literal["current", "retired", "damaged", "pruned"]
WEEK_S = 7 * 86400
WEEKS_KEPT = 3


@dataclass(frozen=True)
class ModelVersion:
    chamber: str
    version: int
    trained: int
    file: str
    standing: Standing
    message: str
    rmse: float | None  # on recent minutes that it had not seen
    no_change_rmse: float | None

    @property
    def is_outdated(self) -> bool:
        """Say whether an earlier release wrote its file, so that it must be fitted again."""
        return not self.file.endswith(SUFFIX)


def save_model(path: Path, model: Model) -> None:
    kind = next(name for name, its_type in KINDS.items() if isinstance(model, its_type))
    path.parent.mkdir(exist_ok=True)
    write_model_file(path, _KIND, FORMAT, {"model": kind, "body": dump(model)})


def load_model(path: Path) -> Model:
    """Read a file of the present format. An outdated one is never read, since the model is fitted again."""
    try:
        content = read_model_file(path, _KIND, FORMAT, _REMEDY)
        model: Model = load(KINDS[content["model"]], content["body"])
    except FileNotFoundError:
        raise InputError(f"{path}: the model file is missing. {_REMEDY}") from None
    except InputError:
        raise
    except (KeyError, OSError, TypeError, ValueError, zlib.error) as error:
        raise InputError(f"{path}: not a {_KIND}, or a damaged one. {_REMEDY}") from error
    return model


def models_dir(data_dir: Path) -> Path:
    return data_dir / MODELS_FOLDER


def list_versions(store: Store, chamber: str) -> list[ModelVersion]:
    """List the chamber's models, oldest first."""
    return _select(store, "chamber = ? ORDER BY version", chamber)


def current_version(store: Store, chamber: str) -> ModelVersion | None:
    return next(iter(_select(store, "standing = 'current' AND chamber = ?", chamber)), None)


def current_versions(store: Store) -> dict[str, ModelVersion]:
    return {each.chamber: each for each in _select(store, "standing = 'current'")}


def promote(
    store: Store,
    chamber: str,
    time: int,
    file: str,
    message: str,
    scores: tuple[float | None, float | None],
    by: str = BY_DAEMON,
) -> int:
    """Register a saved model as the chamber's current one, and return its version."""
    with store.writing():
        versions = list_versions(store, chamber)
        version = max((each.version for each in versions), default=0) + 1
        rmse, no_change = (float(each) if each is not None and isfinite(each) else None for each in scores)
        new = ModelVersion(chamber, version, int(time), file, "current", message, rmse, no_change)
        pruned = _superseded(versions, time)
        for each in pruned:
            if each.standing == "retired":
                _save(store, replace(each, standing="pruned"))
        _change_current(store, chamber, new, "retired", "trained", by)
    _delete_files(store, pruned)
    return version


def replace_file(store: Store, model: ModelVersion, file: str) -> None:
    with store.writing():
        (present,) = _select(store, "chamber = ? AND version = ?", model.chamber, model.version)
        _save(store, replace(present, file=file))
        add_entry(store, model.chamber, "model", BY_DAEMON, {"change": "refitted", "version": model.version})
    _delete_files(store, [model])


def roll_back(store: Store, chamber: str, version: int | None, by: str) -> int:
    """Make `version` current; by default, the last one that is kept before the current."""
    with store.writing():
        versions = list_versions(store, chamber)
        sound = {each.version: each for each in versions if each.standing in ("current", "retired")}
        if version is None:
            current = next((each.version for each in sound.values() if each.standing == "current"), 0)
            version = max((number for number in sound if number < current), default=None)
            if version is None:
                raise InputError(f"{chamber} has no earlier model. `chamber models` lists its versions.")
        if version not in sound:
            raise InputError(f"{chamber} has no usable model {version}. `chamber models` lists its versions.")
        _change_current(store, chamber, sound[version], "retired", "chosen", by)
    return version


def set_aside_damaged(store: Store, chamber: str) -> None:
    """Mark the current model as damaged, and put the newest sound one in its place."""
    with store.writing():
        sound = _select(store, "chamber = ? AND standing = 'retired' ORDER BY version", chamber)
        _change_current(store, chamber, sound[-1] if sound else None, "damaged", "set-aside", BY_DAEMON)


def _select(store: Store, condition: str, *values: object) -> list[ModelVersion]:
    columns = ", ".join(field.name for field in fields(ModelVersion))
    rows = store.db.execute(f"SELECT {columns} FROM models WHERE {condition}", values)
    return [ModelVersion(*row) for row in rows]


def _superseded(versions: list[ModelVersion], now: int) -> list[ModelVersion]:
    """Return the models to delete. The outgoing one is kept, and so is the last one of each recent week."""
    weeks = {
        (each.trained - versions[0].trained) // WEEK_S: each
        for each in versions
        if each.standing == "retired"
    }
    past = [week for week in sorted(weeks) if now - versions[0].trained >= (week + 1) * WEEK_S]
    kept = [weeks[week] for week in past[-WEEKS_KEPT:]]
    return [each for each in versions if each.standing in ("retired", "damaged") and each not in kept]


def _change_current(
    store: Store, chamber: str, new: ModelVersion | None, old_standing: Standing, change: str, by: str
) -> None:
    if old := current_version(store, chamber):
        _save(store, replace(old, standing=old_standing))
    if new:
        _save(store, replace(new, standing="current"))
    data = {"change": change, "version": new and new.version, "previous": old and old.version}
    add_entry(store, chamber, "model", by, data)


def _save(store: Store, model: ModelVersion) -> None:
    content = [getattr(model, column) for column in REPLACED["models"].content]
    with store.writing() as chain:
        chain.put(Stream("models", model.chamber, str(model.version)), *content)


def _delete_files(store: Store, models: list[ModelVersion]) -> None:
    """Delete the files that no chamber uses. It follows the commit, so the register names no lost file."""
    for model in models:
        if not _select(store, "file = ? AND standing IN ('current', 'retired')", model.file):
            with suppress(OSError):
                (models_dir(store.data_dir) / Path(model.file).name).unlink()

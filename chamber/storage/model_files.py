"""A model as a file: a ZIP of plain arrays in NumPy's format, named by their place in the model.

Nothing in it is pickled or belongs to scikit-learn, so opening one runs no code, and a library upgrade does
not change it. A change to a model's fields, or to what they mean, needs a new FORMAT.
"""

import os
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_origin
from zipfile import BadZipFile

import numpy as np

from chamber.model.kinds import KINDS, Model
from forecasting.errors import InputError

FORMAT = 1


def save_model(path: Path, model: Model) -> None:
    """The file is complete or absent, even if the power fails."""
    kind = next(name for name, its_type in KINDS.items() if isinstance(model, its_type))
    arrays = {"format": FORMAT, "kind": kind, **dict(_flatten("model", model))}
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **arrays)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def load_model(path: Path) -> Model:
    remedy = "Go back to another version with `chamber models`, or make a new one with `chamber train`."
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            if (found := int(arrays["format"])) <= FORMAT:
                model: Model = _build("model", KINDS[str(arrays["kind"])], arrays)
                return model
    except FileNotFoundError:
        raise InputError(f"{path}: the model file is missing. {remedy}") from None
    except (BadZipFile, EOFError, KeyError, OSError, TypeError, ValueError, zlib.error) as error:
        raise InputError(f"{path}: not a readable model file ({error}). {remedy}") from error
    raise InputError(f"{path}: the model has format {found}, newer than this release's {FORMAT}. Upgrade it.")


def _flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if is_dataclass(value):
        for field in fields(value):
            yield from _flatten(f"{name}.{field.name}", getattr(value, field.name))
    elif isinstance(value, tuple):
        yield name, len(value)
        for index, item in enumerate(value):
            yield from _flatten(f"{name}.{index}", item)
    else:
        yield name, value


def _build(name: str, kind: Any, arrays: Mapping[str, Any]) -> Any:
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(
            **{field.name: _build(f"{name}.{field.name}", field.type, arrays) for field in fields(kind)}
        )
    if get_origin(kind) is tuple:
        return tuple(
            _build(f"{name}.{index}", get_args(kind)[0], arrays) for index in range(int(arrays[name]))
        )
    return kind(arrays[name]) if kind in (int, float, str) else arrays[name]

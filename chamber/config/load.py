"""Reads a configuration file, and says in the file's own terms what is wrong with it."""

import tomllib
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from chamber.config.root import Config
from forecasting.errors import InputError

REMEDIES = {
    "extra_forbidden": "unknown key; mend its spelling or remove it",
    "missing": "missing; add it",
    "model_type": "should be a table, written { key = value } or under a heading of its own",
    "tuple_type": "should be a list, written [a, b] or, for tables, with double brackets as in [[chamber]]",
    "zoneinfo_str": 'not a time zone; name one such as "Asia/Shanghai" or "UTC"',
}


def load_config(path: Path | str) -> Config:
    return parse_config(read_config(Path(path)), Path(path))


def read_config(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. `chamber init` writes a configuration.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text, which TOML requires. Save it as UTF-8.") from None


def parse_config(text: str, path: Path) -> Config:
    """Return the configuration that `text` would be if it were saved at `path`."""
    try:
        return Config.model_validate(tomllib.loads(text), context={"folder": path.absolute().parent})
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}. Mend that line.") from None
    except ValidationError as error:
        # A list whose only item is wrong is also reported as too short, which would mislead.
        problems = [each for each in error.errors() if each["type"] != "too_short" or not each["input"]]
        raise InputError("\n".join(f"{path}: {_describe(problem)}" for problem in problems)) from None


def _describe(problem: ErrorDetails) -> str:
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
    remedy = REMEDIES.get(problem["type"], problem["msg"].removeprefix("Value error, "))
    return f"{key.lstrip('.')}: {remedy}"

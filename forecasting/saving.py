"""Saves any data class as JSON, and loads it. Arrays are plain bytes, so loading runs no code."""

import json
import os
from collections.abc import Hashable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import ConfigDict, TypeAdapter

from forecasting.errors import InputError

Value = TypeVar("Value")


def dump(value: object) -> str:
    return _adapter(cast(Hashable, type(value))).dump_json((value,))[1:-1].decode()


def load(kind: type[Value], body: str | bytes) -> Value:
    text = body if isinstance(body, str) else body.decode()
    value: Value = _adapter(cast(Hashable, kind)).validate_json(f"[{text}]")[0]
    return value


def write_model_file(path: Path, kind: str, version: int, content: dict[str, Any]) -> None:
    """Write the file so that it is complete or absent, even if the power fails."""
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("w", encoding="utf-8") as file:
            json.dump(
                {"kind": kind, "version": version, **content}, file, default=lambda array: array.tolist()
            )
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_model_file(path: Path, kind: str, newest: int, remedy: str) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError:
        content = None
    if (
        not isinstance(content, dict)
        or content.get("kind") != kind
        or not isinstance(content.get("version"), int)
    ):
        raise InputError(f"{path}: not a {kind}, or a damaged one. {remedy}")
    if content["version"] > newest:
        raise InputError(
            f"{path}: it has format {content['version']}, newer than this release's {newest}. Upgrade."
        )
    return content


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    # Only within a tuple does a data class take this setting, without which NaN would come back as None.
    return TypeAdapter(tuple[kind], config=ConfigDict(ser_json_inf_nan="constants"))

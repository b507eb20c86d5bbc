"""Named targets: the built-in profiles in standards.toml, and a lab's own."""

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

from chamber.config.target import Target
from forecasting.errors import InputError


class Standard(Target):
    title: str = ""
    unassessed: tuple[str, ...] = ()  # its other conditions, which a report lists but cannot judge


@cache
def built_in() -> dict[str, Standard]:
    tables = tomllib.loads(files("chamber").joinpath("standards.toml").read_text(encoding="utf-8"))
    return {name: Standard(**table) for name, table in tables.items()}


def find_standard(name: str, own: Mapping[str, Standard] | None = None) -> Standard:
    """The profile of that name, however it is spelt: "GB/T 17657" finds gbt17657. A lab's own comes first."""
    own = own or {}
    for known, standard in [*own.items(), *built_in().items()]:
        if _spelling(known) == _spelling(name):
            return standard.model_copy(update={"title": standard.title or known})
    names = ", ".join(built_in() | dict(own))
    raise InputError(
        f'There is no standard "{name}". Use one of {names}, '
        "or define it in a [standards.NAME] table of the configuration."
    )


def _spelling(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())

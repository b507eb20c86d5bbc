"""Declares what the tables of the configuration share: their base class, paths and secrets."""

import os
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo, model_validator

from forecasting.errors import InputError


class ConfigTable(BaseModel):
    """A table refuses unknown keys. The text under each key is its entry in docs/configuration.md."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )

    def refuse_keys(self, keys: set[str], where: str) -> None:
        """Refuse any of these keys that is set, since it has no meaning with the rest of the table."""
        if strays := self.model_fields_set & keys:
            raise ValueError(f"{', '.join(sorted(strays))} has no meaning {where}: remove it")


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    # Path.expanduser would raise for a name such as ~old.
    return folder / os.path.expanduser(path)  # noqa: PTH111


LocalPath = Annotated[Path, AfterValidator(_beside_the_file)]


class Secret(ConfigTable):
    """Says where a password or token is kept. It is read on use, so the configuration never holds it."""

    env: str | None = None
    """The environment variable that holds it."""
    file: LocalPath | None = None
    """The file that holds it."""

    @model_validator(mode="before")
    @classmethod
    def _is_not_the_secret_itself(cls, value: object) -> object:
        if isinstance(value, str):
            raise ValueError('keep secrets out of this file: write { env = "NAME" } or { file = "path" }')
        return value

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.env is None) == (self.file is None):
            raise ValueError("give either env or file")
        return self

    def reveal(self) -> str:
        if self.file is None:
            if secret := os.environ.get(str(self.env)):
                return secret
            raise InputError(f"The environment variable {self.env} is not set. Set it to the secret.")
        try:
            secret = self.file.read_text(encoding="utf-8-sig").strip()
        except UnicodeDecodeError:
            raise InputError(f"{self.file}: not UTF-8 text. Save it as UTF-8.") from None
        if not secret:
            raise InputError(f"{self.file} is empty. Put the secret in it.")
        return secret

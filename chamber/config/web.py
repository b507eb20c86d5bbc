"""Declares `[web]`: where the page listens, and who may use it."""

from typing import Self

from pydantic import Field, IPvAnyAddress, model_validator

from chamber.config.table import ConfigTable, LocalPath


class WebConfig(ConfigTable):
    host: str = Field(default="127.0.0.1", min_length=1)
    """The address to listen on. "0.0.0.0" lets other computers reach the page."""
    port: int = Field(default=8750, ge=0, le=65535)
    """0 picks a free one, which the daemon logs."""
    certificate: LocalPath | None = None
    """A PEM file, read at start-up. With `key`, the page is served over TLS."""
    key: LocalPath | None = None
    """The certificate's private key, as a PEM file with no passphrase."""
    proxy: IPvAnyAddress | None = None
    """The address of a reverse proxy, whose X-Forwarded-Proto and X-Forwarded-For are believed."""
    public_name: str | None = Field(default=None, pattern=r"^[A-Za-z0-9.-]+$")
    """The host name that browsers use for the proxy or the certificate, such as "lab.example"."""
    sign_in_to_read: bool = False
    """Reading the page and the API needs a sign-in too."""
    sign_in_minutes: float = Field(default=480, gt=0, le=527_040)
    """How long a sign-in lasts."""

    @model_validator(mode="after")
    def _has_both_halves(self) -> Self:
        if (self.certificate is None) != (self.key is None):
            raise ValueError("give certificate and key together")
        return self

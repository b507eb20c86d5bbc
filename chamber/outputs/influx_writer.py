"""Writes lines to InfluxDB 1, 2 or 3, and tells a bad row from a server that takes nothing."""

import base64
import json
from contextlib import suppress

from influxdb_client import InfluxDBClient
from influxdb_client.rest import ApiException
from urllib3.exceptions import HTTPError, NewConnectionError
from urllib3.exceptions import TimeoutError as HTTPTimeoutError

from chamber.config.outputs import InfluxConfig
from chamber.devices.network import diagnose
from forecasting.errors import InputError

_VERSION = "X-Influxdb-Version"
_TOO_LARGE = 413
_REJECTED = (400, 422, _TOO_LARGE)


class OutageError(Exception):
    """The server is taking nothing for now. The message says why, and holds no secret."""


class InfluxWriter:
    def __init__(self, config: InfluxConfig) -> None:
        self._config = config
        self._token = config.token.reveal() if config.token else ""
        if not self._token.isprintable():
            raise InputError("The InfluxDB token has a line break in it. Keep only the token in its file.")
        self._client = InfluxDBClient(
            config.url,
            timeout=config.timeout * 1000,
            ssl_ca_cert=str(config.ca_file) if config.ca_file else None,
        )
        self._has_v2_api = True

    def close(self) -> None:
        self._client.close()

    def write(self, lines: list[str]) -> str:
        """Return the server's reason if it rejects rows. Raise OutageError if it takes nothing at all."""
        if not lines or not (rejection := self._post(lines)):
            return ""
        # A proxy or a wrong setting can also answer 400, and then no row is to blame.
        self.check_writable()
        return rejection

    def check_writable(self) -> None:
        """Raise OutageError unless the server accepts a point with which nothing can be wrong."""
        if rejection := self._post(["probe ok=1.0"]):
            raise OutageError(f"every write is refused ({rejection}); check url, org and bucket")

    def check_database_exists(self) -> None:
        """Raise OutageError if InfluxDB 3 lacks the database. A write would create it, however mistyped."""
        status, body, _ = self._request("GET", "/api/v3/configure/database", {"format": "json"})
        database = self._config.bucket.partition("/")[0]
        with suppress(ValueError, TypeError, KeyError):  # older servers have no such list
            names = [each["iox::database"] for each in json.loads(body)]
            if status == 200 and database not in names:
                raise OutageError(
                    f"there is no database {database}, only {', '.join(names) or 'none'}; mend bucket, "
                    f"or make it with: influxdb3 create database {database}"
                )

    def _post(self, lines: list[str]) -> str:
        """Return the server's reason for rejecting the rows, or "" if it accepts them."""
        config = self._config
        if self._has_v2_api:
            path, query = "/api/v2/write", {"org": config.org, "bucket": config.bucket, "precision": "ns"}
        else:
            path, query = "/write", {"db": config.bucket}
        status, content, version = self._request("POST", path, query, "\n".join(lines).encode())
        body = content.decode(errors="replace")
        body = " ".join((body.replace(self._token, "***") if self._token else body).split())[:300]
        if status == 404 and self._has_v2_api and version.startswith("1.") and "database" not in body:
            self._has_v2_api = False  # it came with 1.8
            return self._post(lines)
        if status == _TOO_LARGE and (half := len(lines) // 2):
            first, second = self.write(lines[:half]), self.write(lines[half:])
            return first or second
        if status in _REJECTED:
            return f"HTTP {status}: {body}"
        if 200 <= status < 300 and not body:  # with a body, it is some other site's page
            return ""
        self._has_v2_api = True  # the server may come back upgraded
        raise OutageError(self._explain(status, body, version))

    def _request(
        self, method: str, path: str, query: dict[str, str], payload: bytes | None = None
    ) -> tuple[int, bytes, str]:
        """Return the reply's status and body, and the server's version."""
        url, headers = self._config.url, {"Content-Type": "text/plain; charset=utf-8"}
        # InfluxDB 1 splits a Token header at every space, but takes Basic on both paths.
        if ":" in self._token:
            headers["Authorization"] = f"Basic {base64.b64encode(self._token.encode()).decode()}"
        elif self._token:
            scheme = "Bearer" if path.startswith("/api/v3") else "Token"
            headers["Authorization"] = f"{scheme} {self._token}".encode().decode("latin-1")
        try:
            # The client's write API knows only one path, and hides the status of a success.
            reply = self._client.api_client.call_api(
                path,
                method,
                query_params=list(query.items()),
                header_params=headers,
                body=payload,
                _preload_content=False,
                _return_http_data_only=True,
            )
            return reply.status, reply.data, reply.headers.get(_VERSION, "")
        except ApiException as error:
            if not error.status:
                raise OutageError(f"TLS to {url} failed; check the URL and ca_file") from None
            return error.status, error.body, error.headers.get(_VERSION, "")
        except HTTPError as error:
            reason = "no answer in time" if isinstance(error, HTTPTimeoutError) else "the connection broke"
            if isinstance(error, NewConnectionError):
                reason = diagnose(error.__cause__).detail
            raise OutageError(f"cannot reach {url}: {reason}") from None

    def _explain(self, status: int, body: str, version: str) -> str:
        bucket = self._config.bucket
        if status in (401, 403):
            return f"not authorised (HTTP {status}); check the token, which on InfluxDB 1 is user:password"
        if status == 404 and version.startswith("1."):
            return (
                f"there is no database {bucket}; make it with: influx -execute 'CREATE DATABASE \"{bucket}\"'"
            )
        if status == 404:
            return f"not found (HTTP 404: {body}); check url and org, and that the bucket {bucket} exists"
        if status < 400:
            return f"{self._config.url} does not answer like InfluxDB (HTTP {status}); check url"
        return f"HTTP {status}: {body}"

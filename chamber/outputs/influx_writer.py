"""Writes lines to InfluxDB 1, 2 or 3, and tells a bad row from a server that takes nothing."""

import base64
import time

from influxdb_client import InfluxDBClient
from influxdb_client.rest import ApiException
from urllib3.exceptions import HTTPError, NewConnectionError
from urllib3.exceptions import TimeoutError as HTTPTimeoutError

from chamber.config.outputs import InfluxConfig
from chamber.devices.errors import plain_reason
from chamber.outputs.line_protocol import NANOSECONDS, line
from forecasting.errors import InputError

_BAD_ROWS = (400, 422)
_TOO_LARGE = 413


class OutageError(Exception):
    """The server is taking nothing for now. The message says why, and holds no secret."""


class _RejectionError(Exception):
    def __init__(self, status: int, explanation: str) -> None:
        super().__init__(f"HTTP {status}: {explanation}")
        self.status = status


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
        """Stores every line that the server will take. Returns its objection to the rest, if any."""
        if not lines:
            return ""
        try:
            self._post(lines)
        except _RejectionError as rejection:
            # A proxy or a wrong setting can also answer 400, and then no row is to blame.
            self.prove_writable()
            return self._salvage(lines, rejection)
        return ""

    def prove_writable(self) -> None:
        """Raises OutageError unless the server accepts a point with which nothing can be wrong."""
        try:
            self._post([line("probe", {"ok": 1}, int(time.time()) * NANOSECONDS)])
        except _RejectionError as rejection:
            raise OutageError(f"every write is refused ({rejection}); check url, org and bucket") from None

    def _salvage(self, lines: list[str], rejection: _RejectionError) -> str:
        if len(lines) == 1 or "partial write:" in str(rejection):  # which has stored the good lines
            return str(rejection)
        objection = ""
        for half in (lines[: len(lines) // 2], lines[len(lines) // 2 :]):
            try:
                self._post(half)
            except _RejectionError as again:
                objection = self._salvage(half, again) or objection
        return objection

    def _post(self, lines: list[str]) -> None:
        status, body, version = self._request("\n".join(lines).encode())
        if status == 404 and self._has_v2_api and version.startswith("1.") and "database" not in body:
            self._has_v2_api = False  # it came with 1.8
            self._post(lines)
        elif status in (*_BAD_ROWS, _TOO_LARGE):
            raise _RejectionError(status, body)
        elif not (200 <= status < 300 and not body):  # with a body, it is some other site's page
            explanation = self._explain(status, body, version)
            self._has_v2_api = True  # the server may come back upgraded
            raise OutageError(explanation)

    def _request(self, payload: bytes) -> tuple[int, str, str]:
        """The status, the body and the server's version."""
        config = self._config
        headers = {"Content-Type": "text/plain; charset=utf-8"}
        if self._has_v2_api:
            path, query = (
                "/api/v2/write",
                [("org", config.org), ("bucket", config.bucket), ("precision", "ns")],
            )
            authorization = f"Token {self._token}".encode().decode("latin-1")
        else:
            path, query = "/write", [("db", config.bucket)]
            authorization = f"Basic {base64.b64encode(self._token.encode()).decode()}"
        if self._token:
            headers["Authorization"] = authorization
        try:
            # The client's write API knows only the first path, and hides the status of a success.
            reply = self._client.api_client.call_api(
                path,
                "POST",
                query_params=query,
                header_params=headers,
                body=payload,
                _preload_content=False,
                _return_http_data_only=True,
            )
            status, body, reply_headers = reply.status, reply.data, reply.headers
        except ApiException as error:
            if not error.status:
                raise OutageError(f"TLS to {config.url} failed; check the URL and ca_file") from None
            status, body, reply_headers = error.status, error.body, error.headers
        except HTTPError as error:
            raise OutageError(f"cannot reach {config.url}: {_network_reason(error)}") from None
        return status, self._without_secret(body), reply_headers.get("X-Influxdb-Version", "")

    def _without_secret(self, body: bytes) -> str:
        text = body.decode(errors="replace")
        if self._token:
            text = text.replace(self._token, "***")
        return " ".join(text.split())[:300]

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


def _network_reason(error: HTTPError) -> str:
    if isinstance(error, NewConnectionError):
        return plain_reason(error.__cause__)
    return "no answer in time" if isinstance(error, HTTPTimeoutError) else "the connection broke"

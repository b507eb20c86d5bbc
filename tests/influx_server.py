"""A real InfluxDB 1.x, bare and behind nginx. The proxy gives it the write path of InfluxDB 2."""

import json
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.servers import Server, free_port, require

INFLUXD = """
reporting-enabled = false
reporting-disabled = true
bind-address = "127.0.0.1:{backup_port}"
[meta]
dir = "{folder}/meta"
[data]
dir = "{folder}/data"
wal-dir = "{folder}/wal"
query-log-enabled = false
[monitor]
store-enabled = false
[http]
bind-address = "127.0.0.1:{port}"
log-enabled = false
auth-enabled = {auth}
"""

NGINX = """
daemon off;
master_process off;
pid {folder}/nginx.pid;
events {{}}
http {{
  access_log off;
  client_max_body_size 25m;
  client_body_temp_path {folder}/body;
  proxy_temp_path {folder}/proxy;
  fastcgi_temp_path {folder}/fastcgi;
  uwsgi_temp_path {folder}/uwsgi;
  scgi_temp_path {folder}/scgi;
  server {{
    listen 127.0.0.1:{port};
    location = /api/v2/write {{
      proxy_pass http://127.0.0.1:{influx_port}/write?db=$arg_bucket&precision=$arg_precision;
    }}
    location / {{ proxy_pass http://127.0.0.1:{influx_port}; }}
  }}
}}
"""


def influxd_server(folder, auth=False):
    port, config = free_port(), folder / "influxdb.conf"
    config.write_text(
        INFLUXD.format(folder=folder, port=port, backup_port=free_port(), auth=str(auth).lower())
    )
    return Server([require("influxd", "influxdb"), "run", "-config", config], port, folder / "influxd.log")


def nginx_server(folder, influx_port):
    port, config = free_port(), folder / "nginx.conf"
    config.write_text(NGINX.format(folder=folder, port=port, influx_port=influx_port))
    return Server([require("nginx", "nginx-light"), "-e", "stderr", "-c", config], port, folder / "nginx.log")


@dataclass
class Influx:
    """One database."""

    server: Server
    url: str  # through nginx
    bucket: str

    @property
    def plain_url(self):
        return f"http://127.0.0.1:{self.server.port}"

    def post(self, path, body, **parameters):
        url = f"{self.plain_url}{path}?{urlencode({'db': self.bucket, **parameters})}"
        with build_opener(ProxyHandler({})).open(url, body.encode(), timeout=60) as reply:
            return reply.read()

    def query(self, influxql, epoch="s", **login):
        """A dict for each row, with the series' tags among its keys."""
        rows = []
        for result in json.loads(self.post("/query", urlencode({"q": influxql}), epoch=epoch, **login))[
            "results"
        ]:
            assert "error" not in result, (result["error"], influxql)
            for series in result.get("series", []):
                tags = series.get("tags", {})
                rows += [
                    tags | dict(zip(series["columns"], row, strict=True)) for row in series.get("values", [])
                ]
        return rows

    def new_database(self):
        database = Influx(self.server, self.url, f"test_{uuid.uuid4().hex}")
        database.query(f'CREATE DATABASE "{database.bucket}"')
        return database


@contextmanager
def influx_behind_nginx(folder):
    """For a test that kills or stops the server, and so needs its own."""
    with influxd_server(folder) as server, nginx_server(folder, server.port) as proxy:
        yield Influx(server, f"http://127.0.0.1:{proxy.port}", "").new_database()


@pytest.fixture(scope="session")
def shared_influx(tmp_path_factory):
    with influx_behind_nginx(tmp_path_factory.mktemp("influx")) as database:
        yield database


@pytest.fixture
def influx(shared_influx):
    """An empty database."""
    return shared_influx.new_database()

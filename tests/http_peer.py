"""A scripted HTTP server on loopback: a webhook, or an InfluxDB that misbehaves."""

import json
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Post(NamedTuple):
    path: str
    headers: dict
    body: str


class HttpPeer:
    """`answer(post)` gives the status, the body and any headers. Posts that it accepts are in `accepted`."""

    def __init__(self, answer=lambda post: (204, ""), port=0):
        self.answer, self.posts, self.accepted = answer, [], []
        peer = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
                peer.posts.append(post := Post(self.path, dict(self.headers), body))
                status, reply, *headers = peer.answer(post)
                if status < 300:
                    peer.accepted.append(post)
                with suppress(ConnectionError):
                    self.send_response(status)
                    for header in headers:
                        self.send_header(*header)
                    self.end_headers()
                    self.wfile.write(reply.encode())

            do_GET = do_POST

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        self._server.socket.listen(128)  # past the default of 5, a client waits a second to connect
        self.address = f"127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.socket.shutdown(socket.SHUT_RDWR)  # so that it notices at once
        self._server.shutdown()
        self._server.server_close()

    def url(self, path="/"):
        """For Apprise, as TOML."""
        return f'"json://{self.address}{path}"'

    def notices(self, path="/"):
        """What Apprise's json:// has delivered."""
        return [json.loads(post.body) for post in self.accepted if post.path == path]

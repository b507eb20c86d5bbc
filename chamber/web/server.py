"""Serves the page from a thread of the daemon."""

import socket
import threading
from ipaddress import ip_address

import uvicorn
from starlette.middleware.trustedhost import TrustedHostMiddleware

from chamber.board import Board
from chamber.config.root import Config
from chamber.web.site import Site
from forecasting.errors import InputError


class WebServer:
    def __init__(self, config: Config, board: Board) -> None:
        self._web = config.web
        self._app = Site(config, board).app()
        self.url = ""

    def start(self) -> None:
        web, settings = self._web, self._settings()
        listener = self._listen()
        address, port, *_ = listener.getsockname()
        host = "localhost" if ip_address(address).is_unspecified else address
        host = f"[{host}]" if ":" in host else host
        self.url = f"{'https' if web.certificate else 'http'}://{host}:{port}/"
        if ip_address(address).is_loopback:
            # Otherwise any web site could read this one, by pointing a name of its own at 127.0.0.1.
            names = ["localhost", host, web.host, *filter(None, [web.public_name])]
            self._app.add_middleware(TrustedHostMiddleware, allowed_hosts=names)
        self._server = uvicorn.Server(settings)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), name="web", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join()

    def _settings(self) -> uvicorn.Config:
        """Load the settings at once, so that a bad certificate is an error at start-up."""
        web = self._web
        settings = uvicorn.Config(
            self._app,
            loop="asyncio",
            ws="none",
            server_header=False,
            lifespan="off",
            log_config=None,
            log_level="error",
            limit_concurrency=200,
            timeout_graceful_shutdown=2,
            proxy_headers=False,  # uvicorn would believe any program on this computer
            ssl_certfile=web.certificate,
            ssl_keyfile=web.key,
            ssl_keyfile_password="none",  # or OpenSSL would wait for someone to type one
        )
        try:
            settings.load()
        except OSError as error:
            raise InputError(
                f"The page cannot use {web.certificate} and {web.key}: {error.strerror}. In the [web] table, "
                "name a PEM certificate and its own key, with no passphrase, that the daemon may read."
            ) from None
        return settings

    def _listen(self) -> socket.socket:
        """Bind the port before the thread starts, so that a taken port is an error at start-up."""
        host, port = self._web.host, self._web.port
        try:
            return socket.create_server(
                (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
            )
        except OSError as error:
            raise InputError(
                f"The status page cannot listen on {host}, port {port}: {error.strerror}. "
                "Change host or port in the [web] table."
            ) from None

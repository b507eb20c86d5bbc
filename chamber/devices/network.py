"""Compares and looks up host names, and says why a connection failed."""

import ipaddress
import os
import socket
import ssl
import struct
import threading
from concurrent.futures import Future
from contextlib import suppress

from chamber.config.links import Endpoint
from chamber.records import Problem


def is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def canonical_host(endpoint: Endpoint) -> str:
    """Return one text for all the ways of writing a host or serial port, without a look-up."""
    if endpoint.is_serial:
        return os.path.realpath(endpoint.host)
    host = endpoint.host.rstrip(".")
    with suppress(OSError):
        host = socket.inet_ntoa(socket.inet_aton(host))  # as in 127.1, or 10.0.0.007
    with suppress(ValueError):
        address = ipaddress.IPv6Address(host)
        host = str(address.ipv4_mapped or address)
    return "127.0.0.1" if host in ("localhost", "::1", "0.0.0.0", "::") else host


def look_up(host: str) -> Future[list[str]]:
    """Find a host's addresses in a thread of its own, as hung look-ups would soon fill asyncio's pool."""
    found: Future[list[str]] = Future()
    found.set_running_or_notify_cancel()  # a caller that gives up must not cancel it for the next

    def ask() -> None:
        try:
            entries = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        except OSError:
            entries = []
        found.set_result([str(address) for *_, (address, *_) in entries])

    if is_address(host):
        found.set_result([host])
    else:
        threading.Thread(target=ask, name="look-up", daemon=True).start()
    return found


def reset_on_close(connection: socket.socket | None, reset: bool = True) -> None:
    """Make a close discard queued data, which the kernel would otherwise try to deliver for minutes."""
    if connection is not None:
        with suppress(OSError):  # it is closed already
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", int(reset), 0))


def diagnose(error: object) -> Problem:
    """Say why a connection failed, without the library's wrapping."""
    if isinstance(error, ssl.SSLCertVerificationError):
        remedy = "check ca_file and the host name"
        return Problem("tls", f"its certificate is not trusted ({error.verify_message}); {remedy}")
    if isinstance(error, ssl.SSLError):
        return Problem("tls", f"TLS failed ({error.reason})")
    if isinstance(error, socket.gaierror):
        return Problem("unknown_host", "the host name is unknown")
    if isinstance(error, TimeoutError):
        return Problem("timeout", "no answer")
    reason = os.strerror(error.errno).lower() if isinstance(error, OSError) and error.errno else str(error)
    if isinstance(error, ConnectionRefusedError):
        return Problem("refused", reason)
    return Problem("disconnected" if isinstance(error, ConnectionError) else "unreachable", reason)

"""The ways a device can fail. To the daemon each is data, never a reason to stop."""

import os
import socket
import ssl

# A reading that has waited this long for its tick belongs to no second that is still open.
STALE_AFTER_S = 3.0


class DeviceError(Exception):
    """A read or write did not succeed. The message says why, and holds no secret."""


class UnreachableError(DeviceError):
    """The link itself could not be opened."""


class SilenceError(DeviceError):
    """No usable answer came, and waiting for one held up the link."""


class RefusalError(DeviceError):
    """The device answered with a Modbus exception."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


class BadReadingError(DeviceError):
    """The device answered, but not with a measurement."""


def plain_reason(error: BaseException | None) -> str:
    """Why a connection failed, without the library's wrapping."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}); check ca_file and the host name"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason})"
    if isinstance(error, socket.gaierror):
        return "the host name is unknown"
    if isinstance(error, TimeoutError):
        return "no answer"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno).lower()
    return str(error)

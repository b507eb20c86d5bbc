"""Sends notifications through Apprise. The URLs hold secrets, and are never shown."""

import hashlib
import logging
import smtplib
import socket
import ssl
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType, OverflowMode
from apprise.plugins.email import NotifyEmail
from apprise.plugins.ntfy import NotifyNtfy

from chamber.config.outputs import HTTP_PORTS, NotifyConfig, Route, revealed
from chamber.devices.network import diagnose
from chamber.outputs.notices import Notice
from forecasting.errors import InputError

# Apprise's log messages quote URLs and parts of them.
logging.getLogger("apprise").disabled = True

_WEBHOOKS = ("JSON", "XML", "Form")
_NTFY_PRIORITIES = {"failure": "max", "warning": "high", "success": "default", "info": "low"}


class Failure(NamedTuple):
    detail: str  # holds no secret
    is_permanent: bool = False  # asking again soon will not change the server's answer


class Destination:
    """A destination is one recipient. Those in one URL are kept apart, so that none holds up another."""

    def __init__(self, name: str, identity: str, service: Any) -> None:
        self.name = name  # its place in the configuration, and a label that is safe to show
        self.identity = identity
        self.is_mail = isinstance(service, NotifyEmail)
        self.routes: list[Route] = []
        self.escalations: list[Route] = []
        self._service = service
        # A priority or a link that the URL gives is left as it is.
        self._sets_priority = isinstance(service, NotifyNtfy) and service.priority == "default"
        self._sets_link = isinstance(service, NotifyNtfy) and not service.click

    def send(self, notice: Notice) -> bool:
        if self._sets_priority:
            self._service.priority = _NTFY_PRIORITIES[notice.severity]
        if self._sets_link:
            self._service.click = notice.link or None
        severity = NotifyType(notice.severity)
        return bool(Apprise(self._service).notify(notice.body, notice.title, severity, NotifyFormat.TEXT))

    def check(self) -> Failure | None:
        """Return what would stop a message, as far as that can be found without sending one."""
        if self.is_mail:
            return _check_mail(self._service)
        try:
            if address := host_of(self._service):
                socket.create_connection(address, self._service.socket_connect_timeout).close()
        except (OSError, UnicodeError) as error:
            return Failure(f"cannot connect: {diagnose(error).detail}")
        return None


def destinations(config: NotifyConfig) -> list[Destination]:
    known: dict[str, Destination] = {}
    for table, route in config.routes().items():
        for key, urls in (("urls", route.urls), ("escalate_to", route.escalate_to)):
            for number, url in enumerate(urls, 1):
                for found in _recipients(f"{table}.{key}[{number}]", revealed(url)):
                    destination = known.setdefault(found.identity, found)
                    (destination.routes if key == "urls" else destination.escalations).append(route)
    return list(known.values())


def _recipients(entry: str, url: str) -> Iterator[Destination]:
    whole = _service(entry, url)
    # Identities are stored, so they come from a hash that is slow to guess a password from.
    digest = hashlib.scrypt(url.encode(), salt=b"notify", n=2**13, r=8, p=1)
    for label, target in _targets(entry, whole).items():
        service = whole if target is None else _service(entry, url)
        if target is not None:
            service.targets = [target]
        if isinstance(service, NotifyEmail):
            service.cc, service.bcc = set(), set()
        identity = hashlib.sha256(digest + label.encode()).hexdigest()[:12]
        yield Destination(f"{entry} ({label})", identity, service)


def _targets(entry: str, service: Any) -> dict[str, object]:
    """Return the recipients by a label that is safe to show. None stands for the URL as it is."""
    if isinstance(service, NotifyEmail):
        if service.invalid_targets:
            raise InputError(
                f"{entry} has a recipient that is no mail address. Mend it, and percent-encode any / or @ in "
                "the password."
            )
        copies = [(False, address) for address in sorted(service.cc | service.bcc)]
        return {address: (name, address) for name, address in (*service.targets, *copies)}
    name, targets = str(service.service_name), getattr(service, "targets", None)
    # DingTalk's targets are people who are mentioned in one message.
    if isinstance(targets, list) and len(targets) > 1 and name != "DingTalk":
        return {f"{name}, recipient {number}": target for number, target in enumerate(targets, 1)}
    return {name: None}


def _service(entry: str, url: str) -> Any:
    asset = AppriseAsset(app_id="Chamber Companion", app_desc="Chamber Companion", async_mode=False)
    parsed = Apprise(asset=asset)
    if not parsed.add(url) or len(parsed) != 1:
        raise InputError(
            f"{entry} is not one URL that Apprise understands. "
            "Write it as Apprise's manual shows, such as json://HOST:PORT/PATH for a webhook."
        )
    service = parsed[0]
    if "overflow=" not in url:  # a server may refuse a long summary, whole or as an attachment
        service.overflow_mode = OverflowMode.SPLIT
    return service


def _check_mail(service: Any) -> Failure | None:
    """Log in and name the sender and the recipient, but send no mail."""
    context = ssl.create_default_context()
    if not service.verify_certificate:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    address, timeout = (service.smtp_host, service.port), service.socket_connect_timeout
    try:
        with closing(
            smtplib.SMTP_SSL(*address, timeout=timeout, context=context)
            if service.secure_mode == "ssl"
            else smtplib.SMTP(*address, timeout=timeout)
        ) as server:
            if service.secure_mode == "starttls":
                server.starttls(context=context)
            server.ehlo_or_helo_if_needed()
            if service.user and service.password:
                server.login(service.user, service.password)
            (_, sender), [(_, recipient)] = service.from_addr, service.targets
            refusal = _smtp_refusal("sender", *server.mail(sender))
            refusal = refusal or _smtp_refusal("address", *server.rcpt(recipient))
            if not refusal:
                server.quit()
            return refusal
    except smtplib.SMTPAuthenticationError as error:
        return _smtp_refusal("login", error.smtp_code, b"")
    except smtplib.SMTPNotSupportedError as error:
        return Failure(f"the mail server does not suit the URL's mode or login: {error}")
    except UnicodeError:
        return Failure("the login or an address has characters that SMTP cannot carry", is_permanent=True)
    except OSError as error:
        return Failure(f"cannot reach the mail server: {diagnose(error).detail}")


def _smtp_refusal(what: str, code: int, words: bytes) -> Failure | None:
    if code < 400:
        return None
    reply = " ".join([str(code), *words.decode(errors="replace").split()])[:200]
    return Failure(f"the mail server refuses the {what}: {reply}", is_permanent=code >= 500)


def host_of(service: Any) -> tuple[str, int] | None:
    """Return the server's address if it is certain. In many services' URLs the host is really a token."""
    if service.service_name in _WEBHOOKS or (isinstance(service, NotifyNtfy) and service.mode == "private"):
        scheme, host, port = "https" if service.secure else "http", service.host.strip("[]"), service.port
    else:
        fixed = getattr(type(service), "notify_url", None)
        parts = urlsplit(fixed if isinstance(fixed, str) else "")
        if parts.scheme not in HTTP_PORTS or "{" in parts.netloc:
            return None
        scheme, host, port = parts.scheme, parts.hostname, parts.port
    if getproxies().keys() & {scheme, "all"} and not proxy_bypass(host):
        return None
    return host, port or HTTP_PORTS[scheme]

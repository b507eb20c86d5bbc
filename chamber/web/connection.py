"""Tells where a request comes from, and whether its connection is private enough for a password."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.requests import Request

from chamber.config.root import WebConfig

_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip")


def client_address(request: Request, web: WebConfig) -> str:
    return _forwarded(request, "for") if _is_proxied(request, web) else _peer(request)


def is_encrypted(request: Request, web: WebConfig) -> bool:
    """Tell whether the browser used TLS to reach this server, or to reach the declared proxy."""
    if _is_proxied(request, web):
        return _forwarded(request, "proto") == "https"
    return request.scope["scheme"] == "https" and not _has_been_forwarded(request)


def is_private(request: Request, web: WebConfig) -> bool:
    """Tell whether the request was encrypted, or else never left this computer."""
    name = _host_name(f"//{request.headers.get('host', '')}")
    is_local = _is_loopback(_peer(request)) and (name == "localhost" or _is_loopback(name))
    return is_encrypted(request, web) or (is_local and not _has_been_forwarded(request))


def is_from_another_site(request: Request, web: WebConfig) -> bool:
    """Tell whether another site made the request, by headers that only browsers set and no page can alter."""
    headers = request.headers
    if "sec-fetch-site" in headers:
        return headers["sec-fetch-site"] != "same-origin"
    origin = headers.get("origin")
    if origin is None or origin.partition("://")[2] == headers.get("host"):
        return False
    return not (web.public_name and _host_name(origin) == web.public_name.lower())


def _peer(request: Request) -> str:
    return request.client.host if request.client else ""


def _has_been_forwarded(request: Request) -> bool:
    return any(name in request.headers for name in _PROXY_HEADERS)


def _is_proxied(request: Request, web: WebConfig) -> bool:
    return _peer(request) == str(web.proxy) and _has_been_forwarded(request)


def _forwarded(request: Request, what: str) -> str:
    """Take the last value, which the proxy wrote. Any values before it are the client's claims."""
    return ",".join(request.headers.getlist(f"x-forwarded-{what}")).rpartition(",")[2].strip().lower()


def _host_name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _is_loopback(address: str) -> bool:
    try:
        return ip_address(address).is_loopback
    except ValueError:
        return False

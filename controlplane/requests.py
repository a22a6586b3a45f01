"""Which request is being served, for the logs, the rate limits and the audit log."""

import uuid
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from ipaddress import IPv6Address, ip_address

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse

ID_HEADER = "X-Request-ID"


@dataclass
class Context:
    """Outside a request, every field is empty."""

    id: str = ""
    """Always our own: one that a client sent could be another request's."""
    address: str = ""
    request: HttpRequest | None = None
    ticket: str = ""
    refusal: str | None = None
    """Why the request was refused, where its response's status does not show that it was."""


_current: ContextVar[Context] = ContextVar("request")


def current() -> Context:
    return _current.get(Context())


def note_refusal(error: Exception) -> None:
    """For whatever catches a service's error: the audit log must still hear of a refusal."""
    if isinstance(error, PermissionDenied):
        current().refusal = str(error)


def identify(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        context = Context(uuid.uuid4().hex, source_address(request), request)
        token = _current.set(context)
        try:
            response = get_response(request)
        finally:
            _current.reset(token)
        response[ID_HEADER] = context.id
        return response

    return middleware


def source_address(request: HttpRequest) -> str:
    """Each proxy adds its caller to the right of `X-Forwarded-For`. Whatever stands further left
    than our own proxies reach was written by the client."""
    peer, proxies = request.META.get("REMOTE_ADDR", ""), settings.TOWPATH_PROXIES
    hops = request.META.get("HTTP_X_FORWARDED_FOR", "").split(",")
    forwarded = _address(hops[-proxies]) if 0 < proxies <= len(hops) else ""
    return forwarded or _address(peer)


def _address(hop: str) -> str:
    """Some load balancers add the port."""
    host = hop.strip()
    if host.startswith("[") or host.count(":") == 1:
        host = host.removeprefix("[").partition("]" if "]" in host else ":")[0]
    try:
        address = ip_address(host.partition("%")[0])
    except ValueError:
        return ""
    return str(address.ipv4_mapped or address if isinstance(address, IPv6Address) else address)

"""Refuses requests that are too large or too many.

Each caller spends only their own allowance. Neither a runaway script of theirs nor a stranger at
the same address can keep a person from the pages.
"""

import hashlib
from contextlib import suppress
from ipaddress import ip_network

from django.conf import settings
from django.http import HttpRequest, HttpResponse, UnreadablePostError
from django.template.loader import render_to_string

from controlplane import requests
from controlplane.errors import api_error, is_api
from controlplane.pages import Handler
from controlplane.serving.rates import counter
from towpath.wire.report import PATH as REPORTS

_MOST_DISCARDED = 16 * 2**20
_WHOSE = {
    "person": "A person",
    "token": "A token",
    "reports": "A consumer's token",
    "outsider": "An address that has not signed in",
}


def enforce(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        has_token = is_api(request) and scheme.lower() == "bearer"
        if has_token:
            # By its digest, which spares a query. Whether it is a real one shows below.
            digest = hashlib.sha256(secret.strip().encode()).hexdigest()[:32]
            refusal = _spend(request, "reports" if request.path == REPORTS else "token", digest)
        elif request.user.is_authenticated:
            request.caller = request.user.get_username()  # type: ignore[attr-defined]
            refusal = _spend(request, "person", str(request.user.pk))
        else:
            refusal = _spend(request, "outsider", _outsider(request))
        response = refusal or _check_size(request) or get_response(request)
        if token := getattr(request, "auth", None):
            request.caller = f"token {token.pk}"  # type: ignore[attr-defined]
        elif has_token and not refusal and response.status_code >= 400:
            return _spend(request, "outsider", _outsider(request)) or response
        return response

    return middleware


def _outsider(request: HttpRequest) -> str:
    """Signing in has a count of its own, which instances with a revoked token do not use up."""
    address = requests.current().address
    network = ip_network((address, 64), strict=False) if ":" in address else address
    is_signing_in = request.path.startswith(settings.TOWPATH_SIGN_IN_PATHS)
    return f"{network} signing in" if is_signing_in else f"{network}"


def _spend(request: HttpRequest, kind: str, who: str) -> HttpResponse | None:
    limit = settings.TOWPATH_RATES[kind]
    wait = limit and counter(settings.CELERY_BROKER_URL).count(f"{kind} {who}", limit)
    if not wait:
        return None
    detail = f"{_WHOSE[kind]} may make {limit:,} requests a minute. Try again in {wait} s."
    response = _refuse(request, 429, "throttled", "Too many requests", detail)
    response["Retry-After"] = wait
    return response


def _check_size(request: HttpRequest) -> HttpResponse | None:
    limit, length = settings.DATA_UPLOAD_MAX_MEMORY_SIZE, _length(request)
    if "Transfer-Encoding" in request.headers:  # Django would take such a body for an empty one.
        detail = "Send the body with a Content-Length, not in chunks."
        return _refuse(request, 411, "length_required", "The request has no length", detail)
    if length > limit:
        detail = f"A request may have up to {limit:,} bytes, and this one has {length:,}."
        return _refuse(request, 413, "too_large", "That is too large", detail)
    return None


def _length(request: HttpRequest) -> int:
    return int(request.META.get("CONTENT_LENGTH") or 0)  # gunicorn has refused any other text.


def _refuse(request: HttpRequest, status: int, code: str, title: str, detail: str) -> HttpResponse:
    # A client that is cut off while it sends may show a broken connection in place of our answer.
    with suppress(UnreadablePostError):
        while _length(request) <= _MOST_DISCARDED and request.read(2**16):
            pass
    if is_api(request):
        return api_error(status, code, detail)
    # Without the request, the page's frame makes no query.
    page = render_to_string("over_limit.html", {"title": title, "detail": detail})
    return HttpResponse(page, status=status)

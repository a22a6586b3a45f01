"""Takes a request's ticket reference, and records the request if it is refused."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from controlplane import requests
from controlplane.accounts.models import Token, User
from controlplane.audit import actions, chain, refusals
from controlplane.audit.models import LONGEST_TICKET
from controlplane.errors import api_error, is_api

TICKET_HEADER = "Towpath-Ticket"

_LONGEST_TEXT = 300


class Audit(MiddlewareMixin):
    def process_view(self, request: HttpRequest, *view: Any) -> HttpResponse | None:
        # WSGI gives a header's bytes as Latin-1.
        header = request.headers.get(TICKET_HEADER, "").encode("latin-1").decode(errors="replace")
        ticket = " ".join((header if is_api(request) else request.POST.get("ticket", "")).split())
        if len(ticket) <= LONGEST_TICKET and ticket.isprintable():
            requests.current().ticket = ticket
            return None
        detail = f"A ticket reference is up to {LONGEST_TICKET} printable characters."
        if not is_api(request):
            return HttpResponse(f"{detail} Go back and change it.", "text/plain", status=400)
        return api_error(400, "invalid", detail, TICKET_HEADER)

    def process_exception(self, request: HttpRequest, error: Exception) -> None:
        requests.note_refusal(error)

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        """The view's transaction has rolled back by now."""
        if (why := _refusal(request, response)) is not None:
            _record(request, why)
        return response


def _refusal(request: HttpRequest, response: HttpResponse) -> str | None:
    """A request with no credentials is only asked for them."""
    is_bad_token = response.status_code == 401 and "Authorization" in request.headers
    if response.status_code != 403 and not is_bad_token:
        return requests.current().refusal
    match getattr(response, "data", None):
        case {"errors": [{"detail": detail}, *_]}:
            return str(detail)
    return requests.current().refusal or ""


def _record(request: HttpRequest, why: str) -> None:
    """Of what was sent only the path is kept: a query or a body may hold a payload or a secret."""
    user, token = getattr(request, "user", None), getattr(request, "auth", None)
    actor = user if isinstance(user, User) else None
    source = f"token {token.pk}" if isinstance(token, Token) else refusals.OUTSIDERS
    subject = chain.Subject("request", f"{request.method} {request.path}"[:_LONGEST_TEXT])
    details = {"why": why[:_LONGEST_TEXT]} if why else {}
    refusals.record(
        str(actor or source),
        actor,
        actions.REFUSED,
        subject,
        consumer=_consumer_in(request.path) if actor else "",
        details=details,
    )


def _consumer_in(path: str) -> str:
    name = path.partition("/consumers/")[2].partition("/")[0]
    return name if name and chain.team_of_consumer(name) else ""

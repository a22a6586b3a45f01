from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from controlplane.accounts.authentication import actor_of
from controlplane.audit.filters import AuditEventFilter, events_for
from controlplane.paging import listing


def history(request: HttpRequest) -> HttpResponse:
    events = events_for(actor_of(request))
    return render(request, "audit/history.html", listing(request, AuditEventFilter, events))

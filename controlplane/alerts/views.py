from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from controlplane.alerts.filters import ALERTS, AlertFilter
from controlplane.paging import listing

_FIRING = 200


def alerts(request: HttpRequest) -> HttpResponse:
    """Those that fire stand above the paged past, so that an old one cannot slip off the page."""
    context = listing(request, AlertFilter, ALERTS.exclude(resolved_at=None))
    filters = AlertFilter(request.GET, ALERTS.filter(resolved_at=None).order_by("-pk"))
    firing = filters.qs if filters.is_valid() else ALERTS.none()
    context |= {"firing": list(firing[:_FIRING]), "left_out": max(0, firing.count() - _FIRING)}
    return render(request, "alerts/list.html", context)

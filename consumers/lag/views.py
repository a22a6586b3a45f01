from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from consumers.lag.filters import GROUPS
from consumers.lag.tables import holdings_of, partitions_of


def group_page(request: HttpRequest, pk: int) -> HttpResponse:
    """For a group with no consumer of its own."""
    group = get_object_or_404(GROUPS, pk=pk)
    if consumer := group.consumers.filter(retired_at=None).first():
        return redirect(consumer)
    context = {
        "group": group,
        "cluster": group.cluster,
        "partitions": partitions_of(group, group.topics, in_full="partitions" in request.GET),
        "holdings": holdings_of(group, group.topics).items(),
    }
    return render(request, "consumers/group.html", context)

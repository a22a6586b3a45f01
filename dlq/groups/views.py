from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from controlplane.accounts.policy import Permission
from dlq import access
from dlq.actions.notes import history_of
from dlq.desk import Desk
from dlq.groups.ranking import causes_of
from dlq.lists import rows_of
from dlq.models import FailureGroup


def failure_group(request: HttpRequest, pk: int) -> HttpResponse:
    group = get_object_or_404(FailureGroup, pk=pk)
    desk = Desk(request, group)
    context = {
        "desk": desk,
        "group": group,
        "cause": causes_of(desk.actor, [group])[0],
        "cluster": group.consumer.cluster,
        "entries": history_of(desk.actor, group),
        "refusal": access.refusal(desk.actor, Permission.TRIAGE, group.consumer),
    }
    return render(request, "dlq/group.html", context | rows_of(desk))

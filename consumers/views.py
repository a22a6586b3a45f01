"""The home page, and a consumer's overview."""

from datetime import datetime
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse

from consumers import clearance, timeline
from consumers.lag.filters import GROUPS, HOPS, UNOWNED
from consumers.lag.readings import TRICKLE
from consumers.lag.tables import holdings_of, partitions_of
from consumers.lifecycle.ownership import receiving_team
from consumers.models import Consumer, Instance, Rebalance
from consumers.pauses import services as pauses
from consumers.pauses.notices import notices_of
from consumers.registry.filters import CONSUMERS, ConsumerFilter
from consumers.reprocessing.filters import live_plans
from consumers.reprocessing.forms import query_for_lost
from consumers.reprocessing.progress import progress_of
from consumers.skips import services as skips
from consumers.status import status_of, with_readings
from consumers.telemetry.periods import RANGES, Period, PeriodQuery
from consumers.telemetry.problems import Trouble, parking_of, troubles_of
from consumers.urgency import most_urgent
from controlplane.accounts.authentication import actor_of
from controlplane.accounts.models import Team, User
from controlplane.accounts.policy import Permission, refusal, refusal_everywhere
from controlplane.clusters.models import Cluster

_ROWS = 50
_TROUBLES = 10
_REBALANCES = 6


def home(request: HttpRequest) -> HttpResponse:
    filters = ConsumerFilter(request.GET, CONSUMERS)
    matching = filters.qs if filters.is_valid() else CONSUMERS.none()
    ranking = most_urgent(matching, None if "every" in request.GET else _ROWS)
    context = {
        "filters": filters.form,
        "rows": ranking.rows,
        "trickle": TRICKLE,
        "left_out": ranking.left_out,
        "states": ranking.states.items(),
        "unowned": GROUPS.filter(UNOWNED).count(),
        "has_cluster": Cluster.objects.exists(),
        "has_team": Team.objects.exists(),
        "refusal": registration_refusal(actor_of(request)),
    }
    return render(request, "consumers/home.html", context)


def registration_refusal(actor: User) -> str | None:
    if not Cluster.objects.exists() or not Team.objects.exists():
        return "An admin must first add a cluster and a team."
    return refusal_everywhere(actor, Permission.DEFINE)


def heading(request: HttpRequest, name: str) -> dict[str, Any]:
    """The context of `consumers/frame.html`, which each of a consumer's pages extends."""
    actor, consumer = actor_of(request), get_object_or_404(with_readings(CONSUMERS), name=name)
    operate_refusal = refusal(actor, Permission.OPERATE, consumer)
    retired = consumer.retired_at and "It is retired."
    return {
        "consumer": consumer,
        "cluster": consumer.cluster,
        "status": status_of(consumer),
        "operate_refusal": operate_refusal,
        "pause_refusal": pauses.obstacle(consumer) or operate_refusal,
        "define_refusal": retired or refusal(actor, Permission.DEFINE, consumer),
        "receiving_team": receiving_team(consumer),
        "lifted_masks": clearance.lifted_masks(consumer, consumer.latest or consumer.current),
    }


def overview(request: HttpRequest, name: str) -> HttpResponse:
    context = heading(request, name)
    consumer: Consumer = context["consumer"]
    group, sources = consumer.group, list(consumer.definition.topics or consumer.group.topics)
    holdings = holdings_of(group, sources)
    events, older = timeline.page(consumer, request.GET.get("before", ""))
    troubles = troubles_of(consumer)
    context |= {
        "troubles": [
            (trouble, *_way_out(consumer, trouble, context["operate_refusal"]))
            for trouble in troubles[:_TROUBLES]
        ],
        "more_troubles": len(troubles[_TROUBLES:]),
        "parking": parking_of(consumer),
        "pauses": notices_of(consumer),
        "plans": [(plan, progress_of(plan)) for plan in live_plans(consumer)],
        "stranded": query_for_lost(group.readings),
        "group": group,
        "partitions": partitions_of(group, sources, in_full="partitions" in request.GET),
        "holdings": holdings.items(),
        "rebalances": Rebalance.objects.filter(group=group).order_by("-began_at")[:_REBALANCES],
        "hops": HOPS.filter(parent=consumer.group),
        "drifts": [(drift, datetime.fromisoformat(drift["since"])) for drift in consumer.drift],
        "instances": [(i, holdings.get(i.name)) for i in _instances(consumer)],
        "events": events,
        "older": older,
        **_period(request),
    }
    return render(request, "consumers/overview.html", context)


def _way_out(consumer: Consumer, trouble: Trouble, denied: str | None) -> tuple[str, str | None]:
    """The address of the trouble's Skip button, if it has one, and why it is refused."""
    if not (record := trouble.skippable):
        return "", None
    url = reverse("skip", args=[consumer.name, *record])
    return url, skips.obstacle(consumer, *record) or denied


def _period(request: HttpRequest) -> dict[str, Any]:
    """One that cannot be read must not keep on-call from the rest of the page."""
    query = PeriodQuery(data=request.GET)
    period = query.period if query.is_valid() else Period()
    errors = [error for own in query.errors.values() for error in own]
    return {"period": period, "period_errors": errors, "ranges": RANGES}


def _instances(consumer: Consumer) -> list[Instance]:
    """Those that are live, then the last few that are not."""
    live = sorted((i for i in consumer.instances.all() if i.is_live), key=lambda i: i.name)
    others = Instance.objects.filter(consumer=consumer).exclude(pk__in=[i.pk for i in live])
    return [*live, *others.order_by("-reported_at")[:3]]

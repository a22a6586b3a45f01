"""Grows the scene. A few rows are made as the product makes them, and the rest are copies."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from random import Random
from typing import Any, TypeVar

import msgspec
from django.db import connection, transaction
from django.db.models import Model
from django.utils import timezone

from benchmarks.estate import events, fleet, letters
from consumers.lag.readings import Reading
from consumers.models import Claim, Consumer, Group, Instance, Revision, Rollup, TimelineEvent
from consumers.registry import services as registry
from consumers.telemetry.history import Totals
from consumers.telemetry.points import KEPT_FOR, ROLLUP_SECONDS, Point, moment
from controlplane.accounts.models import Membership, Team, User
from controlplane.approvals.models import Approval

Row = TypeVar("Row", bound=Model)

_CONSUMERS_A_TEAM = 20
_CONSUMERS_A_PERSON = 2
_WIDEST = 200


def grow(busiest: str, size: int, records: int) -> dict[str, Any]:
    model = Consumer.objects.get(name=busiest)
    with transaction.atomic():
        consumers = _consumers(model, size, _teams(size))
        _readings(consumers)
        admin = User.objects.get(username="admin")
        secrets = [registry.issue_token(actor=admin, consumer=each).secret for each in consumers]
    if records:
        _month_of_history(model)
        with ThreadPoolExecutor() as pool:
            copying = pool.submit(letters.multiply, *letters.ingest(model, consumers), records)
            events.fill([model, *consumers], records)
            copying.result()
    with connection.cursor() as cursor:
        cursor.execute("vacuum analyze")
    return {"reporters": secrets}


def _teams(size: int) -> list[Team]:
    teams = Team.objects.bulk_create(
        Team(name=f"team-{n}") for n in range(1 + size // _CONSUMERS_A_TEAM)
    )
    people = User.objects.bulk_create(
        User(username=f"person-{n}") for n in range(1 + size // _CONSUMERS_A_PERSON)
    )
    Membership.objects.bulk_create(
        Membership(user=person, team=teams[n % len(teams)], role="operate")
        for n, person in enumerate(people)
    )
    return teams


def _consumers(model: Consumer, size: int, teams: list[Team]) -> list[Consumer]:
    revision, cluster = model.current, model.cluster
    consumers = Consumer.objects.bulk_create(
        Consumer(
            name=fleet.name_of(n),
            cluster=cluster,
            team=teams[n % len(teams)],
            group=Group.objects.create(cluster=cluster, name=fleet.name_of(n), is_listed=True),
        )
        for n in range(size)
    )
    approvals = Approval.objects.bulk_create(
        _copy(revision.approval, consumer=each.name, team_id=each.team_id) for each in consumers
    )
    for number, (consumer, approval) in enumerate(zip(consumers, approvals, strict=True)):
        own = {"name": consumer.name, "groupId": consumer.name, "topics": [fleet.topic_of(number)]}
        data = revision.data | own | {"owner": {"team": consumer.team.name}}
        consumer.approved = consumer.latest = Revision.objects.create(
            consumer=consumer, number=1, data=data, approval=approval
        )
        consumer.save()
    Claim.objects.bulk_create(
        Claim(consumer=each, cluster=cluster, kind="group", name=each.name) for each in consumers
    )
    TimelineEvent.objects.bulk_create(
        TimelineEvent(consumer=each, kind="started", summary="An instance started.")
        for each in consumers * 20
    )
    return consumers


def _copy(row: Row, **changes: Any) -> Row:
    columns = {field.attname: getattr(row, field.attname) for field in row._meta.concrete_fields}
    return type(row)(**columns | {"id": None} | changes)


def _readings(consumers: list[Consumer]) -> None:
    """One in ten is ten minutes behind. For one in five there is also a group with no owner."""
    now, random = timezone.now(), Random(0)
    for number, consumer in enumerate(consumers):
        report, group = fleet.report_of(number, 1), consumer.group
        lag, waited = (5000, 600) if number % 10 == 0 else (3, 1)
        readings = [
            Reading(
                topic=held.topic,
                partition=held.partition,
                owner=report.instance,
                start=0,
                committed=100_000,
                end=100_000 + lag,
                arriving=10,
                leaving=10,
                marks=((now.timestamp() - waited, 100_001), (now.timestamp(), 100_000 + lag)),
                trail=tuple((now.timestamp() - n, 100_000 - n, 99_000 - n) for n in (15, 10, 5)),
            )
            for held in report.partitions
        ]
        group.partitions, group.lag = msgspec.to_builtins(readings), lag * len(readings)
        group.state, group.members, group.sampled_at = "stable", [report.instance], now
        group.committed_topics = group.assigned_topics = [fleet.topic_of(number)]
        group.trend = [random.randrange(2 * group.lag) for _ in range(90)]
        group.save()
        if number % 5 == 0:
            _copy(group, name=f"unowned-{number}").save()
        encoded = msgspec.json.encode(report)
        Instance.objects.create(consumer=consumer, name=report.instance, encoded_report=encoded)


def _month_of_history(consumer: Consumer) -> None:
    random, now = Random(0), timezone.now() - timedelta(seconds=ROLLUP_SECONDS)
    first, last = (int(at.timestamp()) // ROLLUP_SECONDS for at in (now - KEPT_FOR, now))

    def rollup(step: int) -> Rollup:
        lags = random.choices(range(2000), k=_WIDEST)
        totals = Totals(seconds=ROLLUP_SECONDS, records_processed=sum(lags))
        point = Point(sum(lags), {consumer.definition.topics[0]: lags}, 2.5, totals)
        at = moment(step * ROLLUP_SECONDS)
        return Rollup(consumer=consumer, at=at, point=msgspec.to_builtins(point))

    Rollup.objects.bulk_create(map(rollup, range(first, last)), batch_size=500)

"""The history as files. Each export is on the record before its first byte is sent."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.http import StreamingHttpResponse

from controlplane import exports
from controlplane.accounts.models import User
from controlplane.audit import access, chain, roles
from controlplane.audit.filters import ScopeFilter, first_since
from controlplane.audit.models import AuditEvent
from controlplane.audit.registers import Register
from controlplane.audit.serializers import HeldRoleSerializer
from controlplane.forms import cleaned
from towpath.audit import evidence
from towpath.audit.links import stamp

Query = Mapping[str, Any]

_PAGE_ROWS = 1000
_UNTIL_A_HEAD = timedelta(minutes=10)
"""Evidence runs on this long past its period, so that a published head falls within it."""


def of_register(
    *, actor: User, register: Register, query: Query, format: str
) -> StreamingHttpResponse:
    filters = register.filterset(query, register.events(actor))
    cleaned(filters.form)
    last = _record(actor, register.name, format, filters.criteria)
    rows = _entries(actor, register, filters.qs.filter(pk__lte=last.position))
    return exports.download(register.name, format, list(register.serializer().fields), rows)


def of_roles(*, actor: User, query: Query, format: str) -> StreamingHttpResponse:
    criteria = cleaned(roles.RolesForm(query))
    held = roles.held(actor, **criteria)
    _record(actor, "roles", format, {name: value for name, value in criteria.items() if value})
    return exports.download("roles", format, list(HeldRoleSerializer().fields), map(vars, held))


def as_evidence(*, actor: User, query: Query) -> StreamingHttpResponse:
    access.require_whole(actor)
    filters = ScopeFilter(query)
    asked = cleaned(filters.form)
    last = _record(actor, "evidence", "jsonl", filters.criteria)
    since, until = asked["since"], asked["until"]
    # It opens with the last event before the period, which shows that none of the period's is left.
    first = (first_since(since) or last) if since else None
    before = AuditEvent.objects.filter(pk=first.position - 2).first() if first else None
    scope = evidence.Scope(
        consumer=asked["consumer"],
        since=stamp(since) if since else "",
        until=stamp(until) if until else "",
        after_position=before.position if before else 0,
        after_hash=before.hash if before else "",
    )
    events = chain.read(scope.after_position, _end(until) or last.position)
    return exports.stream("evidence", exports.Format.JSON_LINES, evidence.write(scope, events))


def _end(until: datetime | None) -> int | None:
    next_one = first_since(until) if until else None
    beyond = next_one and first_since(next_one.at + _UNTIL_A_HEAD)
    return beyond.position - 1 if beyond else None


@transaction.atomic
def _record(actor: User, name: str, format: str, criteria: Query) -> AuditEvent:
    subject = chain.Subject("export", f"the {name.replace('-', ' ')}", name)
    details = {"format": format, "filter": dict(criteria)}
    return chain.append(actor, "audit.exported", subject, details=details)


def _entries(
    actor: User, register: Register, events: QuerySet[AuditEvent]
) -> Iterator[exports.Row]:
    """Oldest first, a page a query: a slow reader must not hold a transaction open."""
    after = 0
    while page := list(events.filter(pk__gt=after).order_by("pk")[:_PAGE_ROWS]):
        after = page[-1].position
        yield from register.entries(actor, page)

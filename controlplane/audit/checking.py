"""Walks the chain, and then compares it with the heads that were published outside the database."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Subquery
from django.utils import timezone

from controlplane.accounts.models import User
from controlplane.audit import access, alarm, chain, outlets, publishing
from controlplane.audit.models import AuditEvent, Check, Head
from controlplane.errors import Conflict
from controlplane.jobs.leases import Lease
from controlplane.jobs.tasks import enqueue
from towpath.audit.heads import PublishedHead, heads_in
from towpath.audit.links import Broken, Walk, link_of

logger = logging.getLogger(__name__)

STEP_EVENTS = 50_000
LONGEST_PASTE = 100_000
_BATCH_HEADS = 2000
_BEFORE_ALL = -(2**63)
"""A row that was slipped in before the first must be met too."""


def verify(files: Sequence[Path] = ()) -> Check:
    """The whole check at once. It writes nothing, so it can run on a replica or a backup."""
    check = _begin()
    while not _advance(check, [outlets.File(path) for path in files]):
        pass
    return check


@transaction.atomic
def start(*, actor: User | None, heads: str = "") -> Check:
    """With no actor, it is the daily check. `heads` is text that holds published heads."""
    if actor:
        access.require_whole(actor)
    pasted = list(heads_in([heads]))
    if heads.strip() and not pasted:
        raise ValidationError({"heads": "Paste whole log lines that hold `towpath-audit-head`."})
    # No other row is locked after the head here, so taking it first cannot deadlock.
    Head.objects.select_for_update().get_or_create(pk=1)
    if Check.objects.filter(finished_at=None).exists():
        raise Conflict("A check is running. Wait for its result.")
    check = _begin()
    check.asked_by, check.pasted_heads = actor.username if actor else "", pasted
    check.save()
    check.job = enqueue("audit-check", check.pk)
    check.save()
    if actor:
        chain.append(actor, "audit.check-asked", check, details={"pasted_heads": len(pasted)})
    return check


def run_job(lease: Lease) -> bool:
    check = Check.objects.get(pk=lease.job.subject_id)
    if check.finished_at:
        return True
    is_finished = _advance(check)
    with transaction.atomic():
        lease.renew()
        check.save()
        if is_finished:
            details = {"result": check.state, "vouched_to": check.vouched_to}
            if check.state != "whole":
                logger.error("Audit check: %s", check.verdict)
            _record(check, details)
    if is_finished:
        alarm.judge()
    return is_finished


def _record(check: Check, details: chain.Details) -> None:
    """A head row that was set back would have the event collide with one that exists."""
    if not AuditEvent.objects.filter(pk__gt=Head.objects.values("position")[:1]).exists():
        reason = f"{check.verdict} {check.reach}".strip()
        chain.append(None, "audit.checked", check, reason=reason, details=details)


def _begin() -> Check:
    """One statement reads the head row and the last event, so a writer cannot come between."""
    last = AuditEvent.objects.order_by("-pk").values("pk")[:1]
    if head := Head.objects.annotate(last=Subquery(last)).first():
        return Check(total=max(head.position, head.last or 0), head_hash=head.hash)
    return Check(total=sum(row["pk"] for row in last))


def _advance(check: Check, files: Sequence[outlets.File] = ()) -> bool:
    """Takes one step, and returns whether the check is finished."""
    try:
        if _walk(check):
            return False
        _compare(check, files)
    except Broken as error:
        check.finding = str(error)
    check.finished_at = timezone.now()
    return True


def _walk(check: Check) -> bool:
    """Returns whether there is further to go."""
    walk, start = Walk(check.position, check.hash), check.position
    try:
        for event in islice(chain.read(start or _BEFORE_ALL, check.total), STEP_EVENTS):
            walk.step(link_of(event), event["hash"])
    finally:
        check.position, check.hash = walk.position, walk.hash
    if walk.position - start == STEP_EVENTS:
        return True
    if walk.position < check.total:
        raise Broken(f"The history is cut off after event {walk.position:,} of {check.total:,}.")
    if walk.hash != check.head_hash:
        raise Broken(f"The history does not end at its head, after event {walk.position:,}.")
    return False


def _compare(check: Check, files: Sequence[outlets.File]) -> None:
    """The walk has proved the stored hashes, so each head needs only a look-up."""
    heads, first = _published(check, files), None
    while batch := list(islice(heads, _BATCH_HEADS)):
        rows = AuditEvent.objects.filter(pk__in={head.position for head in batch})
        stored = dict(rows.values_list("position", "hash"))
        for head in batch:
            if stored.get(head.position) != head.hash:
                first = min(first or head, head)
            elif (reached := min(head.position, check.total)) > check.vouched_to:
                check.vouched_to, check.vouched_at = reached, head.published_at
    if first:
        is_there = AuditEvent.objects.filter(pk=first.position).exists()
        raise first.rewritten() if is_there else first.cut_off(check.position)


def _published(check: Check, files: Iterable[outlets.File]) -> Iterator[PublishedHead]:
    yield from (PublishedHead(*head) for head in check.pasted_heads)
    for source in (*map(outlets.destination, publishing.head_destinations()), *files):
        try:
            yield from source.heads()
        except outlets.FAILURES as error:
            check.obstacle = f"their published heads could not be read. {outlets.explain(error)}"

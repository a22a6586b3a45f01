"""Proposes the definitions of a file: all of them, or none."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from django.conf import settings
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import transaction

from consumers.clearance import lock_with_sharers
from consumers.registry import drafts
from consumers.registry.models import Consumer, Revision
from consumers.registry.parsing import parse_definition
from consumers.registry.proposals import Proposal, propose_first, propose_next
from controlplane.accounts.models import User
from controlplane.accounts.policy import Permission, require
from controlplane.approvals.models import Approval
from towpath.changes import Change, changes_between
from towpath.definition import Definition

MAX_DEFINITIONS = 200


@dataclass(frozen=True)
class Applied:
    name: str
    result: Literal["registered", "proposed", "unchanged"]
    revision: int
    state: str
    comment: str
    waiting: int | None
    url: str
    blocking: list[str]
    changes: list[Change]


@transaction.atomic
def apply(
    *, actor: User, definitions: list[dict[str, Any]], reason: str = "", dry_run: bool = False
) -> list[Applied]:
    parsed = _parse(definitions)
    rows = Consumer.objects.filter(name__in=[definition.name for definition in parsed])
    lock_with_sharers(rows, parsed)
    existing = {row.name: row for row in rows.select_for_update(no_key=True).order_by("pk")}
    results, proposals = [], list[Proposal]()
    for index, definition in enumerate(parsed):
        consumer = existing.get(definition.name)
        if consumer and (same := _already_applied(actor, consumer, definition)):
            require(actor, Permission.DEFINE, consumer)
            results.append(_describe(same, is_new=False))
            continue
        with _errors_of(index):
            if consumer:
                proposals.append(propose_next(actor, consumer, definition, reason))
            else:
                proposals.append(propose_first(actor, definition, reason))
        results.append(_describe(proposals[-1].revision, is_new=True))
    for proposal in proposals:
        proposal.record()
    transaction.set_rollback(dry_run)
    return results


def _parse(entries: list[dict[str, Any]]) -> list[Definition]:
    definitions: dict[str, Definition] = {}
    for index, entry in enumerate(entries):
        with _errors_of(index):
            definition = parse_definition(entry)
            if definition.name in definitions:
                raise ValidationError({"name": f"{definition.name} is defined twice."})
        definitions[definition.name] = definition
    return list(definitions.values())


def _already_applied(actor: User, consumer: Consumer, definition: Definition) -> Revision | None:
    """The file is old news if it is the latest revision, the one in force, or what the actor last
    proposed since, whatever was decided on that. What expired undecided is asked for again."""
    in_force = consumer.approved.number if consumer.approved else 0
    since = consumer.revisions.filter(approval__requested_by=actor, number__gt=in_force)
    known = (drafts.latest_of(consumer), consumer.approved, since.order_by("number").last())
    same = (r for r in known if r and r.definition == definition)
    return next((r for r in same if r.approval.state != Approval.State.EXPIRED), None)


def _describe(revision: Revision, *, is_new: bool) -> Applied:
    before = drafts.baseline_of(revision) if is_new else None
    latest = drafts.latest_of(revision.consumer)
    return Applied(
        name=revision.consumer.name,
        result="unchanged" if not is_new else "proposed" if before else "registered",
        revision=revision.number,
        state="retired" if revision.consumer.retired_at else revision.approval.state,
        comment=revision.approval.comment,
        waiting=latest.number if latest != revision and latest.approval.is_pending else None,
        url=settings.TOWPATH_URL.rstrip("/") + revision.get_absolute_url(),
        blocking=[item.evidence for item in revision.review.blocking],
        changes=changes_between(before.definition, revision.definition) if before else [],
    )


@contextmanager
def _errors_of(index: int) -> Iterator[None]:
    """Says which of the definitions an error is about."""
    try:
        yield
    except ValidationError as error:
        located = {
            f"definitions.{index}.{path}".removesuffix(f".{NON_FIELD_ERRORS}"): errors
            for path, errors in error.update_error_dict({}).items()
        }
        raise ValidationError(located) from None

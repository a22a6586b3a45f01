"""The rows of the registers. Who did what, and why, comes from the chain. How a pause or a replay
stands now comes from the app that runs it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import reduce
from operator import or_
from typing import Any

from django.conf import settings
from django.db.models import Q
from django.utils import timezone
from django.utils.module_loading import import_string

from controlplane.approvals.models import Approval
from controlplane.audit.models import AuditEvent

Entry = dict[str, Any]

_AGREED = "consent.agreed"
_DECISIONS = {state for state in Approval.State.values if state != Approval.State.PENDING}


@dataclass(frozen=True)
class Facts:
    """What a function in `TOWPATH_REGISTER_FACTS` gives for each of the ids that it is passed."""

    what: str = ""
    state: str = "unknown"
    outcome: str = ""
    url: str = ""
    started_at: datetime | None = None
    ended_at: datetime | None = None
    ended_by: str = ""
    owner: str = ""
    deadline: datetime | None = None
    overdue: bool = False


def events(found: Sequence[AuditEvent]) -> Iterator[Entry]:
    for event in found:
        yield vars(event) | {"sentence": event.sentence}


def interventions(askings: Sequence[AuditEvent]) -> Iterator[Entry]:
    stories = _stories(askings)
    facts: dict[tuple[str, str], Facts] = {}
    for kind, ids in _ids_by_kind(askings).items():
        found = import_string(settings.TOWPATH_REGISTER_FACTS[kind])([int(id) for id in ids])
        facts |= {(kind, str(id)): each for id, each in found.items()}
    for asked in askings:
        story, now = stories[_key(asked)], facts.get(_key(asked), Facts())
        decision, end = _decision(story), now.ended_at or timezone.now()
        yield {
            **vars(asked),
            **vars(now),
            "kind": asked.subject_kind,
            "asked_by": asked.actor,
            "asked_at": asked.at,
            "decision": decision and _did(decision),
            "decided_by": decision and decision.actor,
            "decided_at": decision and decision.at,
            "comment": decision.reason if decision else "",
            "decision_ticket": decision.ticket if decision else "",
            "exception": decision.exception if decision else "",
            "agreed_by": [
                f"{event.actor} for {event.details['for']}"
                for event in story
                if event.action == _AGREED
            ],
            "later": [
                f"{event.sentence} {event.reason}".strip()
                for event in story
                if event.actor and event not in (asked, decision) and event.action != _AGREED
            ],
            "overdue": now.overdue or any(event.details.get("overdue") for event in story),
            "seconds": now.started_at and int((end - now.started_at).total_seconds()),
        }


def exceptions(found: Sequence[AuditEvent]) -> Iterator[Entry]:
    stories = _stories([event for event in found if event.exception in ("break-glass", "waiver")])
    for event, entry in zip(found, events(found), strict=True):
        story, state, answer = stories[_key(event)], "", None
        if event.exception == "break-glass":
            answer = next((e for e in story if e.action == "break-glass.reviewed"), None)
            state = "reviewed" if answer else "unreviewed"
        elif event.exception == "waiver":
            answer = _decision(story)
            state = _did(answer) if answer else "pending"
        yield entry | {
            "review": state,
            "reviewed_by": answer and answer.actor,
            "reviewed_at": answer and answer.at,
            "review_comment": answer.reason if answer else "",
        }


def _stories(found: Sequence[AuditEvent]) -> dict[tuple[str, str], list[AuditEvent]]:
    """Every event about the same things, in order."""
    stories = defaultdict(list)
    same = [Q(subject_kind=kind, subject_id__in=ids) for kind, ids in _ids_by_kind(found).items()]
    for event in AuditEvent.objects.filter(reduce(or_, same, Q(pk__in=[]))).order_by("pk"):
        stories[_key(event)].append(event)
    return stories


def _ids_by_kind(found: Sequence[AuditEvent]) -> dict[str, Collection[str]]:
    kinds = {event.subject_kind for event in found}
    return {kind: {e.subject_id for e in found if e.subject_kind == kind} for kind in kinds}


def _decision(story: Sequence[AuditEvent]) -> AuditEvent | None:
    return next((event for event in story if _did(event) in _DECISIONS), None)


def _did(event: AuditEvent) -> str:
    return event.action.partition(".")[2]


def _key(event: AuditEvent) -> tuple[str, str]:
    return event.subject_kind, event.subject_id

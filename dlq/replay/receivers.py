"""The other groups that a replay would reach, and whose agreement that takes."""

from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from django.db.models import Q
from django.utils import timezone

from consumers.lag.models import Group
from consumers.models import Consumer
from consumers.reprocessing.meaning import of_repeating
from controlplane.accounts.models import Team
from controlplane.approvals import consents
from controlplane.approvals.models import Approval
from dlq.replay.drafts import Facts
from dlq.replay.targets import Target

_LISTING_LASTS = timedelta(minutes=10)


class Receiver(NamedTuple):
    group: str
    consumer: Consumer | None
    """None unless it is approved: a design that nobody has checked could claim anything."""
    needs_consent: bool
    why: str
    """A consent quotes it, so it must not change while the facts do not."""

    @property
    def team(self) -> Team | None:
        return self.consumer.team if self.consumer else None

    @property
    def sentence(self) -> str:
        return f"{self.consumer or self.group} would receive these records too. {self.why}"


def receivers(consumer: Consumer, target: Target, facts: Facts) -> list[Receiver]:
    found = [
        _judged(group, owner, target, facts) for group, owner in _readers(consumer, target.topic)
    ]
    listed_at = consumer.cluster.groups_listed_at
    is_blind = not listed_at or listed_at < timezone.now() - _LISTING_LASTS
    if is_blind and not consumer.definition.is_managed:
        why = "Towpath has no recent list of the cluster's groups."
        found.append(Receiver(f"Any unseen reader of {target.topic}", None, True, why))
    return sorted(found, key=lambda each: (not each.needs_consent, each.group))


def ask_consents(approval: Approval, found: list[Receiver]) -> None:
    """The caller holds the consumer's lock. An answer is final, so its party is not asked again."""
    answered = {each.team for each in approval.consents.all() if not each.is_pending}
    for receiver in unasked(approval, found):
        if receiver.team not in answered:
            consents.require(approval, receiver.team, receiver.sentence)


def unasked(approval: Approval, found: list[Receiver]) -> list[Receiver]:
    asked = {(each.team, why) for each in approval.consents.all() for why in each.why.splitlines()}
    return [r for r in found if r.needs_consent and (r.team, r.sentence) not in asked]


def _readers(consumer: Consumer, topic: str) -> Iterator[tuple[str, Consumer | None]]:
    """Those that the broker knows, and those that are approved to read it and may start."""
    others = Group.objects.filter(cluster=consumer.cluster_id).exclude(pk=consumer.group_id)
    mention = Q(assigned_topics__contains=[topic]) | Q(committed_topics__contains=[topic])
    reading = {g.pk: g.name for g in others.filter(mention, is_listed=True) if topic in g.topics}
    approved = Consumer.objects.filter(group__in=others, retired_at=None).exclude(approved=None)
    owners = approved.filter(Q(group__in=reading) | Q(approved__data__topics__contains=topic))
    for owner in owners.select_related("approved", "team", "group"):
        reading.pop(owner.group_id, None)
        yield owner.group.name, owner
    # A consent holds one reason to a line, and anyone can name a group.
    yield from ((" ".join(name.split()), None) for name in reading.values())


def _judged(group: str, owner: Consumer | None, target: Target, facts: Facts) -> Receiver:
    if not owner:
        return Receiver(group, None, True, "No approved consumer stands for that group.")
    definition, policy = owner.definition, owner.definition.idempotency
    if not target.to_origin:
        return Receiver(group, owner, True, "It has never been sent them on this topic.")
    if definition.effect == "none":
        return Receiver(group, owner, False, "It declares no effect.")
    if policy.has_inbox and policy.identify_by_origin:
        return Receiver(group, owner, True, "It knows events by their offsets, which will be new.")
    age = facts.age_for(definition)
    note = of_repeating(definition, age, 0)
    if age is None and note.tone == "warn" and policy.strategy != "idempotency-key":
        return Receiver(group, owner, True, "Some may be older than its inbox remembers.")
    if note.tone == "bad" and policy.has_inbox:
        return Receiver(group, owner, True, "Some are older than its inbox remembers.")
    return Receiver(group, owner, note.tone == "bad", note.text)

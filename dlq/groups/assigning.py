"""Puts dead letters in failure groups, by what their masked projection says."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol

from django.db import transaction
from django.utils import timezone

from consumers.models import Consumer
from dlq.groups import fingerprints
from dlq.groups.fingerprints import Signature
from dlq.models import Action, DeadLetter, FailureGroup

MOST_MESSAGES = 20
"""Waiting groups with one class and frame. Further messages share one more."""
MOST_GROUPS = 500
"""Waiting groups of one consumer. Further failures share one more."""

MANY_MESSAGES = "(many different messages)"
OVERFLOW = Signature("", "", "(many different failures)")


class Masked(Protocol):
    @property
    def error_message(self) -> str: ...
    @property
    def trace(self) -> str: ...


def assign(consumer: Consumer, pairs: Iterable[tuple[DeadLetter, Masked]]) -> None:
    """Sets each one's `group` and `error_class`, and saves both for those already stored. The
    caller holds the consumer's lock."""
    place(consumer, [(letter, signature_of(letter, masked)) for letter, masked in pairs])


@contextmanager
def as_arrivals(consumer: Consumer) -> Iterator[None]:
    """Around the regrouping of dead letters whose cause was not known at ingest. The triggers see
    a group come back only on an insert."""
    groups = FailureGroup.objects.filter(consumer=consumer)
    dealt_with = list(groups.filter(waiting=0, total__gt=0).values_list("pk", flat=True))
    yield
    groups.filter(pk__in=dealt_with, waiting__gt=0).update(came_back_at=timezone.now())


def signature_of(letter: DeadLetter, masked: Masked) -> Signature:
    return fingerprints.signature(letter.error_class, masked.error_message, masked.trace)


def place(consumer: Consumer, pairs: Iterable[tuple[DeadLetter, Signature]]) -> None:
    members = defaultdict(list)
    for letter, signature in pairs:
        letter.error_class = signature.error_class
        members[signature].append(letter)
    earlier = {letter.group_id for letters in members.values() for letter in letters} - {None}
    heirs: dict[int, Counter[FailureGroup]] = defaultdict(Counter)
    with transaction.atomic(savepoint=False):
        for signature, group in _Groups(consumer, members, earlier).chosen().items():
            stored = []
            for letter in members[signature]:
                if letter.pk and letter.group_id != group.pk:
                    stored.append(letter.pk)
                    if letter.group_id:
                        heirs[letter.group_id][group] += 1
                letter.group_id = group.pk
            if stored:
                rows = DeadLetter.objects.filter(pk__in=stored)
                rows.update(group=group, error_class=signature.error_class)
        for left in FailureGroup.objects.filter(pk__in=heirs):
            _hand_over(left, heirs[left.pk])


class _Groups:
    """Finds or makes the group of each signature, within the limits."""

    def __init__(
        self, consumer: Consumer, signatures: Iterable[Signature], earlier: set[int | None]
    ) -> None:
        self._consumer = consumer
        self._rows = FailureGroup.objects.filter(consumer=consumer)
        self._wanted = {signature: signature.fingerprint() for signature in signatures}
        found = self._rows.filter(fingerprint__in=self._wanted.values())
        self._known = {group.fingerprint: group for group in found}
        self._crowd: Counter[tuple[str, str]] = Counter()
        self._room = 0
        if len(self._known) < len(self._wanted):
            # Groups that are being left make room for those that replace them.
            left = earlier - {group.pk for group in self._known.values()}
            waiting = self._rows.filter(waiting__gt=0).exclude(pk__in=left)
            exact = waiting.exclude(message=MANY_MESSAGES)
            self._crowd.update(exact.values_list("error_class", "frame"))
            self._room = MOST_GROUPS - waiting.count()

    def chosen(self) -> dict[Signature, FailureGroup]:
        return {signature: self._for(signature) for signature in self._wanted}

    def _for(self, signature: Signature) -> FailureGroup:
        fingerprint = self._wanted.get(signature) or signature.fingerprint()
        group = self._known.get(fingerprint)
        if group is None and signature not in self._wanted:
            group = self._rows.filter(fingerprint=fingerprint).first()
        if group is None:
            if broader := self._broader(signature):
                return self._for(broader)
            group = self._make(signature, fingerprint)
        elif group.message != signature.message:  # It was erased with the last payload.
            group.message = signature.message
            group.save(update_fields=["message"])
        self._known[fingerprint] = group
        return group

    def _broader(self, signature: Signature) -> Signature | None:
        if signature == OVERFLOW:
            return None
        if signature.message != MANY_MESSAGES and self._crowd[signature[:2]] >= MOST_MESSAGES:
            return signature._replace(message=MANY_MESSAGES)
        return OVERFLOW if self._room <= 0 else None

    def _make(self, signature: Signature, fingerprint: str) -> FailureGroup:
        self._crowd[signature[:2]] += 1
        self._room -= 1
        now = timezone.now()
        return FailureGroup.objects.create(
            consumer=self._consumer,
            fingerprint=fingerprint,
            version=fingerprints.VERSION,
            first_seen=now,
            last_seen=now,
            **signature._asdict(),
        )


def _hand_over(left: FailureGroup, heirs: Counter[FailureGroup]) -> None:
    """A group that has only purged dead letters left ends, and the one that took most of the last
    to go inherits those and its notes. Each heir that has no assignee gets the old one."""
    if left.assignee_id:
        unassigned = FailureGroup.objects.filter(pk__in=[h.pk for h in heirs], assignee=None)
        unassigned.update(assignee=left.assignee_id)
    if not left.kept:
        [(heir, _)] = heirs.most_common(1)
        DeadLetter.objects.filter(group=left).update(group=heir)
        Action.objects.filter(group=left).update(group=heir)
        left.delete()

"""What an action would touch, what it would leave out, and why."""

from collections import Counter
from dataclasses import dataclass

from django.core.exceptions import PermissionDenied
from django.db.models import Count, Max, QuerySet
from django.http import QueryDict

from consumers.models import Consumer
from controlplane.accounts.models import User
from controlplane.errors import Conflict
from dlq.actions.rules import Rule
from dlq.filters import OF_THE_PAGE, chosen, ticked_groups
from dlq.models import DeadLetter

NOT_RECORDED = "(not recorded)"
_PUBLIC_FILTERS = {
    *("consumer", "team", "state", "group", "assignee", "since", "until", "format"),
    *("error_class", "event_type", "origin_topic", "origin_partition", "origin_offset"),
}
"""Any other filter's value could come from a payload, and is never recorded."""


@dataclass(frozen=True)
class Choice:
    letters: QuerySet[DeadLetter]
    criteria: dict[str, str]
    """How they were chosen, fit for anyone to read."""

    @classmethod
    def of(cls, actor: User, query: QueryDict) -> "Choice":
        """From the list's filters or ticks."""
        criteria = {
            name: str(value) if name in _PUBLIC_FILTERS else NOT_RECORDED
            for name, value in query.dict().items()
            if value and name not in ("ticked", "pick", *OF_THE_PAGE)
        }
        if groups := ticked_groups(query):
            criteria["group"] = ",".join(map(str, groups))
        elif "ticked" in query or "pick" in query:
            criteria = {"ticked": str(len(set(query.getlist("pick"))))}
        return cls(chosen(actor, query), criteria)


@dataclass(frozen=True)
class Scope:
    letters: QuerySet[DeadLetter]
    counts: dict[Consumer, int]
    left_out: dict[str, int]
    """By the sentence that says why."""
    up_to: int
    """The newest id that matched. Later arrivals have higher ones."""
    refusal: str | None
    """Set if the actor may not act for any of the consumers that matched."""

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def obstacle(self) -> str | None:
        return self.refusal or (None if self.total else nothing_left(self.left_out))

    def require(self, expected: int | None) -> None:
        if self.refusal:
            raise PermissionDenied(self.refusal)
        if self.obstacle:
            raise Conflict(self.obstacle)
        require_no_more(self.total, expected)


def scope_of(
    actor: User, rule: Rule, letters: QuerySet[DeadLetter], up_to: int | None = None
) -> Scope:
    letters = letters.order_by().annotate(obstacle=rule.obstacle)
    if up_to is not None:
        letters = letters.filter(pk__lte=up_to)
    rows = list(letters.values_list("consumer_id", "obstacle").annotate(Count("pk"), Max("pk")))
    loaded = Consumer.objects.select_related("approved", "latest").prefetch_related(
        "cluster", "team"
    )
    consumers = loaded.in_bulk({row[0] for row in rows})
    refusals = {pk: rule.refusal(actor, consumer) for pk, consumer in consumers.items()}
    counts: dict[Consumer, int] = {}
    left_out: Counter[str] = Counter()
    for pk, obstacle, number, _ in sorted(rows, key=lambda row: (-row[2], row[0])):
        if refusals[pk]:
            left_out[f"{consumers[pk]}: {refusals[pk]}"] += number
        elif obstacle:
            left_out[obstacle] += number
        else:
            counts[consumers[pk]] = number
    newest = max((row[3] for row in rows), default=0)
    return Scope(
        letters.filter(consumer__in=list(counts), obstacle="", pk__lte=newest),
        counts,
        dict(left_out),
        newest,
        next(iter(refusals.values()), None) if all(refusals.values()) else None,
    )


def require_no_more(total: int, expected: int | None) -> None:
    """Fewer is fine: someone else has acted on the rest."""
    if expected is not None and total > expected:
        raise Conflict(f"The scope has grown from {expected:,} to {total:,}. Check it again.")


def nothing_left(left_out: dict[str, int]) -> str:
    return f"Nothing to do. {' '.join(left_out) or 'No dead letter matches.'}"

"""Which of the chosen dead letters a plan would hold, and why it would not hold the others."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import msgspec
from django.db import connection
from django.db.models import (
    Case,
    Count,
    Exists,
    F,
    Max,
    Min,
    OuterRef,
    Q,
    QuerySet,
    TextField,
    Value,
    When,
)
from django.db.models.functions import Least
from django.utils import timezone

from consumers.models import Consumer
from dlq.filters import DEAD_LETTERS
from dlq.formats.catalog import FORMATS
from dlq.models import DeadLetter, Repair, ReplayItem
from dlq.replay import targets, twins
from dlq.replay.arrays import is_among
from dlq.replay.holding import is_busy
from dlq.replay.targets import Target
from towpath.definition import Definition

Letters = QuerySet[DeadLetter]
Source, State = DeadLetter.Source, DeadLetter.State

MAX_RECORDS = 1_000_000
MAX_REPAIRS = 100
"""An approver is shown every one."""
SAMPLES = 8
_GROUPS_NAMED = 10
_FETCHING = "The original is still being fetched."

_ALTERING = [name for name, each in FORMATS.items() if each.keeps != "record"]
_IS_COPY = Q(source__in=[Source.GONE, Source.REFUSED]) | Q(source=Source.COPY, format__in=_ALTERING)

# Sorts and no joins: a flood of dead letters outdates the statistics that a join would rely on.
_EARLIER = """
    select count(*) from (
        select is_chosen, bool_or(is_chosen) over (
            partition by key_hash order by origin_offset desc, id desc
        ) as precedes
        from (
            select id, key_hash, origin_offset, bool_or(is_chosen) as is_chosen
            from (
                select *, true as is_chosen from ({chosen}) chosen (id, key_hash, origin_offset)
                union all
                select id, key_hash, origin_offset, false from dlq_deadletter
                where consumer_id = %s and state in ('open', 'in-replay')
                    and id <> all (%s::bigint[])
            ) listed
            where key_hash is not null group by 1, 2, 3
        ) letters
    ) placed
    where precedes and not is_chosen
"""


class Cause(msgspec.Struct, frozen=True):
    group: int | None
    error_class: str
    count: int


class Facts(msgspec.Struct, frozen=True):
    """About a plan's records, as they were when it was asked for. Anyone may read them."""

    total: int = 0
    causes: list[Cause] = []
    """The largest failure groups."""
    left_out: dict[str, int] = {}
    """By the sentence that says why."""
    oldest: datetime | None = None
    """When the first was written. An inbox may have remembered it since then."""
    undated: int = 0
    """They say only when they failed, so they may be older still."""
    copies: int = 0
    """They go as the dead-letter topic's copy, which may differ from the source."""
    unplaced: int = 0
    """They do not say which partition they came from."""
    repaired: int = 0
    replayed_before: int = 0
    earlier_left_out: int = 0
    """Waiting dead letters outside the plan, with a later one of their key inside it."""

    def age_for(self, reader: Definition) -> float | None:
        """The oldest record's, in seconds. None if the reader's inbox may or may not know it."""
        age = (timezone.now() - self.oldest).total_seconds() if self.oldest else 0
        is_forgotten = age > timedelta(days=reader.idempotency.retention_days).total_seconds()
        return None if self.undated and not is_forgotten else age

    @property
    def in_other_groups(self) -> int:
        return self.total - sum(cause.count for cause in self.causes)


@dataclass(frozen=True)
class Draft:
    consumer: Consumer
    target: Target
    letters: Letters
    facts: Facts
    up_to: int
    """The newest id that matched. Later arrivals have higher ones."""

    @property
    def samples(self) -> list[DeadLetter]:
        newest = list(self.letters.order_by("-pk").values_list("pk", flat=True)[:SAMPLES])
        return list(DEAD_LETTERS.filter(pk__in=newest).order_by("-pk"))

    @property
    def repairs(self) -> QuerySet[Repair]:
        return _repairs_among(self.consumer, self.letters)

    @property
    def obstacle(self) -> str | None:
        facts = self.facts
        if problem := targets.refusal(self.consumer, self.target):
            return problem
        if not facts.total:
            return f"Nothing to replay. {' '.join(facts.left_out) or 'No dead letter matches.'}"
        if facts.total > MAX_RECORDS:
            return f"A replay holds up to {MAX_RECORDS:,} records. Narrow the choice."
        if facts.repaired > MAX_REPAIRS:
            return f"A replay holds up to {MAX_REPAIRS} repaired records. Narrow the choice."
        return None


def draft(
    consumer: Consumer, letters: Letters, target: str = "", up_to: int | None = None
) -> Draft:
    """For a consumer that has a target. With none named, it takes the likeliest."""
    letters = letters.filter(consumer=consumer).order_by()
    if up_to is not None:
        letters = letters.filter(pk__lte=up_to)
    chosen = targets.named(consumer, target) if target else _likeliest(consumer, letters)
    is_taken = _is_taken(consumer)
    obstacles = _obstacles(consumer, chosen, is_taken, is_named=bool(target))
    cases = (When(condition, then=Value(why)) for why, condition in obstacles.items())
    letters = letters.annotate(why=Case(*cases, default=Value(""), output_field=TextField()))
    spare = twins.spare(consumer, letters.filter(why=""), is_taken)
    spare_ids = [pk for ids in spare.values() for pk in ids]
    letters = letters.exclude(is_among(spare_ids))
    rows = list(
        letters.values("why", "group", "error_class").annotate(
            count=Count("pk"),
            newest=Max("pk"),
            oldest=Min(Least("failed_at", "written_at")),
            undated=Count("pk", filter=Q(written_at=None)),
            copies=Count("pk", filter=_IS_COPY),
            unplaced=Count("pk", filter=Q(origin_topic="") | Q(origin_partition=None)),
        )
    )
    rows += [{"why": why, "count": len(ids), "newest": max(ids)} for why, ids in spare.items()]
    # In a flood the newest always await their originals, and would join between look and request.
    newest = max((row["newest"] for row in rows if row["why"] != _FETCHING), default=0)
    fit = letters.filter(why="", pk__lte=newest)
    return Draft(consumer, chosen, fit, _facts(consumer, fit, rows, spare_ids), newest)


def order_matters(definition: Definition) -> bool:
    return definition.ordering.is_declared or definition.idempotency.strategy == "version"


def _likeliest(consumer: Consumer, letters: Letters) -> Target:
    first, *others = allowed = targets.choices(consumer)
    if not (first.to_origin and others):
        return first
    origins = dict(
        letters.filter(state=State.OPEN).values_list("origin_topic").annotate(Count("pk"))
    )
    return max(allowed, key=lambda target: origins.get(target.topic, 0))


def _is_taken(consumer: Consumer) -> Q:
    is_taken = Q(state=State.IN_REPLAY)
    if is_busy(consumer):
        is_taken |= Q(Exists(ReplayItem.objects.filter(dead_letter=OuterRef("pk"), is_live=True)))
    return is_taken


def _obstacles(consumer: Consumer, target: Target, is_taken: Q, *, is_named: bool) -> dict[str, Q]:
    repairs = Repair.objects.filter(dead_letter__consumer=consumer)
    if consumer.definition.replay.allow_repair:
        repairs = repairs.exclude(source=F("dead_letter__source"))
    return {
        "In another replay.": is_taken,
        "No longer open.": ~Q(state=State.OPEN),
        _FETCHING: Q(source=Source.WANTED),
        "Part of the record is lost.": Q(is_whole=False) | Q(purged_at__isnull=False),
        "Its repair no longer applies: remove it.": Q(pk__in=repairs.values("dead_letter")),
        **(_misplaced(consumer, target.topic, is_named) if target.to_origin else {}),
    }


def _misplaced(consumer: Consumer, topic: str, is_named: bool) -> dict[str, Q]:
    """Origin headers are untrusted: they can keep a record from a topic, but never pick one."""
    sources = consumer.definition.topics
    width = (consumer.cluster.topics or {}).get(topic, 2**31)
    found = {
        "From a topic that this consumer does not declare.": ~Q(origin_topic__in=[*sources, ""]),
        "From another of its topics, which takes a replay of its own.": ~Q(
            origin_topic__in=[topic, ""]
        ),
        f"From a partition that {topic} does not have.": Q(origin_partition__lt=0)
        | Q(origin_partition__gte=width),
    }
    if len(sources) > 1 and not is_named:
        found["Of unknown origin: choose the topic to include them."] = Q(origin_topic="")
    return found


def _facts(
    consumer: Consumer, letters: Letters, rows: list[dict[str, Any]], spare: list[int]
) -> Facts:
    left_out: Counter[str] = Counter()
    for row in rows:
        left_out[row["why"]] += row["count"]
    total = left_out.pop("", 0)
    if not 0 < total <= MAX_RECORDS:
        return Facts(total, left_out=dict(left_out))
    fit = sorted((row for row in rows if not row["why"]), key=lambda row: -row["count"])
    return Facts(
        total,
        causes=[Cause(r["group"], r["error_class"], r["count"]) for r in fit[:_GROUPS_NAMED]],
        left_out=dict(left_out.most_common()),
        oldest=min(row["oldest"] for row in fit),
        undated=sum(row["undated"] for row in fit),
        copies=sum(row["copies"] for row in fit),
        unplaced=sum(row["unplaced"] for row in fit),
        repaired=_repairs_among(consumer, letters).count(),
        replayed_before=_replayed_before(consumer, letters),
        earlier_left_out=_earlier(consumer, letters, spare),
    )


def _repairs_among(consumer: Consumer, letters: Letters) -> QuerySet[Repair]:
    own = Repair.objects.filter(dead_letter__consumer=consumer)
    repaired = letters.filter(pk__in=list(own.values_list("dead_letter", flat=True)))
    return own.filter(dead_letter__in=list(repaired.values_list("pk", flat=True)))


def _replayed_before(consumer: Consumer, letters: Letters) -> int:
    """Themselves, or as the earlier dead letter whose replay made them."""
    sent = ReplayItem.objects.filter(replay__consumer=consumer, number__lt=F("replay__offered"))
    if not sent.exists():
        return 0
    earlier = sent.values("dead_letter").union(sent.values("failed_as"), all=True)
    return letters.values("pk").intersection(earlier).count()


def _earlier(consumer: Consumer, letters: Letters, spare: list[int]) -> int:
    if not order_matters(consumer.definition):
        return 0
    sql, params = letters.values("pk", "key_hash", "origin_offset").query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute(_EARLIER.format(chosen=sql), [*params, consumer.pk, spare])
        return int(cursor.fetchone()[0])

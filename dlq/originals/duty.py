"""Fetches the originals that dead letters want, off the ingest path and before retention does."""

import time
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from consumers.models import Consumer
from controlplane.clusters.models import Cluster
from controlplane.watcher import Duty
from dlq.formats.catalog import FORMATS
from dlq.groups.assigning import as_arrivals
from dlq.letters import DeadLetter
from dlq.originals.lookup import Found, Lack, Lookup, Place
from dlq.originals.standing import Source, source_topics, unfit
from dlq.privacy.projection import project_again

TURN_LETTERS = 1000
ASK_AGAIN_SECONDS = 30
_TURN_BYTES = 16 * 2**20
_TURN_SECONDS = 2
_STEP_SECONDS = 5
_CLOCK_SKEW = timedelta(seconds=5)

_KEPT = DeadLetter.objects.filter(purged_at=None)
_WANTED = _KEPT.filter(source=Source.WANTED)
_REFUSED = _KEPT.filter(source=Source.REFUSED).exclude(state=DeadLetter.State.IN_REPLAY)
"""What a replay is about to send must not change."""
_PLACE = ("origin_topic", "origin_partition", "origin_offset")


class Originals(Duty):
    """Consumers take turns, so that a flood of one's does not hold up the others."""

    interval = 0.5

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._lookup = Lookup(cluster)
        self._after: dict[int, int] = {}
        """By consumer, the last id tried: what Kafka does not answer must not block the rest."""
        self._looked_over: dict[int, tuple[set[str], float]] = {}
        """By consumer, for which topics and when its refused dead letters last were."""

    def close(self) -> None:
        self._lookup.close()

    def step(self) -> None:
        deadline = time.monotonic() + _STEP_SECONDS
        for consumer in self._having(_REFUSED):
            self._reconsider(consumer)
        while time.monotonic() < deadline:
            if not sum(self._take_turn(consumer) for consumer in self._having(_WANTED)):
                return

    def _having(self, letters: QuerySet[DeadLetter]) -> list[Consumer]:
        consumers = self.cluster.consumers.filter(Exists(letters.filter(consumer=OuterRef("pk"))))
        return list(consumers.select_related("cluster", "approved", "latest__approval"))

    def _reconsider(self, consumer: Consumer) -> None:
        """A topic may be approved, or opened by an ACL, after its first dead letters have come.
        One of them tries it for all."""
        topics, now = source_topics(consumer), time.monotonic()
        earlier, at = self._looked_over.get(consumer.pk, (None, now))
        if topics == earlier and now < at + ASK_AGAIN_SECONDS:
            return
        rows = _REFUSED.filter(consumer=consumer).values_list(*_PLACE)
        tries = [Place(*row) for topic in topics for row in rows.filter(origin_topic=topic)[:1]]
        answers = self._lookup.find(tries, _TURN_SECONDS) if tries else {}
        if opened := [place.topic for place in tries if answers.get(place) is not Lack.DENIED]:
            with transaction.atomic():
                letters = _REFUSED.filter(consumer=consumer.locked(), origin_topic__in=opened)
                letters.update(source=Source.WANTED, is_whole=False)
        self._looked_over[consumer.pk] = topics, now

    def _take_turn(self, consumer: Consumer) -> int:
        """How many dead letters it settled."""
        places, topics = self._next_places(consumer), source_topics(consumer)
        allowed = {place for place in places.values() if place.topic in topics}
        answers = self._lookup.find(allowed, _TURN_SECONDS)
        settled = {
            pk: answers.get(place, Lack.DENIED)
            for pk, place in places.items()
            if place in answers or place not in allowed
        }
        return _settle(consumer, settled) if settled else 0

    def _next_places(self, consumer: Consumer) -> dict[int, Place]:
        rows = _WANTED.filter(consumer=consumer).order_by("pk")
        columns = rows.values_list("pk", "size", *_PLACE)
        after = self._after.get(consumer.pk, 0)
        batch = columns.filter(pk__gt=after)[:TURN_LETTERS] or columns[:TURN_LETTERS]
        places, total = {}, 0
        for pk, size, topic, partition, offset in batch:
            places[pk], total = Place(topic, partition, offset), total + size
            self._after[consumer.pk] = pk
            if total > _TURN_BYTES:
                break
        return places


@transaction.atomic
def _settle(consumer: Consumer, answers: dict[int, Found | Lack]) -> int:
    # Read under the lock, so that nothing is stored for one that was purged meanwhile.
    consumer = consumer.locked()
    letters = list(_WANTED.filter(pk__in=answers).defer("terms").order_by("pk"))
    for letter in letters:
        found = answers[letter.pk]
        if isinstance(found, Found) and _is_the_one(letter, found):
            letter.source, letter.sealed_original = Source.FETCHED, found.record.sealed()
            letter.original = found.record
        else:
            letter.source = Source.REFUSED if found is Lack.DENIED else Source.GONE
        letter.is_whole = unfit(letter) is None
    with as_arrivals(consumer):
        project_again(consumer, letters, also=("source", "is_whole", "sealed_original"))
    return len(letters)


def _is_the_one(letter: DeadLetter, found: Found) -> bool:
    """A topic that was made again has other records at the same offsets."""
    stamp, copy, original = letter.failure.stamp, letter.record, found.record
    if stamp.origin_topic_id not in (None, found.topic_id):
        return False
    if stamp.origin_timestamp is not None:
        return stamp.origin_timestamp == original.timestamp
    if FORMATS[letter.format].keeps != "nothing" and copy.value is not None:
        return copy.value == original.value
    # All that is left to go by: a record cannot be written after it failed.
    latest = (letter.failed_at + _CLOCK_SKEW).timestamp() * 1000
    return stamp.origin_topic_id is not None or (original.timestamp or 0) <= latest

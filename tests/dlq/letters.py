"""Dead letters for tests: written to a real topic and ingested, or stored directly."""

from contextlib import closing
from itertools import count

from django.utils import timezone

from dlq import states
from dlq.ingest.duty import Ingest
from dlq.models import DeadLetter
from dlq.records import Glance, Record
from dlq.replay import plans
from tests.support import until
from towpath.wire.headers import Stamp

_offsets = count()


def stamp(**fields):
    basics = {"reason": "error", "error_class": "KeyError", "origin_topic": "orders"}
    return Stamp(**{**basics, "origin_partition": 0, "origin_offset": 7, **fields}).as_headers()


def store(consumer, value=b"{}", message="It failed", key=b"key", **columns):
    record = Record(key, value, [("note", value), *stamp(error_message=message)])
    states.add_open(consumer, 1)
    return DeadLetter.objects.create(
        consumer=consumer,
        partition=0,
        offset=next(_offsets),
        failed_at=timezone.now(),
        size=len(value),
        sealed_record=record.sealed(),
        sealed_glance=Glance(key.decode(), message).sealed(),
        **{"error_class": "KeyError", "is_whole": True, **columns},
    )


def ingest(world, total):
    with closing(Ingest(world.cluster)) as duty:
        until(lambda: duty.step() or DeadLetter.objects.count() >= total)
    return list(DeadLetter.objects.order_by("pk"))


def ask(world, consumer, letters, reason="Fixed"):
    chosen = DeadLetter.objects.filter(pk__in=[letter.pk for letter in letters])
    return plans.ask(actor=world.on_call, consumer=consumer, reason=reason, letters=chosen)

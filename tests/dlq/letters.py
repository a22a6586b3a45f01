"""Dead letters for tests: written to a real topic and ingested, or stored directly."""

import time
from contextlib import closing
from itertools import count, islice

from dlq.ingest import storing
from dlq.ingest.duty import Ingest
from dlq.ingest.lanes import BATCH_RECORDS
from dlq.ingest.routing import Readers
from dlq.models import DeadLetter
from dlq.records import Record
from dlq.replay import plans
from tests.support import until
from towpath.wire.headers import Stamp

_offsets = count()
_milliseconds = count(int(time.time() * 1000), -1)


def stamp(**fields):
    """Each is of another source record, unless they are given one `origin_timestamp`."""
    basics = {"reason": "error", "error_class": "KeyError", "origin_topic": "orders"}
    basics["origin_timestamp"] = next(_milliseconds)
    return Stamp(**{**basics, "origin_partition": 0, "origin_offset": 7, **fields}).as_headers()


def store(consumer, value=b"{}", message="It failed", key=b"key", headers=None, **columns):
    """Columns are written over what ingest derived. Headers take the place of the usual ones."""
    if headers is None:
        error_class = columns.get("error_class", "KeyError")
        headers = [("note", value), *stamp(error_message=message, error_class=error_class)]
    store_all(consumer, [Record(key, value, headers)], columns.pop("topic", ""))
    rows = DeadLetter.objects.filter(
        pk=DeadLetter.objects.filter(consumer=consumer).latest("pk").pk
    )
    if columns:
        rows.update(**columns)
    return rows.get()


def store_all(consumer, records, topic=""):
    """Any number of `Record`s, as ingest stores them."""
    arrivals = (storing.Arrival(topic, "", 0, next(_offsets), record) for record in records)
    while batch := list(islice(arrivals, BATCH_RECORDS)):
        storing.store(Readers([consumer]), batch)


def ingest(world, total):
    with closing(Ingest(world.cluster)) as duty:
        until(lambda: duty.step() or DeadLetter.objects.count() >= total)
    return list(DeadLetter.objects.order_by("pk"))


def ask(world, consumer, letters, reason="Fixed"):
    chosen = DeadLetter.objects.filter(pk__in=[letter.pk for letter in letters])
    return plans.ask(actor=world.on_call, consumer=consumer, reason=reason, letters=chosen)

"""Other frameworks' headers, and the duty that fetches the originals that they name."""

from contextlib import closing

from dlq.models import DeadLetter
from dlq.originals.duty import Originals
from tests.support import until


def fetch_originals(world):
    """Every dead letter, once none waits for its original."""
    with closing(Originals(world.cluster)) as duty:
        until(lambda: duty.step() or not DeadLetter.objects.filter(source="wanted").exists())
    return list(DeadLetter.objects.order_by("pk"))


def texts(prefix, /, **values):
    return [(prefix + name, str(value).encode()) for name, value in values.items()]


def spring(prefix="kafka_dlt-", topic="orders", partition=2, offset=41, at=1700, error="app.Boom"):
    return [
        (f"{prefix}original-partition", partition.to_bytes(4)),
        (f"{prefix}original-offset", offset.to_bytes(8)),
        (f"{prefix}original-timestamp", at.to_bytes(8)),
        *texts(f"{prefix}original-", topic=topic, **{"timestamp-type": "CreateTime"}),
        *texts(f"{prefix}exception-", fqcn=error, message="No price", stacktrace="at app.Listener"),
    ]
